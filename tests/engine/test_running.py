"""Text that comes faster than a screen can show it is gathered."""

import asyncio
from types import SimpleNamespace

import pytest

from onceway._core.errors import Stop
from onceway._engine import broadcast, running
from tests.support.clock import FakeClock
from tests.support.upstream import chunk, held, raw
from tests.support.world import Answer


@pytest.fixture
async def step():
    routed = SimpleNamespace(incoming=SimpleNamespace(idempotency_key=None))
    return running.RunningStep(routed, FakeClock(), deserted=None)


async def test_the_first_piece_goes_at_once_and_those_close_behind_it_together(step):
    subscriber = step.subscribe(streams=True)
    step.broadcast.publish("a")
    assert subscriber.news.is_set()
    subscriber.news.clear()
    assert [piece.text for piece in subscriber.take()] == ["a"]
    step.broadcast.publish("b")
    step.broadcast.publish("c")
    async with asyncio.timeout(10):
        await subscriber.wait()
    assert [piece.text for piece in subscriber.take()] == ["b", "c"]


async def test_the_outcome_waits_for_no_frame(step, monkeypatch):
    monkeypatch.setattr(broadcast, "FRAME", 3600)
    subscriber = step.subscribe(streams=True)
    step.broadcast.publish("a")
    await subscriber.wait()
    step.broadcast.publish("b")
    assert not subscriber.news.is_set()
    step.end(Stop("code", "message"))
    assert subscriber.news.is_set()


async def test_gathered_text_goes_out_before_a_stop(world, upstream, monkeypatch):
    monkeypatch.setattr(broadcast, "FRAME", 3600)
    upstream.script(
        held_cut := held(raw([chunk({"content": word}) for word in ("One ", "two")], end="cut"), 1)
    )
    async with world.open("POST", "/v1/chat/completions", world.body("hello", stream=True)) as response:
        held_cut.release()
        answer = Answer(response.status, response.headers, await response.read())
    assert (answer.text, answer.code) == ("One two", "outcome_unknown")
