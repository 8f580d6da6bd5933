import asyncio
import sqlite3
from contextlib import closing

import pytest

from onceway._core.errors import Problem
from onceway._store import database, events
from onceway._store.database import Database, StoreError
from onceway._store.writer import Writer


def test_commits_are_fully_durable(tmp_path):
    with closing(Database(tmp_path / "db")) as store, store.transaction(write=False) as tx:
        assert (tx.value("PRAGMA journal_mode"), tx.value("PRAGMA synchronous")) == ("wal", 2)


def test_a_new_migration_runs_once_and_keeps_the_rows(tmp_path, monkeypatch):
    with closing(Database(tmp_path / "db")) as store, store.transaction() as tx:
        events.append(tx, 1, "p", "kind")
    scripts = [*database._migrations(), "ALTER TABLE events ADD COLUMN note TEXT;\n"]
    with monkeypatch.context() as patch:
        patch.setattr(database, "_migrations", lambda: scripts)
        for _ in range(2):
            with closing(Database(tmp_path / "db")) as store, store.transaction() as tx:
                assert tuple(tx.one("SELECT kind, note FROM events")) == ("kind", None)
    with pytest.raises(Problem, match="newer onceway"):
        Database(tmp_path / "db")


def test_a_full_disk_is_named(tmp_path):
    with closing(Database(tmp_path / "db")) as store:
        with store.transaction() as tx:
            tx.run("PRAGMA max_page_count = 1")
        with pytest.raises(StoreError, match="the disk is full"), store.transaction() as tx:
            events.append(tx, 1, "p", "x" * 100_000)


async def test_an_operation_that_raises_changes_nothing_and_spares_its_group(tmp_path):
    def failing(tx):
        events.append(tx, 1, "p", "undone")
        tx.insert("events", at=None)

    writer = Writer(Database(tmp_path / "db"))
    work = [
        writer.run(events.append, 1, "p", "a"),
        writer.run(failing),
        writer.run(events.append, 1, "p", "b"),
    ]
    assert isinstance((await asyncio.gather(*work, return_exceptions=True))[1], sqlite3.IntegrityError)
    assert await writer.run(lambda tx: [row[0] for row in tx.all("SELECT kind FROM events")]) == ["a", "b"]
    await writer.close()
