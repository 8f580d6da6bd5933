"""The routes of tabs, for a bridge that may get its first tab provider at any time."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from aiohttp import web

from onceway._providers.protocol import Provider
from onceway._system.home import Home

if TYPE_CHECKING:
    from onceway._server.browser import BrowserRoutes


class TabRoutes:
    """Their code is imported only once there is a tab, so that start-up stays quick."""

    def __init__(self, home: Home, adapters: Callable[[], Sequence[Provider]]) -> None:
        self._home, self._adapters = home, adapters
        self._routes: BrowserRoutes | None = None

    @property
    def in_use(self) -> bool:
        return any(adapter.profile.in_browser for adapter in self._adapters())

    def routes(self) -> list[web.RouteDef]:
        return [web.route("*", "/browser/{site}/{verb}", self._handle)]

    def prepare(self) -> None:
        """Raises Problem if the pairing key cannot be used."""
        if self.in_use and not self._routes:
            from onceway._providers.tabs.pairing import Pairing
            from onceway._server.browser import BrowserRoutes

            self._routes = BrowserRoutes(self._adapters, Pairing.of(self._home.path))

    def close(self) -> None:
        if self._routes:
            self._routes.close()

    async def _handle(self, request: web.Request) -> web.Response:
        self.prepare()
        if not self._routes:
            raise web.HTTPNotFound
        return await self._routes.handle(request)
