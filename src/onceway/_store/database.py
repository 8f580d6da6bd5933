"""The SQLite connection: durable transactions, and migrations that are numbered and only appended.

The SQL elsewhere is plain enough for other databases. What only SQLite understands stays in this file.
"""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from onceway._core.errors import Problem

Parameters = Sequence[object] | Mapping[str, object]
Row = sqlite3.Row

_BUSY_SECONDS = 10
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = FAST")


class StoreError(Problem):
    """The store could not be read or written. The transaction has been rolled back."""

    def __init__(self, path: Path, error: sqlite3.Error) -> None:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            self.cause = "is damaged"
            self.remedy = "Restore it from a backup, or move it aside to start an empty journal."
        elif name.startswith("SQLITE_BUSY"):
            self.cause = "is locked by another program"
            self.remedy = "Close the program that has it open."
        elif name.startswith("SQLITE_FULL"):
            self.cause = "cannot be written, because the disk is full"
            self.remedy = "Free some disk space."
        else:
            self.cause = "cannot be written"
            self.remedy = "Check that the disk is not full, and that the home is yours to write."
        super().__init__(f"The store {path} {self.cause} ({error}). {self.remedy}")


def is_fault(error: Exception) -> bool:
    """Whether the store itself failed, as against one operation on it."""
    return isinstance(error, sqlite3.Error) and not isinstance(
        error, sqlite3.IntegrityError | sqlite3.ProgrammingError
    )


class Tx:
    """An open transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._execute = connection.execute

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
        marks = ", ".join("?" * len(columns))
        self.run(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", tuple(columns.values()))

    def update(self, table: str, where: Mapping[str, object], **columns: object) -> int:
        changes = ", ".join(f"{column} = ?" for column in columns)
        tests = " AND ".join(f"{column} = ?" for column in where)
        return self.run(f"UPDATE {table} SET {changes} WHERE {tests}", (*columns.values(), *where.values()))

    @contextmanager
    def savepoint(self) -> Iterator[None]:
        """Undo this block alone if it raises. A fault of the store is left to end the whole transaction."""
        self.run("SAVEPOINT part")
        try:
            yield
        except Exception as error:
            if not is_fault(error):
                self.run("ROLLBACK TO part")
                self.run("RELEASE part")
            raise
        self.run("RELEASE part")


class Database:
    """One connection, for one thread at a time. Several processes may have the same file open."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with self._translating_errors():
            # SQLite gives the write-ahead log the mode of the file that it belongs to.
            if not path.exists():
                path.touch(mode=0o600)
            self._connection = sqlite3.connect(
                path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            try:
                self._connection.row_factory = sqlite3.Row
                for pragma in _PRAGMAS:
                    self._connection.execute(f"PRAGMA {pragma}")
                self._migrate()
            except BaseException:
                self._connection.close()
                raise

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def transaction(self, *, write: bool = True) -> Iterator[Tx]:
        """On disk when the block ends. A reader sees one snapshot and holds up no writer."""
        with self._translating_errors():
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield Tx(self._connection)
                self._connection.commit()
            except BaseException:
                self._connection.rollback()
                raise

    def shrink(self) -> None:
        """Give the space of deleted rows back to the disk, and leave no copy of them in the log."""
        with self._translating_errors():
            self._connection.execute("VACUUM")
            self._connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if is_fault(error):
                raise StoreError(self.path, error) from error
            raise

    def _migrate(self) -> None:
        scripts = _migrations()
        with self.transaction(write=False) as tx:
            if _version(tx) == len(scripts):
                return
        with self.transaction() as tx:
            tx.run("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)")
            if is_newer(tx):
                raise Problem(f"The store {self.path} was written by a newer onceway. Upgrade to open it.")
            version = _version(tx)
            for number, script in enumerate(scripts[version:], start=version + 1):
                for statement in script.split(";\n"):
                    tx.run(statement)
                tx.insert("migrations", number=number)


def is_newer(tx: Tx) -> bool:
    """Whether the store has migrations that this release does not know."""
    return _version(tx) > len(_migrations())


def _version(tx: Tx) -> int:
    if not tx.one("SELECT 1 FROM sqlite_master WHERE name = 'migrations'"):
        return 0
    return tx.value("SELECT MAX(number) FROM migrations") or 0


def _migrations() -> list[str]:
    files = sorted(resources.files("onceway._store").joinpath("migrations").iterdir(), key=lambda f: f.name)
    return [file.read_text(encoding="utf-8") for file in files if file.name.endswith(".sql")]
