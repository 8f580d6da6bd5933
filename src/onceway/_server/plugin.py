"""The admin routes that only the Harness plugin calls."""

from aiohttp import web

from onceway._engine.operator import Operator


class PluginRoutes:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def routes(self) -> list[web.RouteDef]:
        return []
