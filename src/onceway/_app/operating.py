"""Commands work on the store itself, whether or not a bridge is running."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache

from onceway._accounts import pauses
from onceway._app.context import Context
from onceway._engine import recovery
from onceway._operator.operator import Operator
from onceway._providers.protocol import Provider
from onceway._store import attempts
from onceway._store.database import Database, Server, Tx
from onceway._store.writer import Writer
from onceway._system.home import AlreadyRunning


@contextmanager
def reading(context: Context) -> Iterator[Tx]:
    with context.database() as database:
        _recover(context, database)
        with database.transaction(write=False) as tx:
            yield tx


@asynccontextmanager
async def operating(context: Context) -> AsyncIterator[Operator]:
    context.learn_credentials()
    async with AsyncExitStack() as stack:

        @cache
        def adapter(name: str) -> Provider:
            provider = context.build(name)
            stack.push_async_callback(provider.close)
            return provider

        database = Database(context.store)
        store = Writer(database)
        stack.push_async_callback(store.close)
        _recover(context, database)
        yield Operator(store, context.clock, context.home, lambda: context.config.providers, adapter)


def _recover(context: Context, database: Database) -> None:
    """If a bridge died and none has started since, its open attempts are finished here."""
    if isinstance(database.place, Server):  # one look cannot tell a dead replica from one that reconnects
        return
    with database.transaction(write=False) as tx:
        if not attempts.still_open(tx):
            return
    with suppress(AlreadyRunning), context.home.claim(patience=0), database.transaction() as tx:
        recovery.recover_all(tx, pauses.on_end, context.clock.now())
