"""Large bodies take turns, and the limits apply to a compressed one as it is unpacked."""

import asyncio
import gzip
import json
import sys
import tracemalloc

import pytest

from onceway._core import limits
from onceway._server import bodies, turns
from tests.support.clock import until
from tests.support.upstream import ANSWER, held, say
from tests.support.world import API_TOKEN

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKINGS = {"identity": bytes, "gzip": lambda body: gzip.compress(body, 1), "zstd": zstd.compress}
LARGE = 100 * limits.KIB


@pytest.fixture
def small_limits(monkeypatch):
    """Two bodies of 300 KiB fit at once."""
    monkeypatch.setattr(limits, "LARGE_BYTES", LARGE)
    monkeypatch.setattr(limits, "REQUEST_BYTES", 32 * LARGE // 10)
    monkeypatch.setattr(turns, "_ROOM", 2 * (limits.REQUEST_BYTES - LARGE))


def post(world, body, packing):
    headers = {} if packing == "identity" else {"Content-Encoding": packing}
    sending = world.call("POST", "/v1/chat/completions", PACKINGS[packing](body), headers=headers)
    return asyncio.create_task(sending)


def large(world, name):
    return json.dumps(world.body(name + " " * 3 * LARGE)).encode()


@pytest.mark.parametrize("packing", PACKINGS)
async def test_two_run_at_once_and_a_small_one_waits_for_none(small_limits, world, upstream, packing):
    upstream.script(hold := held(say(ANSWER)), hold)
    asking = [post(world, large(world, str(n)), packing) for n in range(6)]
    await until(lambda: upstream.generations == 2)
    assert (await world.chat("small")).text == ANSWER
    assert (await post(world, json.dumps(world.body("packed")).encode(), packing)).text == ANSWER
    assert (world.subscribers(), upstream.generations) == (2, 4)
    hold.release()
    assert [answer.text for answer in await asyncio.gather(*asking)] == [ANSWER] * 6


async def test_no_turn_is_lost_to_one_that_fails_leaves_or_stops_sending(
    small_limits, world, upstream, monkeypatch
):
    for _ in range(3):
        assert (await post(world, b"x" * 3 * LARGE, "identity")).status == 400
        assert (await post(world, b" " * 4 * LARGE, "gzip")).status == 413
    monkeypatch.setattr(bodies, "_SILENCE", 0.1)
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {API_TOKEN}\r\nContent-Length: {3 * LARGE}"
    lines = [
        await asyncio.open_connection(*world.origin.removeprefix("http://").split(":")) for _ in range(5)
    ]
    for _, writer in lines:
        writer.write(f"POST /v1/messages HTTP/1.1\r\n{head}\r\n\r\n{{".encode())
    await world.states()
    lines[0][1].close()
    lines[3][1].close()
    assert b"stopped coming" in await lines[4][0].readuntil(b"}")
    for _, writer in lines:
        writer.close()
    monkeypatch.setattr(bodies, "_SILENCE", 60)
    upstream.default = hold = held(say(ANSWER))
    asking = [post(world, large(world, name), "identity") for name in "ab"]
    await until(lambda: upstream.generations == 2)
    hold.release()
    await asyncio.gather(*asking)


@pytest.mark.parametrize("packing", ["gzip", "zstd"])
async def test_a_bomb_is_refused_without_being_unpacked_whole(small_limits, world, packing):
    bomb = PACKINGS[packing](bytes(16 * limits.MIB)) * 4
    tracemalloc.start()
    try:
        answer = await world.call("POST", "/v1/responses", bomb, headers={"Content-Encoding": packing})
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (answer.status, peak < 8 * limits.MIB) == (413, True)


@pytest.mark.parametrize("packing", ["gzip", "zstd"])
async def test_a_body_that_is_not_packed_as_it_says_is_named(world, packing):
    answer = await world.call(
        "POST", "/v1/chat/completions", b"{not packed}", headers={"Content-Encoding": packing}
    )
    assert (answer.status, answer.code) == (400, "invalid_request_error")
