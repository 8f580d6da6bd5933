"""Count a request's tokens: by its provider, if that speaks the client's wire, or else by an estimate."""

from collections.abc import Callable

from aiohttp import web

from onceway._core.messages import Request
from onceway._core.shapes import at
from onceway._engine.engine import Engine
from onceway._providers.counting import CountsTokens
from onceway._server.bodies import json_response, read_body
from onceway._server.guard import CLIENT
from onceway._wire import estimate


async def answer(
    engine: Engine, request: web.Request, read: Callable[[bytes], Request], key: str
) -> web.Response:
    """`key` is where the wire has the count."""
    body, breaks = await read_body(request), engine.services.breaks
    asked = await breaks.stage(body, read, body)
    target = (await engine.router.resolve(asked.model, request[CLIENT])).targets[0]
    if asked.original and isinstance(adapter := target.provider.adapter, CountsTokens):
        counted = await adapter.count_tokens(target.model.id, asked.original)
        if type(at(counted, key)) is int:
            return json_response(counted)
    return json_response({key: await breaks.stage(body, estimate.input_tokens, asked)})
