"""Put a bridge together from the config."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec import Struct

from onceway._accounts import pauses
from onceway._app import snapshot, status_line
from onceway._app.context import Context
from onceway._app.reloading import Reloader
from onceway._app.tab_routes import TabRoutes
from onceway._core.ids import new_id
from onceway._engine.backend import Services
from onceway._engine.engine import Engine
from onceway._operator import unattended
from onceway._operator.operator import Operator
from onceway._operator.turned_away import TurnedAway
from onceway._providers.http import is_loopback
from onceway._server.admin import Admin
from onceway._server.api import Api
from onceway._server.app import listen
from onceway._server.guard import Guard
from onceway._server.plugin import PluginRoutes
from onceway._server.probes import ProbeRoutes
from onceway._server.task_notes import TaskNotes
from onceway._server.transfer import TransferRoutes
from onceway._store import tasks
from onceway._store.database import Database
from onceway._store.writer import Writer
from onceway._system import ports


class Bridge(Struct, frozen=True):
    origin: str
    engine: Engine
    settings: Reloader

    @property
    def token(self) -> str:
        return self.settings.current.guard.api_token


@asynccontextmanager
async def running(context: Context, host: str, port: int, names: Sequence[str] = ()) -> AsyncIterator[Bridge]:
    """On SQLite, the caller holds the claim on the home. Leaving the block lets sent attempts finish."""
    home = context.home
    guard = Guard(
        home.token("api", context.env),
        home.token("admin", context.env),
        public=not is_loopback(host),
        hosts=frozenset(name.lower() for name in (host, *names) if name),
        line_token=home.secret(home.path / status_line.TOKEN_FILE),
    )
    snapshot.check(context.config, guard, context.named_store, (host, port))
    async with AsyncExitStack() as stack:
        owner = new_id()
        store = Writer(Database(context.store, owner=owner))
        stack.push_async_callback(store.close)
        settings = Reloader(context, (host, port))
        stack.push_async_callback(settings.close)
        first = await settings.load(guard)
        services = Services(store, context.clock, owner, first.config.diagnostics, pauses.on_end)
        engine = Engine(first.router, services)
        await engine.start()
        stack.callback(engine.close)
        await settings.follow(engine)
        operator = Operator(
            store,
            context.clock,
            home,
            lambda: settings.current.config.providers,
            lambda name: settings.current.router.providers[name].adapter,
            engine.cancel,
            lambda: settings.fault,
            lambda: settings.current.config.diagnostics,
        )
        await unattended.look_for_lost_replies(operator)
        tabs = TabRoutes(home, lambda: settings.adapters.open)
        tabs.prepare()
        if not first.config.titles:
            await store.run(tasks.forget_titles)
        turned_away = TurnedAway(context.clock)
        task_notes = TaskNotes(engine, lambda: settings.current.config.titles, context.mask)
        handlers = [
            *Api(engine, task_notes, lambda: settings.tracing.tracer).routes(),
            *Admin(operator, turned_away).routes(),
            *PluginRoutes(operator).routes(),
            *ProbeRoutes(engine).routes(),
            *TransferRoutes(operator).routes(),
            *tabs.routes(),
        ]
        listener = await stack.enter_async_context(
            listen(handlers, settings.serving, store, host, port, context.mask, turned_away)
        )
        settings.address = host, listener.port
        stack.callback(tabs.close)

        @stack.push_async_callback
        async def finish() -> None:
            if not tabs.in_use:  # a tab must still be able to bring the reply that it is waiting for
                await listener.site.stop()
            await engine.drain(settings.current.config.shutdown_timeout)

        address = snapshot.EVERY_ADDRESS.get(host, host)
        yield Bridge(ports.origin(address, listener.port), engine, settings)
