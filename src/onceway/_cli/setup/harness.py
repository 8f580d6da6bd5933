"""`onceway setup harness`."""

import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from onceway._app import connections
from onceway._cli.output import warn
from onceway._cli.parameters import Flag, Given
from onceway._cli.setup.shared import NO_FLAGS, Flags, connect, finish, starts_with, warn_of_windows
from onceway._clients import changes
from onceway._clients.harness import rows
from onceway._clients.harness.profiles import Installation, usual_home
from onceway._clients.harness.rows import Choices
from onceway._clients.programs import PROGRAMS
from onceway._core.errors import Problem
from onceway._system import plugin_reports
from onceway._system.files import expanded
from onceway._system.plugin_reports import Profile

_IN_A_WINDOW = """If the Welcome screen asks for a key, choose Add API Key, then Set up later.
Open a new session in your repository's workspace. The models are under "Local account bridge".
Type /bridge-status there to see that the plugin has loaded."""
_NEXT: dict[Profile, str] = {
    "desktop": f"Start the Harness app, or restart it.\n{_IN_A_WINDOW}",
    "web": f"Start Harness with `{{dsh}} --profile web{{patch}}`, or restart it.\n{_IN_A_WINDOW}",
    "headless": 'In your repository, run `{dsh} --profile headless{patch} "your task"`.\n'
    "Afterwards `onceway status` shows that the plugin has loaded.",
}


async def harness(
    *,
    profile: Profile | None = None,
    flags: Flags = NO_FLAGS,
    output: Path | None = None,
    lean: Flag = False,
    without_browser: Flag = False,
    goal_review: bool = True,
    stop_on_error: Flag = False,
    stop_on_read_error: Annotated[bool, Parameter(negative="--allow-read-repair")] = False,
    context: Given,
) -> None:
    """Connect DeepSeek Harness, and install the plugin with its slash commands and guards.

    Example: `onceway setup harness --profile web`

    Parameters
    ----------
    profile
        By default desktop if the app has made that profile, and else web.
    output
        Write the patch to this file, for `dsh --patch`, and leave Harness's own files alone.
    lean
        Offer a small set of tools without subagents, which saves quota.
    without_browser
        Leave out the models that need a browser tab.
    goal_review
        Only you can complete a goal.
    stop_on_error
        End the turn at the first failed tool, with pipefail.
    stop_on_read_error
        End the turn when an edit is refused for want of a read, instead of letting the model read.
    """
    home = flags.named_home or usual_home(context.env)
    profile = profile or ("desktop" if Installation(home, "desktop").folder.is_dir() else "web")
    target = Installation(home, profile)
    old_report = changes.own_file(plugin_reports.path(context.home, profile), None)
    if flags.undo:
        if output:
            raise Problem("--undo is for a profile. To undo --output, delete that file.")
        planned = target.undo()
        finish([*planned, old_report] if any(each.needed for each in planned) else [], flags)
        return
    offer, api = await connect(flags, context)
    models = [model for model in offer.models if not (without_browser and model.browser)]
    if not models:
        raise Problem("Every model of the bridge needs the browser, so --without-browser would leave none.")
    admin = connections.token_file(context, "admin")
    choices = Choices(
        **vars(offer.only(models)),
        profile=profile,
        token_in_store=not output and profile != "headless",
        admin_token_file=admin.path,
        lean=lean,
        goal_review=goal_review,
        stop_on_error=stop_on_error,
        stop_on_read_error=stop_on_read_error,
    )
    default = target.default_model(offer.models, choices)
    if output:
        output = expanded(output).absolute()
        planned = target.export(choices, default, output, context.home.path / "clients" / "onceway")
    else:
        planned = target.install(choices, default, context.home.token("api", context.env))
    if any(each.needed for each in planned):  # what has reported in is no longer what is installed
        planned.append(old_report)
    start = _NEXT[profile].format(dsh=_dsh(home, context.env), patch=f' --patch "{output}"' if output else "")
    finish([api, admin, *planned], flags, f"{starts_with(default, choices)}\n{start}")
    if output and target.computes_providers():
        warn(f"Your other providers come from a !!js expression, so {output} replaces them. Add them to it.")
    if untested := PROGRAMS["harness"].untested(context.exported, context.home.path / "clients"):
        warn(f"\n{untested}")
    warn_of_windows(models, rows.SMALLEST_WINDOW, "Add --lean, or")


def _dsh(home: Path, env: Mapping[str, str]) -> str:
    """The `dsh` that pip installs has no default folder, and does not start without DSH_HOME."""
    if env.get("DSH_HOME") and Path(env["DSH_HOME"]).absolute() == home.absolute():
        return "dsh"
    if sys.platform == "win32":
        return "$env:DSH_HOME='{}'; dsh".format(str(home).replace("'", "''"))
    return f"DSH_HOME={shlex.quote(str(home))} dsh"
