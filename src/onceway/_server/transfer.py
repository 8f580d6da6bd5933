"""The routes of a sign-in transfer."""

from aiohttp import web

from onceway._engine.operator import Operator


class TransferRoutes:
    def __init__(self, operator: Operator) -> None:
        self._operator = operator

    def routes(self) -> list[web.RouteDef]:
        return []
