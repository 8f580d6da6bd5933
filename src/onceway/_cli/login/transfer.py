"""`login --transfer`: start a transfer on the running bridge, and follow it to its end."""

import asyncio
from contextlib import suppress

from onceway._app.admin_client import AdminClient, admin_client
from onceway._app.context import Context
from onceway._cli.output import say, warn
from onceway._core.errors import Problem
from onceway._operator.transfers import STEPS, Invitation, Report

_LOOK_EVERY = 0.25


async def run_transfer(provider: str, context: Context) -> None:
    if not (address := context.home.address()):
        raise Problem(
            "A transfer goes to the running bridge, and there is none. Start it with `onceway serve`."
        )
    async with admin_client(context, address, "session", provider) as routes:
        invitation = await routes.call("POST", "start", Invitation)
        warn(STEPS)
        say(invitation.url)
        try:
            report = await _follow(routes)
        except asyncio.CancelledError:  # Ctrl-C
            with suppress(Problem):
                await routes.call("POST", "cancel", Report)
            raise
    if report.status == "idle":
        raise Problem("The bridge has restarted, which ended the transfer. Run this command again.")
    if not report.saved:
        raise Problem(report.message)
    say(report.message)


async def _follow(routes: AdminClient) -> Report:
    shown = None
    while (report := await routes.call("GET", "status", Report)).open:
        if report.status != shown:
            warn(report.note)
        shown = report.status
        await asyncio.sleep(_LOOK_EVERY)
    return report
