import asyncio
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from onceway._core.errors import Problem
from onceway._store import database, events
from onceway._store.database import Database, StoreError
from onceway._store.writer import Writer

pytestmark = pytest.mark.both_stores


def kinds(tx):
    return [row["kind"] for row in tx.all("SELECT kind FROM events ORDER BY seq")]


async def test_sqlite_flushes_every_commit_but_one_that_holds_only_notes(tmp_path):
    def level(tx):
        return tx.value("PRAGMA journal_mode"), tx.value("PRAGMA synchronous")

    writer = Writer(Database(tmp_path / "db"))
    full, normal = ("wal", 2), ("wal", 1)
    assert [await write(level) for write in (writer.run, writer.note, writer.run)] == [full, normal, full]
    assert (await asyncio.gather(writer.note(level), writer.run(level), writer.note(level)))[1] == full
    await writer.close()


def test_a_new_migration_runs_once_and_keeps_the_rows(place, monkeypatch):
    with closing(Database(place)) as store, store.transaction() as tx:
        events.append(tx, 1, "p", "kind")
    scripts = [*database._migrations(), "ALTER TABLE events ADD COLUMN note TEXT;\n"]
    with monkeypatch.context() as patch:
        patch.setattr(database, "_migrations", lambda: scripts)
        for _ in range(2):
            with closing(Database(place)) as store, store.transaction() as tx:
                assert tuple(tx.one("SELECT kind, note FROM events")) == ("kind", None)
    with pytest.raises(Problem, match="newer onceway"):
        Database(place)


def test_writers_that_start_together_take_turns(place):
    def count_on(_):
        with closing(Database(place)) as store:
            for _ in range(10):
                with store.transaction() as tx:
                    events.append(tx, 1, "p", str(len(kinds(tx))))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_on, range(4)))
    with closing(Database(place)) as store, store.transaction(write=False) as tx:
        assert kinds(tx) == [str(number) for number in range(40)]


def test_a_reader_sees_one_snapshot_and_holds_up_no_writer(place):
    with closing(Database(place)) as writer, closing(Database(place, read_only=True)) as reader:
        with reader.transaction(write=False) as reading:
            assert kinds(reading) == []
            with writer.transaction() as tx:
                events.append(tx, 1, "p", "new")
            assert kinds(reading) == []
        with reader.transaction(write=False) as reading:
            assert kinds(reading) == ["new"]


def test_a_full_disk_is_named(tmp_path):
    with closing(Database(tmp_path / "db")) as store:
        with store.transaction() as tx:
            tx.run("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="the disk is full"), store.transaction() as tx:
            events.append(tx, 1, "p", "x" * 100_000)


async def test_an_operation_that_raises_changes_nothing_and_spares_its_group(place):
    def failing(tx):
        events.append(tx, 1, "p", "undone")
        tx.insert("events", at=None)

    writer = Writer(Database(place))
    work = [
        writer.run(events.append, 1, "p", "a"),
        writer.run(failing),
        writer.run(events.append, 1, "p", "b"),
    ]
    failure = (await asyncio.gather(*work, return_exceptions=True))[1]
    assert isinstance(failure, sqlite3.IntegrityError | psycopg.IntegrityError)
    assert await writer.run(kinds) == ["a", "b"]
    await writer.close()
