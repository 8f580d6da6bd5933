"""Everything that a running bridge has made of its settings, as one value that a reload replaces whole."""

from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from msgspec import Struct, structs

from onceway._app.config import Config
from onceway._app.context import Context
from onceway._core.errors import Problem
from onceway._core.settings import ProviderSettings
from onceway._engine.router import Router
from onceway._providers.allowance import AccountSettings
from onceway._providers.http import is_loopback
from onceway._server.guard import Guard
from onceway._store.connection import DATABASE_URL
from onceway._store.database import Place, Server

TOKEN_VARIABLES = ("ONCEWAY_API_TOKEN", "ONCEWAY_ADMIN_TOKEN", "BRIDGE_BUDGET_TOKEN_FILE")
EVERY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # each with one that it includes

Address = tuple[str, int]  # where the bridge listens


class Snapshot(Struct, frozen=True):
    config: Config
    env: Mapping[str, str]
    guard: Guard
    router: Router

    def guard_for(self, context: Context) -> Guard:
        """A token's file is read again only if a variable now leads elsewhere."""
        if all(context.env.get(name) == self.env.get(name) for name in TOKEN_VARIABLES):
            return self.guard
        home, env = context.home, context.env
        return structs.replace(
            self.guard, api_token=home.token("api", env), admin_token=home.token("admin", env)
        )


def check(config: Config, guard: Guard, store: Place, address: Address) -> None:
    """What no bridge may run with, at its start or later."""
    for name, settings in config.providers.items():
        check_not_itself(name, settings, address, guard.hosts)
    if guard.api_token == guard.admin_token:
        raise Problem(
            "The API token and the admin token are the same, so any client could lift a limit. Change one."
        )
    accounts = [name for name, each in config.providers.items() if isinstance(each, AccountSettings)]
    if accounts and isinstance(store, Server):
        raise Problem(
            "An account serves its owner alone, so it cannot use a store that is shared. "
            f"Unset {DATABASE_URL}, or set `enabled = false` for {', '.join(accounts)}."
        )
    if guard.public and accounts:
        raise Problem(
            "An account serves its owner alone, so the bridge stays on loopback "
            f"while {', '.join(accounts)} is on. Use the host 127.0.0.1, or set `enabled = false` there."
        )


def check_not_itself(
    name: str, settings: ProviderSettings, address: Address, hosts: Collection[str] = ()
) -> None:
    if _leads_to(getattr(settings, "base_url", None) or "", address, hosts):
        raise Problem(
            f"Provider `{name}` points at the bridge itself, on port {address[1]}. Set its `base_url` "
            "to its server's address, or give the bridge another `port`."
        )


def _leads_to(base_url: str, address: Address, hosts: Collection[str]) -> bool:
    """The bridge speaks plain HTTP."""
    parts, (host, port) = urlsplit(base_url), address
    if parts.scheme != "http" or not parts.hostname or (parts.port or 80) != port:
        return False
    asked = EVERY_ADDRESS.get(parts.hostname, parts.hostname)
    if host in EVERY_ADDRESS:
        return is_loopback(asked) or asked in hosts
    return asked == host.lower() or (
        "localhost" in (asked, host) and is_loopback(asked) and is_loopback(host)
    )
