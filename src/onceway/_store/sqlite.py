"""The store as a file in the home. Several processes may have it open, but only one of them is a bridge."""

import sqlite3
from collections.abc import Generator, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from onceway._core.limits import MIB
from onceway._store.connection import BUSY_SECONDS, Cursor, Keys, Parameters, Row, StoreError
from onceway._store.file_watch import FileWatch
from onceway._store.spare import Spare

DAMAGED = "Restore it from a backup, or move it aside to start an empty journal."
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = FAST")
INCREMENTAL = "PRAGMA auto_vacuum = INCREMENTAL"  # such a file can shrink without being copied
_QUICK_TO_COPY = 256 * MIB
_PAGES_AT_ONCE = 64


class Sqlite:
    shared = False

    def __init__(self, path: Path, *, read_only: bool = False) -> None:
        self.name, self._path, self._flushing = str(path), path, True
        self._spare = Spare(path)
        self._watch: FileWatch | None = None
        try:
            self._link = self._reader() if read_only else self._writer()
        except sqlite3.Error as error:
            raise self.fault(error) or error from error
        self._link.row_factory = sqlite3.Row

    def begin(self, *, write: bool, flush: bool, keys: Keys) -> None:
        if flush != self._flushing:
            self._link.execute(f"PRAGMA synchronous = {'FULL' if flush else 'NORMAL'}")
            self._flushing = flush
        if write and self._watch:
            self._spare.cover(self._watch.check())
        self._link.execute("BEGIN IMMEDIATE" if write else "BEGIN")

    def lock(self, key: str) -> None:
        """A writer has the whole file."""

    def another(self) -> "Sqlite":
        return Sqlite(self._path)

    def watch(self) -> None:
        if not self._pragma("auto_vacuum") and self._path.stat().st_size < _QUICK_TO_COPY:
            self._copy_in_place()
        self._watch = FileWatch(self._link, self._path)

    def execute(self, sql: str, parameters: Parameters = (), /) -> Cursor:
        return self._link.execute(sql, parameters)

    queue = execute

    def commit(self) -> None:
        self._link.commit()

    def rollback(self) -> None:
        self._link.rollback()

    def close(self) -> None:
        if self._watch:
            with suppress(sqlite3.Error):
                self._watch.empty_the_log()
        self._link.close()
        if self._watch:
            self._watch.close()
            self._spare.cover(0)

    def fault(self, error: Exception) -> StoreError | None:
        ours = isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError)
        return failure(self._path, error) if isinstance(error, sqlite3.Error) and not ours else None

    def define(self, statement: str) -> None:
        self._link.execute(statement)

    def tables(self) -> list[str]:
        return [name for (name,) in self._link.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def is_present(self, owner: str) -> bool:
        """A home has only one."""
        return False

    def server_time(self) -> float | None:
        return None

    def has_bridges(self) -> bool:
        """The claim on the home tells that."""
        return False

    def dump(self, table: str) -> Generator[Row]:
        yield from self._link.execute(f"SELECT * FROM {table}")

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> int:
        insert = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        return self._link.executemany(insert, map(tuple, rows)).rowcount

    def clear(self, table: str) -> int:
        return self._link.execute(f"DELETE FROM {table}").rowcount

    def make_room(self) -> None:
        self._spare.release()
        self._checkpoint()

    def shrink(self) -> None:
        """A few pages at a time, so that the log needs only the room that the steps before have made."""
        self._checkpoint()
        if not self._pragma("auto_vacuum"):
            self._copy_in_place()
        pages = _PAGES_AT_ONCE
        while self._pragma("auto_vacuum") and self._pragma("freelist_count"):
            self._link.executescript(f"PRAGMA incremental_vacuum({pages})")
            self._checkpoint()
            pages += pages // 2
        self._spare.cover(0)

    def _copy_in_place(self) -> None:
        """Once, for a file of release 0.1.0. If the disk has no room for that, its free pages are reused."""
        with suppress(sqlite3.OperationalError):
            self._link.executescript(f"{INCREMENTAL}; VACUUM")
        self._checkpoint()

    def _checkpoint(self) -> None:
        """The log is emptied, so it keeps no copy of what was deleted."""
        with suppress(sqlite3.OperationalError):
            self._pragma("wal_checkpoint(TRUNCATE)")

    def _pragma(self, name: str) -> int:
        return int(self._link.execute(f"PRAGMA {name}").fetchall()[0][0])

    def _writer(self) -> sqlite3.Connection:
        # SQLite gives the write-ahead log the mode of the file that it belongs to.
        if not self._path.exists():
            self._path.touch(mode=0o600)
        link = sqlite3.connect(
            self._path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            if not self._path.stat().st_size:
                link.execute(INCREMENTAL)
            for pragma in _PRAGMAS:
                link.execute(f"PRAGMA {pragma}")
        except BaseException:
            link.close()
            raise
        return link

    def _reader(self) -> sqlite3.Connection:
        # Without a log beside it nobody has it open, and a reader that is not told so would leave one behind.
        how = "mode=ro" if Path(f"{self._path}-wal").exists() else "immutable=1"
        return sqlite3.connect(f"{self._path.absolute().as_uri()}?{how}", uri=True, isolation_level=None)


def failure(path: Path | str, error: sqlite3.Error) -> StoreError:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        cause, remedy = "is damaged", DAMAGED
    elif name.startswith("SQLITE_BUSY"):
        cause, remedy = "is locked by another program", "Close the program that has it open."
    elif name.startswith("SQLITE_FULL"):
        cause, remedy = "cannot be written, because the disk is full", "Free some disk space."
    else:
        cause = "cannot be written"
        remedy = "Check that the disk is not full, and that the home is yours to write."
    return StoreError(str(path), cause, remedy, error)
