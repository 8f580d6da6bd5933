"""Durable transactions on either database, and migrations that are numbered and only appended."""

import copy
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from msgspec import Struct, structs

from onceway._core.errors import Problem
from onceway._store.connection import Conflict, Connection, Keys, Parameters, Row, StoreError
from onceway._store.sqlite import Sqlite

__all__ = ["Database", "Keys", "Parameters", "Place", "Row", "Server", "StoreError", "Tx"]


@dataclass(frozen=True)
class Server:
    """A PostgreSQL database."""

    url: str = field(repr=False)


Place = Path | Server


class Tx:
    """An open transaction."""

    def __init__(self, connection: Connection, keys: Keys = None) -> None:
        self.connection, self._execute, self._queue = connection, connection.execute, connection.queue
        self.is_alone = keys is None  # no other transaction writes meanwhile
        self._locked = set(keys or ())

    def lock(self, key: str) -> None:
        """Before reading what a write depends on, if others may write it too. It lasts until the commit."""
        if not (self.is_alone or key in self._locked):
            self._locked.add(key)
            self.connection.lock(key)

    def lock_everything(self) -> None:
        if not self.is_alone:
            raise Conflict

    def write(self, sql: str, parameters: Parameters = ()) -> None:
        """As `run`, without a round trip of its own."""
        self._queue(sql, parameters)

    def run(self, sql: str, parameters: Parameters = ()) -> int:
        """Returns the number of rows changed."""
        return self._execute(sql, parameters).rowcount

    def one(self, sql: str, parameters: Parameters = ()) -> Row | None:
        rows = self.all(sql, parameters)
        return rows[0] if rows else None

    def all(self, sql: str, parameters: Parameters = ()) -> list[Row]:
        return self._execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """The first column of the first row, or None."""
        row = self.one(sql, parameters)
        return None if row is None else row[0]

    def insert(self, table: str, **columns: object) -> None:
        self._queue(_inserting(table, tuple(columns)), tuple(columns.values()))

    def insert_row(self, table: str, row: Struct) -> None:
        self._queue(_inserting(table, row.__struct_fields__), structs.astuple(row))

    def update(self, table: str, where: Mapping[str, object], **columns: object) -> None:
        self._queue(*_update(table, where, columns))

    def updated(self, table: str, where: Mapping[str, object], **columns: object) -> bool:
        """As `update`, and says whether there was such a row."""
        return self.run(*_update(table, where, columns)) > 0

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo this block alone if it raises. A fault of the store is left to end the whole transaction."""
        self.run("SAVEPOINT part")
        try:
            yield
        except Exception as error:
            if not self.connection.fault(error):
                self.run("ROLLBACK TO part")
                self.run("RELEASE part")
            raise
        self.run("RELEASE part")


class Database:
    """One connection, for one thread at a time. `owner` is the bridge whose presence it stands for."""

    def __init__(self, place: Place, *, owner: str | None = None, read_only: bool = False) -> None:
        self.place = place
        if isinstance(place, Server):
            from onceway._store.postgres import Postgres

            self._connection: Connection = Postgres(place.url, owner=owner)
        else:
            self._connection = Sqlite(place, read_only=read_only)
        self.name = self._connection.name
        try:
            if not read_only:
                self._migrate()
            if owner:
                with self._translating_errors():
                    self._connection.watch()
        except BaseException:
            self.close()
            raise

    def another(self) -> "Database":
        other = copy.copy(self)
        other._connection = self._connection.another()
        return other

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self, *, write: bool = True, flush: bool = True, keys: Keys = None) -> Iterator[Tx]:
        """On disk when the block ends. A reader sees one snapshot and holds up no writer.

        Without `flush`, a write outlives the process, but a power cut only once a later one is flushed.
        """
        try:
            self._connection.begin(write=write, flush=flush, keys=keys)
            yield Tx(self._connection, keys if self._connection.shared else None)
            self._connection.commit()
        except BaseException:
            with self._translating_errors():
                self._connection.rollback()
                raise

    @contextmanager
    def deleting(self) -> Iterator[Tx]:
        """A transaction that works on a full disk. The space of what it deletes is given back."""
        with self._translating_errors():
            self._connection.make_room()
            with self.transaction() as tx:
                yield tx
            self._connection.shrink()

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if fault := self._connection.fault(error):
                raise fault from error
            raise

    def _migrate(self) -> None:
        scripts = _migrations()
        with self.transaction(write=False) as tx:
            if _version(tx) == len(scripts):
                return
        with self.transaction() as tx:
            tx.connection.define("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)")
            if is_newer(tx):
                raise Problem(f"The store {self.name} was written by a newer onceway. Upgrade to open it.")
            version = _version(tx)
            for number, script in enumerate(scripts[version:], start=version + 1):
                for statement in script.split(";\n"):
                    tx.connection.define(statement)
                tx.insert("migrations", number=number)


@cache
def _inserting(table: str, columns: tuple[str, ...]) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"


def _update(table: str, where: Mapping[str, object], columns: Mapping[str, object]) -> tuple[str, Parameters]:
    changes, tests = " = ?, ".join(columns), " = ? AND ".join(where)
    return f"UPDATE {table} SET {changes} = ? WHERE {tests} = ?", (*columns.values(), *where.values())


def is_newer(tx: Tx) -> bool:
    """Whether the store has migrations that this release does not know."""
    return _version(tx) > len(_migrations())


def _version(tx: Tx) -> int:
    if "migrations" not in tx.connection.tables():
        return 0
    return tx.value("SELECT MAX(number) FROM migrations") or 0


def _migrations() -> list[str]:
    files = sorted(resources.files("onceway._store").joinpath("migrations").iterdir(), key=lambda f: f.name)
    return [file.read_text(encoding="utf-8") for file in files if file.name.endswith(".sql")]
