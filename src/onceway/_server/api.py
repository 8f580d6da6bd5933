"""The routes that clients call."""

from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, closing
from functools import partial

from aiohttp import web

from onceway._core import agents, limits
from onceway._core.errors import Stop
from onceway._core.messages import Request
from onceway._engine.engine import Engine
from onceway._engine.routed import Incoming
from onceway._engine.running import Subscriber
from onceway._server import counting, delivery, gemini
from onceway._server.bodies import json_response, read_body
from onceway._server.guard import CLIENT
from onceway._server.stalls import StallWatch
from onceway._server.task_notes import TaskNotes
from onceway._wire import fields, known, messages, responses
from onceway._wire.protocol import Reading, Wire

Subscription = AbstractAsyncContextManager[Subscriber]
Tracer = Callable[[Subscription, Incoming, Mapping[str, str]], Subscription]


class Api:
    def __init__(self, engine: Engine, tasks: TaskNotes, tracer: Callable[[], Tracer | None]) -> None:
        self._engine, self._tasks, self._tracer = engine, tasks, tracer
        self._in_flight = 0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._health),
            web.get("/v1/models", self._models),
            *(web.post(wire.path, partial(self._step, wire)) for wire in known.for_a_server()),
            web.post(responses.COMPACTING.path, partial(self._step, responses.COMPACTING)),
            web.post(f"{messages.WIRE.path}/count_tokens", self._count_tokens),
            *gemini.Routes(self._engine, self._step).routes(),
        ]

    async def _health(self, request: web.Request) -> web.Response:
        return json_response({"status": "ok"})

    async def _models(self, request: web.Request) -> web.Response:
        if gemini.is_asked(request):
            return await gemini.models(self._engine, request)
        entries = [
            {"id": name, "object": "model", "created": 0, "owned_by": target.provider.name}
            | {"context_window": target.model.context_window, "images": target.model.images}
            | {"browser": target.provider.adapter.profile.in_browser}
            | {"account": target.provider.backend.traits.owner_only, "free": target.model.free}
            | {"reasoning_levels": target.model.reasoning_levels, "web_search": target.model.web_search}
            | ({"experimental": True} if target.model.experimental else {})
            for name, target in (await self._engine.router.listing(request[CLIENT])).items()
        ]
        return json_response({"object": "list", "data": entries})

    async def _step(self, wire: Wire, request: web.Request) -> web.StreamResponse:
        if self._in_flight >= limits.IN_FLIGHT:
            message = (
                f"The bridge has {limits.IN_FLIGHT} requests in flight, which is its limit. Nothing was sent."
            )
            raise Stop(
                "bridge_full", message, "Let some of them end. `onceway status` counts the open attempts."
            )
        self._in_flight += 1
        try:
            body = await read_body(request)
            reading = await self._engine.services.breaks.stage(body, wire.read, body, request.headers)
            deliver = delivery.stream if reading.request.stream else delivery.whole
            self._tasks.note(incoming := _incoming(request, reading, wire, body), request.headers)
            subscription: Subscription = self._engine.subscribe(incoming)
            if trace := self._tracer():
                subscription = trace(subscription, incoming, request.headers)
            try:
                async with subscription as subscriber:
                    time_limit = subscriber.running.routed.first.provider.settings.timeout
                    with closing(StallWatch(request, self._engine.services.clock, time_limit)):
                        return await deliver(request, self._engine, subscriber, reading)
            except Stop as stop:
                raise fields.relocated(stop, reading.schemas) from None
        finally:
            self._in_flight -= 1

    async def _count_tokens(self, request: web.Request) -> web.Response:
        def read(body: bytes) -> Request:
            return messages.WIRE.read(body, request.headers).request

        return await counting.answer(self._engine, request, read, "input_tokens")


def _incoming(request: web.Request, reading: Reading, wire: Wire, body: bytes) -> Incoming:
    key = request.headers.get("Idempotency-Key")
    return Incoming(
        reading.request,
        request[CLIENT],
        wire.name,
        body,
        idempotency_key=fields.label(key) if key else None,
        sdk_retry=request.headers.get("x-stainless-retry-count", "0") not in ("", "0"),
        agent=agents.recognised(request.headers),
        recover=request.headers.get("x-onceway-recover", "").strip().lower() != "off",
    )
