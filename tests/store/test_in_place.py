"""Work is committed on the event loop only where that holds up no one."""

import asyncio
import threading
from unittest import mock

import pytest

from onceway._engine import admission
from onceway._store import events
from onceway._store.database import Database, Server
from onceway._store.writer import Writer
from tests.support.clock import until
from tests.support.faults import editing
from tests.support.upstream import ANSWER, held, say


def on_the_loop(tx=None):
    return threading.current_thread() is threading.main_thread()


@pytest.fixture
async def writer(place):
    writer = Writer(Database(place))
    writer.alone = lambda: True
    yield writer
    await writer.close()


@pytest.mark.both_stores
async def test_a_file_is_written_in_place_and_a_server_never(writer, place):
    assert await writer.run(on_the_loop) != isinstance(place, Server)


async def test_in_place_a_commit_is_flushed_and_one_that_raises_is_undone(writer):
    def failing(tx):
        events.append(tx, 1, "p", "undone")
        raise LookupError

    with pytest.raises(LookupError):
        await writer.run(failing)
    await writer.note(on_the_loop)
    found = await writer.run(lambda tx: (on_the_loop(), tx.value("PRAGMA synchronous"), events.last(tx, "p")))
    assert found == (True, 2, 0)


async def test_nothing_overtakes_work_that_is_waiting(writer):
    free, order = threading.Event(), []
    writer.alone = lambda: False
    first = writer.run(lambda tx: order.append(free.wait(30) and "first"))
    writer.alone = lambda: True
    second = writer.run(lambda tx: order.append("second"))
    free.set()
    await asyncio.gather(first, second)
    assert (order, await writer.run(on_the_loop)) == (["first", "second"], True)


async def test_a_step_commits_in_place_only_while_no_other_is_running(world, upstream):
    places, admit = [], admission.admit
    upstream.script(hold := held(say(ANSWER)))
    await world.attempts()  # what start-up left for the writer is done
    with mock.patch.object(admission, "admit", lambda *given: places.append(on_the_loop()) or admit(*given)):
        first = asyncio.create_task(world.chat("one"))
        await hold.reached.wait()
        await world.chat("two")
        hold.release()
        await first
    assert places == [True, False]


async def test_while_another_program_writes_a_step_waits_and_the_bridge_answers(world, upstream):
    await world.attempts()
    with editing(world.home) as other:
        other.execute("BEGIN IMMEDIATE")
        asking = asyncio.create_task(world.chat())
        await until(lambda: world.bridge.engine.desk.store._pending)
        assert ((await world.call("GET", "/healthz")).status, upstream.generations) == (200, 0)
    assert ((await asking).text, upstream.generations) == (ANSWER, 1)
