"""Gemini's routes, which name the model in the path."""

from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web

from onceway._engine.engine import Engine
from onceway._engine.routed import Target
from onceway._server import counting
from onceway._server.bodies import json_response
from onceway._server.guard import CLIENT
from onceway._wire import gemini
from onceway._wire.fields import Json
from onceway._wire.gemini import read_request
from onceway._wire.gemini.routes import COUNT, MODELS, STREAM, WHOLE, Route, is_own
from onceway._wire.protocol import Wire

Step = Callable[[Wire, web.Request], Awaitable[web.StreamResponse]]

_MODEL = "/{version:v1|v1beta}/models/{model:.+}"  # a name may hold slashes and colons


class Routes:
    def __init__(self, engine: Engine, step: Step) -> None:
        self._engine, self._step, self._wire = engine, step, gemini.WIRE.remembering()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post(f"{_MODEL}:{{action:{WHOLE}|{STREAM}}}", self._generate),
            web.post(f"{_MODEL}:{COUNT}", self._count_tokens),
            web.get(MODELS, self._models),
            web.get(_MODEL, self._model),
        ]

    async def _generate(self, request: web.Request) -> web.StreamResponse:
        stream = request.match_info["action"] == STREAM
        route = Route(request.match_info["model"], stream, events=request.query.get("alt") == "sse")
        return await self._step(gemini.at(route, self._wire), request)

    async def _count_tokens(self, request: web.Request) -> web.Response:
        read = partial(read_request.to_count, request.match_info["model"])
        return await counting.answer(self._engine, request, read, "totalTokens")

    async def _models(self, request: web.Request) -> web.Response:
        return await models(self._engine, request)

    async def _model(self, request: web.Request) -> web.Response:
        if not is_asked(request):
            raise web.HTTPNotFound
        name, router = request.match_info["model"], self._engine.router
        listed = (await router.listing(request[CLIENT])).get(name)
        return json_response(_entry(name, listed or (await router.resolve(name, request[CLIENT])).targets[0]))


def is_asked(request: web.Request) -> bool:
    return is_own(request.path, request.headers)


async def models(engine: Engine, request: web.Request) -> web.Response:
    listing = await engine.router.listing(request[CLIENT])
    return json_response({"models": [_entry(name, target) for name, target in listing.items()]})


def _entry(name: str, target: Target) -> Json:
    limits = {"inputTokenLimit": target.model.context_window, "outputTokenLimit": target.model.max_output}
    return {
        "name": f"models/{name}",
        "displayName": name,
        **{key: limit for key, limit in limits.items() if limit},
        "supportedGenerationMethods": [WHOLE, COUNT],
    }
