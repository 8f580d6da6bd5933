"""`onceway dashboard`."""

import webbrowser
from typing import Annotated

from cyclopts import Parameter

from onceway._cli.output import emit, say, warn
from onceway._cli.parameters import Flag, Given, Json
from onceway._core import wording
from onceway._core.errors import Problem
from onceway._operator import dashboard_sessions
from onceway._store import passes


def dashboard(
    *,
    print_: Annotated[bool, Parameter(name=("--print", "--no-open"), negative=())] = False,
    revoke: Flag = False,
    json: Json = False,
    context: Given,
) -> None:
    """Open the dashboard in your browser, by a link that works once.

    Example: `onceway dashboard`

    Parameters
    ----------
    print_
        Only print the link.
    revoke
        Shut out every browser and link that has been let in so far.
    json
        Only print the link, as JSON.
    """
    if revoke:
        with context.database() as database, database.transaction() as tx:
            passes.clear(tx)
        emit({"revoked": True}) if json else say("No browser or link opens the dashboard any more.")
        return
    if not (address := context.home.address()):
        raise Problem("The running bridge serves the dashboard, and there is none. Run `onceway serve`.")
    with context.database() as database, database.transaction() as tx:
        code = dashboard_sessions.new_link(tx, context.clock.now())
    url = f"{address}/?link={code}"
    if json:
        emit({"url": url, "expires_in": dashboard_sessions.LINK_SECONDS})
        return
    say(url)
    warn(f"This link works once, within {wording.duration(dashboard_sessions.LINK_SECONDS)}.")
    if not print_ and not webbrowser.open(url):
        warn("No browser could be started, so open the link yourself.")
