"""Commands work on the store itself, whether or not a bridge is running."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache

from onceway._accounts import pauses
from onceway._app import config
from onceway._app.context import Context
from onceway._engine import recovery
from onceway._operator.operator import Operator
from onceway._providers.protocol import Provider
from onceway._store import attempts, tasks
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


def heed_titles(context: Context) -> None:
    """For a command that shows titles. If they were turned off while no bridge ran, they are removed here."""
    if config.keeps_titles(context.home.config):
        return
    with context.database() as database:
        with database.transaction(write=False) as tx:
            if not tasks.has_titles(tx):
                return
        with database.transaction() as tx:
            tasks.forget_titles(tx)


def _recover(context: Context, database: Database) -> None:
    """If a bridge died and none has started since, its open attempts are finished here."""
    if isinstance(database.place, Server):  # one look cannot tell a dead replica from one that reconnects
        return
    with database.transaction(write=False) as tx:
        if not attempts.still_open(tx):
            return
    with suppress(AlreadyRunning), context.home.claim(patience=0), database.transaction() as tx:
        recovery.recover_all(tx, pauses.on_end, context.clock.now())
