"""A reply that outruns its reader is held up at the socket, and goes on when it is read."""

import asyncio
import gzip
import random

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from onceway._core import limits
from onceway._providers import http

BODY = random.Random(1).randbytes(limits.KIB) * 4096


@pytest.mark.parametrize("encoding", ["identity", "gzip"])
async def test_a_paused_reply_arrives_whole(encoding):
    async def answer(request):
        body = gzip.compress(BODY) if encoding == "gzip" else BODY
        return web.Response(body=body, headers={"Content-Encoding": encoding})

    app = web.Application()
    app.router.add_get("/", answer)
    async with Server(app) as server, http.new_session() as session, asyncio.timeout(30):
        for _ in range(2):  # the second is on the same connection
            response, pieces = await session.get(server.make_url("/")), []
            while response.content.total_bytes <= response.content.get_read_buffer_limits()[1]:
                await asyncio.sleep(0)
            while piece := await http.read_some(response):
                pieces.append(piece)
            assert len(pieces[0]) < len(BODY)
            assert b"".join(pieces) == BODY
