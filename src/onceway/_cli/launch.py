"""`onceway launch`. The bridge's process begins before the slow imports, so that both load at once."""

import asyncio
import gc
import shlex
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from typing import Annotated, Literal

from cyclopts import Parameter

from onceway._app.context import Context
from onceway._app.shared_bridge import SharedBridge
from onceway._cli.output import warn
from onceway._cli.parameters import Given
from onceway._clients.programs import PROGRAMS
from onceway._core.errors import Problem
from onceway._system import foreground
from onceway._system.launches import Launches

Client = Literal["claude", "claude-code", "codex", "opencode", "harness"]


def launch(
    client: Client,
    /,
    *stray: Annotated[str, Parameter(show=False, allow_leading_hyphen=True)],
    model: str | None = None,
    context: Given,
    environ: Annotated[Mapping[str, str], Parameter(parse=False)],
    passed_on: Annotated[Sequence[str], Parameter(parse=False)],
) -> int:
    """Run a coding agent through the bridge, and change none of its files. What follows `--` goes to it.

    Example: `onceway launch claude -- --print "Fix the failing test."`

    Parameters
    ----------
    client
        The agent.
    model
        The model, if not the default one.
    """
    if stray:
        raise Problem(
            f"`launch` does not take {stray[0]}. What is meant for the agent goes after `--`: "
            f"`onceway launch {client} -- {shlex.join([*stray, *passed_on])}`"
        )
    name = "claude-code" if client == "claude" else client
    path, bridge, warnings = PROGRAMS[name].need(environ), SharedBridge(context), list[str | None]()
    with Launches(context.home).one() as folder:
        asking = threading.Thread(
            target=lambda: warnings.append(PROGRAMS[name].untested(environ, context.home.path / "clients")),
            daemon=True,
        )
        asking.start()  # some clients take a second to name their version, which is not waited for
        from onceway._app import launching

        context = _configured(context)
        origin = bridge.reach(context)
        run = asyncio.run(launching.prepare(context, name, origin, folder, model, passed_on, environ))
        _warn_of(warnings)
        try:
            status = foreground.run([path, *run.arguments], run.variables, lambda: bridge.revive(context))
        finally:
            if run.menu:
                run.menu.put_back()
        asking.join()
        _warn_of(warnings)
        warn(f"onceway: {launching.summary(context, folder.name)}")
    bridge.leave()
    gc.freeze()  # the exit then collects nothing
    return foreground.end_like(status)


def _configured(context: Context) -> Context:
    """The client has standard output to itself."""
    if context.home.address() or (context.home.config.exists() and context.config.providers):
        return context
    from onceway._cli import init

    if (port := init.unedited_port(context)) is not None:
        with redirect_stdout(sys.stderr):
            asyncio.run(init.write_config(context, port, asks="if need be"))
    fresh = context.reread(lambda _: None)  # what is amiss in the files has been said
    if not fresh.config.providers:
        raise Problem(init.no_provider(fresh))
    fresh.warn = context.warn
    return fresh


def _warn_of(warnings: list[str | None]) -> None:
    if warnings and (warning := warnings.pop()):
        warn(f"onceway: {warning}")
