"""The routes that clients call."""

from functools import partial

from aiohttp import web

from onceway._core import limits
from onceway._core.errors import Stop
from onceway._dialects import fields
from onceway._dialects.chat import request as chat
from onceway._dialects.chat.response import Completion
from onceway._engine.engine import Engine
from onceway._engine.job import Order
from onceway._server import delivery
from onceway._server.guard import OWNER
from onceway._server.wire import json_response, read_body


class Api:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._in_flight = 0

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._health),
            web.get("/v1/models", self._models),
            web.post("/v1/chat/completions", self._chat),
        ]

    async def _health(self, request: web.Request) -> web.Response:
        return json_response({"status": "ok"})

    async def _models(self, request: web.Request) -> web.Response:
        entries = [
            {"id": name, "object": "model", "created": 0, "owned_by": route.name}
            | {"context_window": model.context_window, "images": model.images}
            for name, (route, model) in (await self._engine.router.listing()).items()
        ]
        return json_response({"object": "list", "data": entries})

    async def _chat(self, request: web.Request) -> web.StreamResponse:
        if self._in_flight >= limits.IN_FLIGHT:
            message = (
                f"The bridge has {limits.IN_FLIGHT} requests in flight, which is its limit. Nothing was sent."
            )
            raise Stop(
                "bridge_full", message, "Let some of them end. `onceway status` counts the open attempts."
            )
        self._in_flight += 1
        try:
            order, usage_chunk = _order(request, await read_body(request))
            now = self._engine.desk.clock.now()
            writer = partial(Completion, model=order.request.model, now=now, usage_chunk=usage_chunk)
            deliver = delivery.stream if order.request.stream else delivery.whole
            async with self._engine.seat(order) as seat:
                return await deliver(request, self._engine, seat, writer)
        finally:
            self._in_flight -= 1


def _order(request: web.Request, body: bytes) -> tuple[Order, bool]:
    headers, document = request.headers, fields.document(body)
    key = headers.get("Idempotency-Key")
    order = Order(
        chat.from_document(document, headers),
        OWNER,
        chat.DIALECT,
        body,
        idempotency_key=fields.label(key) if key else None,
        sdk_retry=headers.get("x-stainless-retry-count", "0") not in ("", "0"),
    )
    return order, chat.wants_usage(document)
