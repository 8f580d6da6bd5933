"""With onceway, pytest and this package installed: `pytest test_lines.py`."""

import json
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from onceway.providers import Call, Finished, Lost, Refused, Text
from onceway.providers.testing import Behaviour


def simulator(script):
    async def models(request):
        return web.json_response([{"name": script.model, "window": 8192}])

    async def generate(request):
        assert request.headers["X-Key"] == script.key
        response = web.StreamResponse()
        for event in script.answer(await request.text()):
            match event:
                case Refused(cause, detail):
                    return web.Response(status={"key": 401, "busy": 429}[cause], text=detail)
                case Lost():
                    request.transport.close()
                    break
                case Text(text):
                    line = {"text": text}
                case Call(name, arguments):
                    line = {"call": name, "arguments": arguments}
                case Finished(usage=usage):
                    line = {"end": "done", "read": usage.input_tokens, "written": usage.output_tokens}
            await response.prepare(request)
            await response.write(json.dumps(line).encode() + b"\n")
        return response

    app = web.Application()
    app.add_routes([web.get("/models", models), web.post("/generate", generate)])
    return app


class TestLines(Behaviour):
    @asynccontextmanager
    async def serve(self, script):
        async with Server(simulator(script)) as server:
            yield {"kind": "lines", "base_url": str(server.make_url("/"))}
