"""Text that comes faster than a screen can show it is gathered."""

import asyncio
from types import SimpleNamespace

import pytest

from onceway._core.errors import Stop
from onceway._engine import flight as flights
from tests.support.clock import FakeClock
from tests.support.upstream import chunk, held, raw
from tests.support.world import Answer


@pytest.fixture
async def flight():
    job = SimpleNamespace(order=SimpleNamespace(idempotency_key=None))
    return flights.Flight(job, FakeClock(), deserted=None)


async def test_the_first_piece_goes_at_once_and_those_close_behind_it_together(flight):
    seat = flight.seat()
    flight.publish("a")
    assert seat.news.is_set()
    seat.news.clear()
    assert [piece.text for piece in seat.take()] == ["a"]
    flight.publish("b")
    flight.publish("c")
    async with asyncio.timeout(10):
        await seat.wait()
    assert [piece.text for piece in seat.take()] == ["b", "c"]


async def test_the_outcome_waits_for_no_frame(flight, monkeypatch):
    monkeypatch.setattr(flights, "FRAME", 3600)
    seat = flight.seat()
    flight.publish("a")
    await seat.wait()
    flight.publish("b")
    assert not seat.news.is_set()
    flight.land(Stop("code", "message"))
    assert seat.news.is_set()


async def test_gathered_text_goes_out_before_a_stop(world, upstream, monkeypatch):
    monkeypatch.setattr(flights, "FRAME", 3600)
    upstream.script(
        held_cut := held(raw([chunk({"content": word}) for word in ("One ", "two")], end="cut"), 1)
    )
    async with world.open("POST", "/v1/chat/completions", world.body("hello", stream=True)) as response:
        held_cut.release()
        answer = Answer(response.status, response.headers, await response.read())
    assert (answer.text, answer.code) == ("One two", "outcome_unknown")
