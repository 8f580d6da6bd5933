"""What happens on the network during a commit is known to the step that goes on after it."""

import asyncio
import json
import socket
from contextlib import contextmanager
from unittest import mock
from urllib.parse import urlsplit

import pytest

from onceway._engine import outcomes, receiving
from onceway._engine.admission import Admission
from onceway._engine.verdicts import verdict
from onceway._ledger.ledger import Ledger
from onceway._store import writer
from onceway._store.sqlite import Sqlite
from tests.support.clock import until
from tests.support.faults import editing
from tests.support.upstream import ANSWER, say
from tests.support.world import API_TOKEN


@contextmanager
def during(owner, name, event):
    """The first time that this store operation runs, it lasts until the loop has seen `event` through."""
    loop, operation, over = asyncio.get_running_loop(), getattr(owner, name), []

    async def happen():
        event()
        for _ in range(20):
            await asyncio.sleep(0)

    def slowly(*given, **named):
        if not over:
            over.append(asyncio.run_coroutine_threadsafe(happen(), loop).result(timeout=10))
        return operation(*given, **named)

    with mock.patch.object(owner, name, slowly):
        yield lambda: over


def posted(world, **fields):
    """A client that has written its request, and whose socket closes in no time."""
    body = json.dumps(world.body("hello", **fields))
    client = socket.create_connection(("127.0.0.1", urlsplit(world.origin).port))
    head = f"Host: 127.0.0.1\r\nAuthorization: Bearer {API_TOKEN}\r\nContent-Length: {len(body)}"
    client.sendall(f"POST /v1/chat/completions HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    return client


async def ended(world):
    await world.ended()
    return await world.states()


async def test_an_ordinary_step_waits_for_two_commits(world):
    await world.chat("first")
    await world.attempts()
    with mock.patch.object(writer, "Work", side_effect=writer.Work) as work:
        await world.chat("second")
    made = [writer.Work(*call.args) for call in work.call_args_list]
    assert [each.flush for each in made if not each.lingers] == [True, True]


async def test_a_long_reply_is_in_the_store_before_it_is_judged(world, upstream):
    def judging(*given):
        with editing(world.home) as store:
            states.extend(store.execute("SELECT state FROM attempts JOIN bodies ON attempt = id"))
        return verdict(*given)

    states = []
    upstream.script(say("x" * (receiving.QUICKLY_JUDGED + 1)))
    with mock.patch.object(receiving, "verdict", judging):
        await world.chat()
    assert states == [("received",)]


@pytest.mark.parametrize("presumed", [False, True])
async def test_nothing_is_sent_for_a_client_that_left_while_it_was_admitted(
    world, upstream, monkeypatch, presumed
):
    if not presumed:
        monkeypatch.setattr(Admission, "presume", lambda *_: None)
    admitting = "confirm" if presumed else "admit"
    with posted(world) as client, during(Admission, admitting, client.close) as happened:
        await until(happened)
    assert (await ended(world), upstream.generations) == (["dropped"], 0)


async def test_nor_for_one_that_left_while_its_admission_went_to_disk(world, upstream):
    await world.attempts()
    with posted(world) as client, during(Sqlite, "commit", client.close) as happened:
        await until(happened)
    assert (await ended(world), upstream.generations) == (["refused"], 0)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("operation", ["keep_raw", "accept"])
async def test_a_reply_is_replayed_to_a_client_that_left_at_the_last(world, upstream, operation, stream):
    with posted(world, stream=stream) as client, during(outcomes, operation, client.close) as happened:
        await until(happened)
    assert await ended(world) == ["accepted"]
    again = await world.chat("hello", stream=stream)
    assert (again.text, again.replayed, upstream.generations) == (ANSWER, True, 1)


async def test_a_send_that_is_cut_during_its_commit_is_on_record_as_unsent(world, upstream):
    with during(Ledger, "reserve", world.bridge.engine.cut_all):
        await world.chat()
    assert (await ended(world), upstream.generations) == (["refused"], 0)


async def test_a_request_is_not_written_to_a_connection_that_closed_while_it_was_recorded(world, upstream):
    await world.chat("first")
    with during(Ledger, "reserve", upstream.close_connections) as happened:
        answer = await world.chat("second")
    assert happened()
    assert (answer.text, upstream.generations, len(upstream.peers)) == (ANSWER, 2, 2)
