"""Everything that a running bridge has made of its settings, as one value that a reload replaces whole."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from onceway._app.config import Config
from onceway._app.context import Context
from onceway._core.errors import Problem
from onceway._engine.router import Router
from onceway._providers.allowance import AccountSettings
from onceway._server.guard import Guard
from onceway._store.connection import DATABASE_URL
from onceway._store.database import Place, Server

TOKEN_VARIABLES = ("ONCEWAY_API_TOKEN", "ONCEWAY_ADMIN_TOKEN", "BRIDGE_BUDGET_TOKEN_FILE")


@dataclass(frozen=True)
class Snapshot:
    config: Config
    env: Mapping[str, str]
    guard: Guard
    router: Router

    def guard_for(self, context: Context) -> Guard:
        """A token's file is read again only if a variable now leads elsewhere."""
        if all(context.env.get(name) == self.env.get(name) for name in TOKEN_VARIABLES):
            return self.guard
        home, env = context.home, context.env
        return replace(self.guard, api_token=home.token("api", env), admin_token=home.token("admin", env))


def check(config: Config, guard: Guard, store: Place) -> None:
    """What no bridge may run with, at its start or later."""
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
