"""No client depends on another's pace, and many at once each get their own reply."""

import asyncio
import json
import socket
import sys
from contextlib import asynccontextmanager

import aiohttp
import pytest

from onceway._app.process import allow_many_sockets
from onceway._core import limits
from tests.support.accounts import on_account
from tests.support.clock import until
from tests.support.process import ServedWorld
from tests.support.sites.behaviours import reply
from tests.support.upstream import ANSWER, DONE, SSE, Held, Plan, chunk, held, say
from tests.support.world import AGENT, API_TOKEN, TOOLS, Answer, openai

LONG = "".join(f"Line {number:07} of a long reply.\n" for number in range(240_000)).strip()  # 7 MB
PIECE = 64 * limits.KIB
PATIENCE = 60
STREAMS = 1000
USUAL_FILE_LIMIT = ("sh", "-c", 'ulimit -S -n 1024 && exec "$@"', "sh")


def narrow_socket(address):
    """Left to itself, Linux may let a socket's buffer grow until it holds the whole reply."""
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 * limits.KIB)
    return made


@asynccontextmanager
async def not_reading(world, text, *, stream):
    """A client that takes a reply's headers and no more. It yields the way to read the rest after all."""
    url, headers = f"{world.base_url}/chat/completions", {"Authorization": f"Bearer {API_TOKEN}", **AGENT}
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(socket_factory=narrow_socket)) as http,
        http.post(url, json=world.body(text, stream=stream), headers=headers) as response,
    ):

        async def rest():
            return Answer(response.status, response.headers, await response.read())

        yield rest


async def undelivered(world):
    counting = "SELECT COUNT(*) FROM steps WHERE mark IS NOT NULL AND delivered_at IS NULL"
    return await world.bridge.engine.services.store.run(lambda tx: tx.value(counting))


@pytest.mark.parametrize("stream", [False, True])
async def test_a_client_that_stops_reading_holds_up_no_other_request(world, upstream, stream):
    upstream.script(say(LONG, piece=PIECE))
    async with asyncio.timeout(PATIENCE), not_reading(world, "long", stream=stream) as rest:
        while await world.states() != ["accepted"]:
            await asyncio.sleep(0.01)
        others = await asyncio.gather(*(world.chat(str(n), stream=bool(n % 2)) for n in range(4)))
        assert {answer.text for answer in others} == {ANSWER}
        assert await undelivered(world) == 1  # the sockets cannot hold it, so the bridge is still writing
        assert (await rest()).text == LONG
    assert upstream.generations == 5


@pytest.mark.parametrize("stream", [False, True])
async def test_such_a_client_is_let_go_at_the_time_limit_and_its_retry_gets_the_reply(
    new_world, upstream, stream
):
    world = await new_world(timeout=100)
    upstream.script(say(LONG, piece=PIECE))
    async with asyncio.timeout(PATIENCE), not_reading(world, "long", stream=stream) as rest:
        while await world.states() != ["accepted"]:
            await asyncio.sleep(0.01)
        world.clock.advance(99)
        await world.states()
        assert world.subscribers() == 1
        world.clock.advance(11)
        await world.ended()
        with pytest.raises(aiohttp.ClientError):
            await rest()
    again = await world.chat("long", stream=stream)
    assert (again.replayed, again.text == LONG, upstream.generations) == (True, True, 1)


async def test_it_holds_up_no_client_that_shares_its_generation(world, upstream):
    upstream.script(hold := held(say(LONG, piece=PIECE), after=2))
    async with (
        asyncio.timeout(PATIENCE),
        not_reading(world, "long", stream=True) as first,
        not_reading(world, "long", stream=True) as second,
    ):
        hold.release()
        assert (await second()).text == LONG
        assert (await first()).text == LONG
    assert upstream.generations == 1


async def test_nor_the_next_in_an_accounts_queue(tmp_path):
    async with on_account(tmp_path) as world:
        world.site.script(reply(LONG, piece=PIECE), ANSWER)
        async with asyncio.timeout(PATIENCE), not_reading(world, "long", stream=True) as rest:
            assert (await world.chat("next")).text == ANSWER
            assert await undelivered(world) == 1
            assert (await rest()).text == LONG


@pytest.mark.soak
@pytest.mark.skipif(sys.platform == "win32", reason="it sets a limit on open files")
async def test_a_thousand_slow_streams_at_once_all_finish(tmp_path, upstream):
    """Through a real `serve`, begun with fewer files than it needs. None ends until all are under way."""
    allow_many_sockets()
    all_open = asyncio.Event()

    def words(name):
        return [f"{name}.{number} " for number in range(20)]

    def slowly(body):
        name = body["messages"][0]["content"]
        function = {"name": "read", "arguments": json.dumps({"path": name})}
        call = {"index": 0, "id": f"call_{name}", "type": "function", "function": function}
        chunks = [chunk({"content": word}) for word in words(name)]
        chunks += [chunk({"tool_calls": [call]}), chunk({}, "tool_calls"), DONE]
        return Held(Plan(chunks, SSE, pause=0.5), after=5, released=all_open)

    upstream.default = slowly
    world = ServedWorld(tmp_path, {"work": openai(upstream)})
    world.program = (*USUAL_FILE_LIMIT, *world.program)
    names = [str(number) for number in range(STREAMS)]
    async with world:
        asking = asyncio.gather(*(world.chat(name, tools=TOOLS, stream=True) for name in names))
        await until(lambda: upstream.generations == STREAMS, patience=120)
        all_open.set()
        answers = await asking
        assert await world.states() == ["accepted"] * STREAMS

    assert [(answer.text.split(), answer.calls) for answer in answers] == [
        ("".join(words(name)).split(), [("read", {"path": name})]) for name in names
    ]
    assert (upstream.generations, upstream.aborted) == (STREAMS, 0)
