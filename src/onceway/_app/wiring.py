"""Put a bridge together from the config."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, cast

from onceway._accounts import pauses
from onceway._accounts.backend import AccountBackend
from onceway._accounts.queue import AccountQueue
from onceway._app.config import Watched
from onceway._app.context import Context
from onceway._core import fingerprints
from onceway._core.errors import Problem
from onceway._core.ids import new_id
from onceway._core.settings import ProviderSettings
from onceway._engine.api_backend import ApiBackend
from onceway._engine.backend import Backend, Services
from onceway._engine.engine import Engine
from onceway._engine.routed import EnabledProvider
from onceway._engine.router import Router
from onceway._ledger.ledger import Ledger
from onceway._operator.operator import Operator
from onceway._pricing.settings import ApiSettings, Budget
from onceway._providers.account import AccountProvider
from onceway._providers.allowance import AccountSettings, Allowance
from onceway._providers.http import is_loopback
from onceway._providers.protocol import Provider
from onceway._server.admin import Admin
from onceway._server.api import Api
from onceway._server.app import listen
from onceway._server.guard import Guard
from onceway._server.plugin import PluginRoutes
from onceway._server.transfer import TransferRoutes
from onceway._store.connection import DATABASE_URL
from onceway._store.database import Database, Server
from onceway._store.writer import Writer
from onceway._system import known_keys

if TYPE_CHECKING:
    from onceway._server.browser import BrowserRoutes

_EVERY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Bridge:
    origin: str
    token: str
    engine: Engine


@asynccontextmanager
async def running(context: Context, host: str, port: int, names: Sequence[str] = ()) -> AsyncIterator[Bridge]:
    """On SQLite, the caller holds the claim on the home. Leaving the block lets sent attempts finish."""
    home, config = context.home, context.config
    watched = Watched(home.config, context.env, config)
    guard = Guard(
        home.token("api", context.env),
        home.token("admin", context.env),
        public=not is_loopback(host),
        hosts=frozenset(name.lower() for name in (host, *names) if name),
    )
    _check(guard, context)
    async with AsyncExitStack() as stack:
        owner = new_id()
        store = Writer(Database(context.store, owner=owner))
        stack.push_async_callback(store.close)
        routes = {name: _route(name, context, watched) for name in config.providers}
        for route in routes.values():
            stack.push_async_callback(route.adapter.close)
            await route.adapter.start()
            route.ledger.warm()
        secrets = [secret for route in routes.values() for secret in route.adapter.secrets()]
        known_keys.add(home, fingerprints.of([guard.api_token, guard.admin_token, *secrets]))
        services = Services(store, context.clock, owner, config.diagnostics, pauses.on_end)
        engine = Engine(Router(list(routes.values())), services)
        await engine.start()
        stack.callback(engine.close)
        operator = Operator(
            store, context.clock, home, watched.providers, lambda name: routes[name].adapter, engine.cancel
        )
        handlers = [
            *Api(engine).routes(),
            *Admin(operator).routes(),
            *PluginRoutes(operator).routes(),
            *TransferRoutes(operator).routes(),
        ]
        browser = _browser_routes(routes.values(), context)
        handlers += browser.routes() if browser else []
        listener = await stack.enter_async_context(listen(handlers, guard, store, host, port, context.mask))
        if browser:
            stack.callback(browser.close)
        stack.push_async_callback(engine.drain, config.shutdown_timeout)
        if not browser:  # a tab must still be able to bring the reply that it is waiting for
            stack.push_async_callback(listener.site.stop)
        address = _EVERY_ADDRESS.get(host, host)
        yield Bridge(
            f"http://{f'[{address}]' if ':' in address else address}:{listener.port}", guard.api_token, engine
        )


def _browser_routes(routes: Collection[EnabledProvider], context: Context) -> "BrowserRoutes | None":
    """Their code is imported only for a bridge that has a tab, so that start-up stays quick."""
    if not any(route.adapter.profile.in_browser for route in routes):
        return None
    from onceway._providers.tabs import TabProvider
    from onceway._providers.tabs.pairing import Pairing
    from onceway._server.browser import BrowserRoutes

    tabs = [route.adapter for route in routes if isinstance(route.adapter, TabProvider)]
    return BrowserRoutes(tabs, Pairing.of(context.home.path))


def _check(guard: Guard, context: Context) -> None:
    if guard.api_token == guard.admin_token:
        raise Problem(
            "The API token and the admin token are the same, so any client could lift a limit. Change one."
        )
    accounts = [name for name, each in context.config.providers.items() if isinstance(each, AccountSettings)]
    if accounts and isinstance(context.store, Server):
        raise Problem(
            "An account serves its owner alone, so it cannot use a store that is shared. "
            f"Unset {DATABASE_URL}, or set `enabled = false` for {', '.join(accounts)}."
        )
    if guard.public and accounts:
        raise Problem(
            "An account serves its owner alone, so the bridge stays on loopback "
            f"while {', '.join(accounts)} is on. Use the host 127.0.0.1, or set `enabled = false` there."
        )


def _route(name: str, context: Context, watched: Watched) -> EnabledProvider:
    settings, adapter = context.provider(name), context.build(name)
    return EnabledProvider(
        name,
        settings,
        adapter,
        Ledger(name, settings, partial(_budget, watched, name)),
        _backend(name, settings, adapter, context, watched),
        keeps_requests=(settings.journal or context.config.journal) == "full",
    )


def _backend(
    name: str, settings: ProviderSettings, adapter: Provider, context: Context, watched: Watched
) -> Backend:
    if not isinstance(settings, AccountSettings):
        return ApiBackend(cast(ApiSettings, settings), adapter.profile)

    def allowance() -> Allowance:
        return cast(AccountSettings, watched.providers()[name]).budget

    site = cast(AccountProvider, adapter)
    return AccountBackend(AccountQueue(name, settings, site, allowance, context.home, context.clock))


def _budget(watched: Watched, name: str) -> Budget:
    settings = watched.providers()[name]
    return settings.budget if isinstance(settings, ApiSettings) else Budget()
