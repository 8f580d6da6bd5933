"""The dashboard's routes. The guard checks their Host and Origin, and they check the browser's pass."""

import asyncio
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.typedefs import Handler

from onceway._core.errors import Stop
from onceway._operator import dashboard_sessions
from onceway._operator.dashboard_sessions import DashboardSession
from onceway._operator.operator import Operator
from onceway._operator.turned_away import TurnedAway
from onceway._store.reader import read

if TYPE_CHECKING:
    from onceway._server.dashboard.views import Views

KEY_HEADER = "x-onceway-key"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Dashboard:
    def __init__(self, operator: Operator, turned_away: TurnedAway, go_on: Handler, cancel: Handler) -> None:
        self._operator, self._turned_away, self._go_on, self._cancel = operator, turned_away, go_on, cancel
        self._views: Views | None = None

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._page, allow_head=False),  # a HEAD must not use up a link
            web.get("/dashboard/pass", self._with_pass(_nothing)),
            web.get("/dashboard/usage.csv", self._with_pass(self._csv)),
            web.get("/dashboard/way/{id}", self._with_pass(self._way)),
            web.get("/dashboard/{view}", self._with_pass(self._view)),
            web.post("/dashboard/continue", self._with_pass(self._go_on)),
            web.post("/dashboard/cancel/{id}", self._with_pass(self._cancel)),
        ]

    async def _page(self, request: web.Request) -> web.Response:
        """It holds no data, so a browser without a pass gets it too, and is told how to get one."""
        operator, code, views = self._operator, request.query.get("link"), await self._loaded()
        now = operator.clock.now()
        issued = await operator.store.run(dashboard_sessions.redeem, code, now) if code else None
        known = await read(operator.store.place, dashboard_sessions.knows, _cookie(request), now)
        response = _html(views.page(issued.key if issued else ""), 200 if issued or known else 403)
        response.headers["Content-Security-Policy"] = views.policy
        if issued:
            seconds = int(dashboard_sessions.PASS_SECONDS)
            response.set_cookie(
                _cookie_name(request), issued.cookie, max_age=seconds, httponly=True, samesite="Strict"
            )
        return response

    async def _view(self, request: web.Request) -> web.Response:
        operator, views = self._operator, await self._loaded()
        asked = (request.match_info["view"], dict(request.query), operator, self._turned_away.lately())
        return _html(await read(operator.store.place, views.render, *asked))

    async def _csv(self, request: web.Request) -> web.Response:
        operator, views = self._operator, await self._loaded()
        text = await read(operator.store.place, views.csv, dict(request.query), operator.clock.now())
        return web.Response(text=text, content_type="text/csv", headers=_HEADERS)

    async def _way(self, request: web.Request) -> web.Response:
        views, way = await self._loaded(), await self._operator.remedy(name := request.match_info["id"])
        return _html(await asyncio.to_thread(views.way, way, name))

    def _with_pass(self, handler: Handler) -> Handler:
        async def checked(request: web.Request) -> web.StreamResponse:
            shown = DashboardSession(_cookie(request), request.headers.get(KEY_HEADER, ""))
            operator = self._operator
            if not (
                all(shown)
                and await read(operator.store.place, dashboard_sessions.admits, shown, operator.clock.now())
            ):
                message = "This browser has not been let in to the dashboard."
                raise Stop("forbidden", message, "Run `onceway dashboard`.", status=403)
            return await handler(request)

        return checked

    async def _loaded(self) -> "Views":
        """On first use and off the event loop, since the templates take time and memory."""
        if not self._views:
            self._views = await asyncio.to_thread(_load)
        return self._views


async def _nothing(request: web.Request) -> web.Response:
    """A page that is not kept up to date still asks whether it is let in."""
    return _html("")


def _load() -> "Views":
    from onceway._server.dashboard.views import Views

    return Views()


def _cookie_name(request: web.Request) -> str:
    """A host's ports share their cookies, and two bridges must not overwrite each other's."""
    return f"onceway-{request.url.port}"


def _cookie(request: web.Request) -> str:
    return request.cookies.get(_cookie_name(request), "")


def _html(text: str, status: int = 200) -> web.Response:
    return web.Response(text=text, status=status, content_type="text/html", headers=_HEADERS)
