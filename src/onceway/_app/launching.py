"""Get a client ready to run through the bridge, and say afterwards what it spent."""

import importlib
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from onceway._app import connections, status_line
from onceway._app.context import Context
from onceway._app.variables import key_variable
from onceway._clients import agents, changes
from onceway._clients.launch.plans import Asked, Launch
from onceway._core.agents import LAUNCH_HEADER
from onceway._core.scrub import MASK
from onceway._store.connection import DATABASE_URL

_OWN_SECRETS = ("ONCEWAY_API_TOKEN", "ONCEWAY_ADMIN_TOKEN", DATABASE_URL)


async def prepare(
    context: Context,
    client: str,
    origin: str,
    folder: Path,
    model: str | None,
    arguments: Sequence[str],
    environ: Mapping[str, str],
) -> Launch:
    """Writes its files into `folder`. Its variables are the client's whole environment."""
    api, admin = (connections.token_file(context, kind, folder) for kind in ("api", "admin"))
    changes.write([api, admin])
    choices = await connections.choices(context, f"{origin}/v1", api.path, model)
    asked = Asked(
        choices=replace(choices, headers={LAUNCH_HEADER: folder.name}),
        default=choices.chosen or choices.usual,
        arguments=arguments,
        env=environ,
        folder=folder,
        admin_token_file=admin.path,
        statusline=[sys.executable, "-P", "-m", "onceway", "statusline"],
    )
    planned: Launch = importlib.import_module(f"onceway._clients.launch.{client.replace('-', '_')}").plan(
        asked
    )
    for path, data in planned.files.items():
        path.touch(0o600)
        path.write_bytes(data)
    home = {"ONCEWAY_HOME": str(context.home.path)}  # for the status line, wherever the client runs it
    variables = {**_without_keys(environ, context), **agents.no_proxy(environ), **home, **planned.variables}
    return replace(planned, variables=variables)


def summary(context: Context, launch: str) -> str:
    line = status_line.fetch(context.home.path, {"launch": launch}, seconds=10)
    return line or "the bridge has stopped. `onceway tasks` shows what was spent."


def _without_keys(environ: Mapping[str, str], context: Context) -> dict[str, str]:
    """The client's tools would inherit them."""
    named = {
        *_OWN_SECRETS,
        *(key_variable(each) for each in context.config.providers.values()),
    }
    return {
        name: value
        for name, value in environ.items()
        if name not in named and context.mask(value.strip()) != MASK
    }
