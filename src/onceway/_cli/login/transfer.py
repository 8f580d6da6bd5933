"""`login --transfer`: start a transfer on the running bridge, and follow it to its end."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

import aiohttp

from onceway._app.context import Context
from onceway._cli.output import say, warn
from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.shapes import at, parsed
from onceway._operator.transfers import STEPS, Invitation, Report
from onceway._providers import http

T = TypeVar("T")

_LOOK_EVERY = 0.25
_SILENCE_SECONDS = 30


@dataclass(frozen=True)
class _Routes:
    session: aiohttp.ClientSession
    url: str
    token: str

    async def call(self, method: str, verb: str, kind: type[T]) -> T:
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            async with self.session.request(
                method, f"{self.url}/{verb}", headers=headers, allow_redirects=False
            ) as response:
                body = await response.read()
            if refusal := at(parsed(body), "error", "message"):
                raise Problem(refusal)
            return jsonio.load(body, kind)
        except (aiohttp.ClientError, TimeoutError, ValueError):
            raise Problem(
                "The bridge no longer answers. Start it with `onceway serve`, and run this command again."
            ) from None


async def run_transfer(provider: str, context: Context) -> None:
    if not (address := context.home.address()):
        raise Problem(
            "A transfer goes to the running bridge, and there is none. Start it with `onceway serve`."
        )
    url = f"{address}/admin/session/{quote(provider, safe='')}"
    async with http.new_session(silence=_SILENCE_SECONDS) as session:
        routes = _Routes(session, url, context.home.token("admin", context.env))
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


async def _follow(routes: _Routes) -> Report:
    shown = None
    while (report := await routes.call("GET", "status", Report)).open:
        if report.status != shown:
            warn(report.note)
        shown = report.status
        await asyncio.sleep(_LOOK_EVERY)
    return report
