"""`onceway service`."""

import math
import shlex
from collections.abc import Iterable
from typing import Annotated

from cyclopts import App, Parameter

from onceway._app import autostart, kinds, snapshot, stores
from onceway._app.context import Context
from onceway._app.tracing import variables as tracing
from onceway._app.variables import key_variable
from onceway._cli.output import confirm, emit, say, warn
from onceway._cli.parameters import Given, Json, Yes
from onceway._core.errors import Problem
from onceway._providers import tls
from onceway._providers.api.settings import VARIABLE
from onceway._store.connection import DATABASE_URL
from onceway._system import services
from onceway._system.services import Command, Manager, Service

DryRun = Annotated[bool, Parameter(negative=(), help="Show what would be done, and change nothing.")]
Which = Annotated[Manager | None, Parameter(help="By default this platform's own.")]

_OWN_VARIABLES = (
    kinds.DEEPSEEK_KEY,
    DATABASE_URL,
    tls.VARIABLE,
    *snapshot.TOKEN_VARIABLES,
)
_START_SECONDS = 10

app = App(name="service", help="Start the bridge at login.\n\nExample: `onceway service install`")


@app.command(sort_key=0)
async def install(
    *, dry_run: DryRun = False, manager: Which = None, yes: Yes = False, context: Given
) -> None:
    """Start the bridge now and at each login. Run it again to restart the bridge.

    A service does not see your shell's variables, so a key must be in `.env` in the home.

    Example: `onceway service install --dry-run`
    """
    context = context.untouched() if dry_run else context
    # All that the service will know.
    alone = Context({"ONCEWAY_HOME": str(context.home.path)}, context.clock, warn=warn).untouched()
    stop_seconds = math.ceil(alone.config.shutdown_timeout) + autostart.SPARE_SECONDS
    service = autostart.describe(manager, context, stop_seconds)
    installed = service.file.exists()
    _warn_of_variables(context, alone)
    if dry_run:
        say(service.text.rstrip("\n"))
        warn(f"\nA dry run. It would write this to {service.file}, and run:")
        warn(_listed([*(service.stop if installed else ()), *service.start]))
        return
    stores.check(alone.home, alone.named_store)
    autostart.program(service.enabled, context)
    if installed:
        _check_ours(service, "Replace it?", yes)
    if context.home.address() and not (installed and autostart.is_ours(service)):
        raise Problem("A bridge is already running on this home. Stop it, and run this again.")
    if installed:
        await autostart.stop(service, context, stop_seconds)
    autostart.start(service, context)
    say(f"Wrote {service.file}\nThe bridge will start at each login. Its log: {service.log}")
    if await autostart.until(context, running=True, seconds=_START_SECONDS):
        say(f"onceway is serving {context.home.address()}/v1")
    else:
        warn("It has not answered yet. See its log, or run `onceway doctor`.")


@app.command(sort_key=1)
async def uninstall(
    *, dry_run: DryRun = False, manager: Which = None, yes: Yes = False, context: Given
) -> None:
    """Stop the service and remove it. The home stays as it is.

    Example: `onceway service uninstall`
    """
    context = context.untouched()
    service = autostart.describe(manager, context)
    if not service.file.exists():
        say("No service is installed.")
    elif dry_run:
        say(f"A dry run. It would remove {service.file}, and run:")
        say(_listed([*service.stop, *service.forget]))
    else:
        _check_ours(service, "Remove it?", yes)
        await autostart.stop(service, context, seconds=0)
        service.file.unlink()
        for command in service.forget:
            autostart.run(command, context)
        say(f"Removed {service.file}")
        if context.home.address():
            warn("A bridge still runs on this home: it is finishing its attempts, or was started by hand.")


@app.command(sort_key=2)
def status(*, json: Json = False, manager: Which = None, context: Given) -> None:
    """Show whether the service is installed, and whether the bridge is running.

    Example: `onceway service status`
    """
    service, address = autostart.describe(manager, context), context.home.address()
    installed = service.file.exists()
    ours = installed and autostart.is_ours(service)
    enabled = installed and autostart.run(service.enabled, context).returncode == 0
    if json:
        state = {"installed": installed, "for_this_home": ours, "enabled": enabled, "address": address}
        emit({"manager": manager or services.native(), "file": str(service.file), **state})
        return
    if not installed:
        say("Service: not installed. `onceway service install` starts the bridge at each login.")
    else:
        when = "starts at each login" if enabled else "is switched off; `onceway service install` mends that"
        say(f"Service: {when if ours else 'is for another home'}\nFile: {service.file}\nLog: {service.log}")
    say(f"Bridge: {address}/v1" if address else "Bridge: not running")


def _warn_of_variables(context: Context, alone: Context) -> None:
    names = [*_OWN_VARIABLES, *context.config.overrides.values(), *tracing.of(context.env)]
    for settings in context.config.providers.values():
        names += [key_variable(settings) or "", *getattr(settings, "pass_env", ())]
        names += VARIABLE.findall(" ".join(getattr(settings, "headers", {}).values()))
    unseen = [name for name in dict.fromkeys(names) if context.env.get(name) != alone.env.get(name)]
    file = context.home.env
    if unseen:
        warn(f"The service will not see your {', '.join(unseen)}. Put that in {file}, and run this again.")
    else:
        warn(f"A service does not see your shell's variables, so any key must be in {file}")


def _check_ours(service: Service, question: str, yes: bool) -> None:
    if not autostart.is_ours(service):
        confirm(f"{service.file} is not for this home. {question}", yes=yes)


def _listed(commands: Iterable[Command]) -> str:
    return "\n".join(f"  {shlex.join(command)}" for command in commands)
