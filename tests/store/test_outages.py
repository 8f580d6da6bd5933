"""The store fails, or is taken away, under a running bridge."""

import asyncio
import itertools
import shutil
import sqlite3
from contextlib import closing, contextmanager

import psycopg
import pytest

from onceway._engine import commits
from onceway._store import sqlite
from onceway._store.database import Database
from tests.support.clock import until
from tests.support.faults import FailingStore, editing
from tests.support.upstream import A_CALL, ANSWER, held, say
from tests.support.world import TOOLS

PRICES = [{"model": "m1", "input": "1", "output": "4"}]


@pytest.fixture
def outage(request, store_env, monkeypatch):
    monkeypatch.setattr(sqlite, "BUSY_SECONDS", 0.02)

    @contextmanager
    def locked(world):
        with editing(world.home) as store:
            store.execute("BEGIN IMMEDIATE")
            yield

    return (lambda world: request.getfixturevalue("postgres").down()) if store_env else locked


async def about_to_end(world, upstream, **fields):
    upstream.script(hold := held(say(ANSWER)))
    asking = asyncio.create_task(world.chat(**fields))
    await hold.reached.wait()
    return asking, hold


@pytest.mark.both_stores
async def test_a_reply_that_ends_during_an_outage_is_delivered_after_it(outage, new_world, upstream, caplog):
    world = await new_world(prices=PRICES)
    asking, hold = await about_to_end(world, upstream)
    with outage(world):
        hold.release()
        await until(lambda: "waits for it" in caplog.text)
        assert not asking.done()
    assert ((await asking).text, upstream.generations) == (ANSWER, 1)
    assert [(each["state"], bool(each["cost"])) for each in await world.attempts()] == [("accepted", True)]


async def test_an_outage_that_lasts_stops_the_step(outage, new_world, upstream, monkeypatch):
    monkeypatch.setattr(commits, "PATIENCE", 0.1)
    world = await new_world()
    asking, hold = await about_to_end(world, upstream)
    with outage(world):
        hold.release()
        stop = await asking
    assert (stop.status, stop.code) == (400, "store_failure")
    assert "may have been spent" in stop.error["message"]


@pytest.mark.both_stores
@pytest.mark.parametrize("committed", [False, True], ids=["rolled back", "acknowledgement lost"])
async def test_a_commit_that_is_tried_again_counts_once(new_world, upstream, committed):
    world = await new_world(prices=PRICES, tools="native", repair=True)
    repaired = 0
    for point in itertools.count():
        upstream.script(hold := held(say(calls=[("read", "{oops")])))
        upstream.default = say(calls=[A_CALL])
        before = len(await world.attempts())
        asking = asyncio.create_task(world.chat(str(point), tools=TOOLS))
        await hold.reached.wait()
        with FailingStore(point, committed=committed, for_good=False) as fault:
            hold.release()
            answer = await asking
        if not answer.code:  # else it was the record of the repair's send, which nothing waits for
            repaired += fault.failed
            assert [each["state"] for each in (await world.attempts())[before:]] == ["rejected", "accepted"]
        if not fault.failed:
            break
    assert repaired >= 3


def delete(store, backup):
    for file in store.parent.glob(f"{store.name}*"):
        file.unlink()


REMOVALS = {
    "deleted": delete,
    "its file alone deleted": lambda store, backup: store.unlink(),
    "its log deleted": lambda store, backup: store.with_name(f"{store.name}-wal").unlink(),
    "moved onto": lambda store, backup: backup.replace(store),
    "copied onto": lambda store, backup: shutil.copyfile(backup, store),
}


@pytest.mark.parametrize("how", REMOVALS)
async def test_a_store_that_was_taken_away_is_noticed_before_a_send(world, upstream, tmp_path, how):
    await world.chat("in the backup")
    await world.stop()
    backup = tmp_path / "backup.db"
    shutil.copyfile(world.store, backup)
    await world.start()
    await world.chat("after it")
    await world.attempts()
    REMOVALS[how](world.store, backup)
    stop = await world.chat("unrecorded")
    assert (stop.code, upstream.generations) == ("store_failure", 2)
    assert "deleted or replaced" in stop.error["message"]
    if how != "copied onto":
        await world.restart()
        assert len(await world.attempts()) == {"moved onto": 1, "its log deleted": 2}.get(how, 0)
        assert (await world.chat("recorded")).text == ANSWER


async def test_a_store_that_was_moved_aside_is_whole_and_may_be_put_back(world, tmp_path):
    await world.chat("one")
    await world.attempts()
    aside = world.store.rename(tmp_path / "aside.db")
    assert (await world.chat("two")).code == "store_failure"
    with closing(sqlite3.connect(f"{aside.as_uri()}?immutable=1", uri=True)) as store:
        assert store.execute("SELECT state FROM attempts").fetchall() == [("accepted",)]
    aside.rename(world.store)
    assert (await world.chat("two")).text == ANSWER


async def test_what_other_programs_do_to_the_store_in_place_is_no_replacement(world):
    for number, statement in enumerate(["PRAGMA wal_checkpoint(TRUNCATE)", "VACUUM"] * 2):
        with editing(world.home) as store:
            store.execute(statement)
        world.store.touch()
        assert (await world.chat(str(number))).text == ANSWER
        await world.attempts()


async def test_a_database_that_was_emptied_is_noticed_before_a_send(new_world, upstream, database_url):
    world = await new_world(env={"ONCEWAY_DATABASE_URL": database_url})
    await world.chat("one")
    await world.attempts()
    with psycopg.connect(database_url) as connection:
        connection.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    Database(world.store).close()
    stop = await world.chat("two")
    assert (stop.code, upstream.generations) == ("store_failure", 1)
    assert "deleted or replaced" in stop.error["message"]
