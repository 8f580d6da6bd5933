"""The admin routes for the stages of `probe` that only the bridge can carry out."""

from typing import TYPE_CHECKING, cast

from aiohttp import web
from msgspec import Struct

from onceway._engine.engine import Engine
from onceway._server.bodies import json_response, read_arguments

if TYPE_CHECKING:
    from onceway._providers.tabs import TabProvider

_BETWEEN_POLLS = 1  # seconds


class _Trial(Struct, forbid_unknown_fields=True):
    model: str


class ProbeRoutes:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/admin/probe/{name}/tab", self._tab),
            web.post("/admin/probe/{name}/generate", self._generate),
        ]

    async def _tab(self, request: web.Request) -> web.Response:
        provider = self._engine.router.providers.get(request.match_info["name"])
        if not (provider and provider.adapter.profile.in_browser):
            return json_response(False)
        return json_response(await cast("TabProvider", provider.adapter).hub.has_a_tab(_BETWEEN_POLLS))

    async def _generate(self, request: web.Request) -> web.Response:
        from onceway._operator import trials  # it brings the sites' code, which start-up does without

        model = (await read_arguments(request, _Trial)).model
        return json_response(await trials.run(self._engine, f"{request.match_info['name']}/{model}"))
