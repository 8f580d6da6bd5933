"""The store in PostgreSQL, which several bridges share. Imported only when one is named.

Advisory locks do what the file gives SQLite. Every write transaction holds the store's: exclusively, or else
shared, together with one for each thing that it writes. And each of a bridge's connections holds the
bridge's own, so its death shows at once.
"""

import hashlib
import logging
import re
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

import psycopg
from psycopg import errors
from psycopg.abc import PQGen
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus
from psycopg.rows import tuple_row
from psycopg.types.numeric import IntLoader

from onceway._core.errors import Problem
from onceway._store.connection import (
    BUSY_SECONDS,
    DATABASE_URL,
    Conflict,
    Cursor,
    Keys,
    Parameters,
    Row,
    StoreError,
    replaced,
)

T = TypeVar("T")
_Statement = tuple[str, list[object] | None]

logging.getLogger("psycopg").setLevel(logging.ERROR)  # its warnings repeat errors, and those may quote a row

# Either end notices within about 15 s that the other's machine has gone. The URL may say otherwise.
_CLIENT = {
    "application_name": "onceway",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 3,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
_SESSION = (
    "SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 3; SET tcp_keepalives_count = 3;"
    f" SET lock_timeout = '{BUSY_SECONDS}s';"
    " SELECT set_config('synchronous_commit', 'on', false)"
    " WHERE current_setting('synchronous_commit') = 'off'"
)
_TABLES = "CAST(to_regclass('attempts') AS oid)"  # a failover keeps it, and new tables do not
_READ = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
_WRITE = (
    "BEGIN ISOLATION LEVEL READ COMMITTED"  # each statement must see what the writer before has committed
)
_STORE = int.from_bytes(b"onceway")
_THROW_OUT_IF_FROZEN = f"set_config('idle_in_transaction_session_timeout', '{BUSY_SECONDS // 2}s', true)"
_UNFLUSHED = "set_config('synchronous_commit', 'off', true)"
_BRIDGES = (
    "FROM pg_locks JOIN pg_database ON pg_database.oid = database WHERE datname = current_database()"
    " AND locktype = 'advisory' AND mode = 'ShareLock' AND objsubid = 2"
)
_SILENCE: float = BUSY_SECONDS + 5  # after which a bridge gives up on a server that hangs
_PARAMETER = re.compile(r"'[^']*'|\?|:\w+")
_NUMBERED_ROWS = re.compile(r"\bseq\s+INTEGER PRIMARY KEY")


class Postgres:
    shared = True

    def __init__(self, url: str, *, owner: str | None = None, tables: int | None = None) -> None:
        self._url, self._settings, self._owner, self._tables = url, _settings(url), owner, tables
        self._queued: list[_Statement] = []
        self._unbegun = False  # the transaction's first statements are still queued
        self.name = "postgresql://{}/{}".format(
            ":".join(str(self._settings[key]) for key in ("host", "port") if key in self._settings),
            self._settings.get("dbname", ""),
        )
        try:
            self._connect()
        except psycopg.Error as error:
            raise self.fault(error) or error from None

    def begin(self, *, write: bool, flush: bool, keys: Keys) -> None:
        self._queued, self._unbegun = [(_WRITE if write else _READ, None)], True
        if write:
            self.queue(
                _opening(flush, None if keys is None else len(keys)), [_key(key) for key in keys or ()]
            )
        if keys is None:
            self._send()

    def lock(self, key: str) -> None:
        self.queue("SELECT pg_advisory_xact_lock(?)", (_key(key),))

    def another(self) -> "Postgres":
        return Postgres(self._url, owner=self._owner, tables=self._tables)

    def watch(self) -> None:
        ((self._tables,),) = self.execute(f"SELECT {_TABLES}")

    def execute(self, sql: str, parameters: Parameters = (), /) -> Cursor:
        self.queue(sql, parameters)
        return self._send()

    def queue(self, sql: str, parameters: Parameters = (), /) -> None:
        numbered, names = _numbered(sql)
        values = [parameters[name] for name in names] if isinstance(parameters, Mapping) else parameters
        self._queued.append((numbered, [_storable(value) for value in values] or None))

    def commit(self) -> None:
        if self._unbegun:  # those may be sent twice, which a commit never is
            self._send()
        self.execute("COMMIT")

    def rollback(self) -> None:
        self._queued, self._unbegun = [], False
        with suppress(psycopg.Error):  # a connection that is lost has rolled back
            self._link.rollback()

    def close(self) -> None:
        self._link.close()

    def fault(self, error: Exception) -> StoreError | None:
        passing = True
        match error:
            case psycopg.IntegrityError() | psycopg.DataError():
                return None
            case errors.LockNotAvailable():
                cause, remedy = "is locked by another program", "Wait for that program to finish."
            case errors.DiskFull():
                cause, remedy = "cannot be written, because the disk is full", "Free some disk space."
                passing = False
            case errors.ReadOnlySqlTransaction():
                cause, remedy = "is read-only", f"Check that {DATABASE_URL} leads to the primary."
            case psycopg.OperationalError() | errors.IdleInTransactionSessionTimeout():
                cause = "cannot be reached"
                remedy = f"Check that PostgreSQL is up, and that {DATABASE_URL} is right."
            case psycopg.Error():
                cause, passing = "cannot be written", False
                remedy = f"Check that {DATABASE_URL} names a database that is onceway's alone, and its owner."
            case _:
                return None
        # Later lines may quote a row.
        words = " ".join(str(error).partition("\n")[0].split())
        return StoreError(self.name, cause, remedy, words, passing=passing)

    def define(self, statement: str) -> None:
        """SQLite numbers the rows by itself, and its integers have 64 bits."""
        statement = _NUMBERED_ROWS.sub("seq BIGINT PRIMARY KEY GENERATED BY DEFAULT AS IDENTITY", statement)
        self._catch_up()
        self._link.impatient = False  # an index on a large store takes its time
        self._link.execute(re.sub(r"\bINTEGER\b", "BIGINT", statement))
        self._link.impatient = bool(self._owner)

    def tables(self) -> list[str]:
        rows = self.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")
        return [name for (name,) in rows]

    def is_present(self, owner: str) -> bool:
        ((found,),) = self.execute(
            f"SELECT EXISTS (SELECT {_BRIDGES} AND classid = ? AND objid = ?)", _halves(owner)
        )
        return bool(found)

    def clear(self, table: str) -> int:
        ((count,),) = self.execute(f"SELECT COUNT(*) FROM {table}")
        self.execute(f"TRUNCATE {table}")
        return int(count)

    def make_room(self) -> None:
        """The disk is the server's."""

    def shrink(self) -> None:
        self._link.execute("VACUUM attempts, bodies")

    def server_time(self) -> float | None:
        ((now,),) = self.execute("SELECT date_part('epoch', clock_timestamp())")
        return float(now)

    def has_bridges(self) -> bool:
        ((found,),) = self.execute(f"SELECT EXISTS (SELECT {_BRIDGES})")
        return bool(found)

    def dump(self, table: str) -> Generator[Row]:
        self._catch_up()
        yield from self._link.cursor().stream(f"SELECT * FROM {table}", binary=True)

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> int:
        self._catch_up()
        cursor = self._link.cursor(row_factory=tuple_row)
        with cursor.copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row([_storable(value) for value in row])
        if "seq" in columns:
            sequence = f"pg_get_serial_sequence('{table}', 'seq')"
            self._link.execute(f"SELECT setval({sequence}, MAX(seq)) FROM {table}")
        self._link.execute(f"ANALYZE {table}")
        return cursor.rowcount

    def _catch_up(self) -> None:
        if self._queued:
            self._send()

    def _send(self) -> Cursor:
        """Whatever is queued, in one round trip. Returns the last one's cursor."""
        batch, first = self._queued, self._unbegun
        self._queued, self._unbegun = [], False
        try:
            cursors = self._link.execute_all(batch)
        except psycopg.Error:
            if not (first and self._link.closed):
                raise
            self._connect()  # nothing has been committed, so nothing is done twice
            cursors = self._link.execute_all(batch)
        if first and self._tables and batch[0][0] == _WRITE and cursors[1].fetchall()[0][0] != self._tables:
            raise replaced(self.name, "its tables were dropped")
        return cursors[-1]

    def _connect(self) -> None:
        link = _Link.connect(
            autocommit=True, cursor_factory=psycopg.RawCursor, row_factory=_row_maker, **self._settings
        )
        link.impatient = bool(self._owner)
        try:
            link.adapters.register_loader("numeric", IntLoader)  # the sums of whole numbers
            link.execute(_SESSION, prepare=False)
            if self._owner:  # shared, since the server may not yet have noticed that an earlier one broke
                link.execute("SELECT pg_advisory_lock_shared({}, {})".format(*_halves(self._owner)))
            if (encoding := link.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
                remedy = "Use a database that was made with `createdb --encoding UTF8`."
                raise StoreError(self.name, "cannot hold every character", remedy, encoding)
        except BaseException:
            link.close()
            raise
        self._link = link


class _Link(psycopg.Connection[Any]):
    """The machine of a server that hangs still answers keep-alives, so a bridge has to watch the time."""

    impatient = False

    def execute_all(self, batch: Sequence[_Statement]) -> list[psycopg.Cursor[Any]]:
        try:
            with self.pipeline() if len(batch) > 1 else nullcontext():
                return [self.execute(sql, values) for sql, values in batch]
        except errors.DeadlockDetected:
            raise Conflict from None
        except errors.ReadOnlySqlTransaction:
            self.close()  # it would stay so, while a new connection may find the primary
            raise
        finally:
            if not self.closed and self.pgconn.pipeline_status:
                self.close()

    def wait(self, gen: PQGen[T], *args: Any, **options: Any) -> T:
        if self.impatient:
            options["timeout"] = _SILENCE
        try:
            return super().wait(gen, *args, **options)
        except psycopg.OperationalError:
            if self.info.transaction_status is TransactionStatus.ACTIVE:
                self.close()
            raise


class _Row(tuple[Any, ...]):
    __slots__ = ()
    places: ClassVar[dict[str, int]]

    def __getitem__(self, key: Any, /) -> Any:
        return super().__getitem__(self.places[key] if isinstance(key, str) else key)

    def keys(self) -> list[str]:
        return list(self.places)


def _row_maker(cursor: psycopg.Cursor[Any]) -> type[_Row]:
    result = cursor.pgresult
    return _row_type(tuple(map(result.fname, range(result.nfields))) if result else ())


@lru_cache(maxsize=256)
def _row_type(names: tuple[bytes, ...]) -> type[_Row]:
    places = {name.decode(): place for place, name in enumerate(names)}
    return type("Row", (_Row,), {"__slots__": (), "places": places})


@lru_cache(maxsize=1024)
def _numbered(sql: str) -> tuple[str, list[str]]:
    """The statement with $1, $2 and so on, and the name of each."""
    names: list[str] = []

    def number(found: re.Match[str]) -> str:
        if found[0].startswith("'"):
            return found[0]
        names.append(found[0][1:])
        return f"${len(names)}"

    return _PARAMETER.sub(number, sql), names


def _storable(value: object) -> object:
    """PostgreSQL's text cannot hold a NUL, and its integers take no booleans."""
    if isinstance(value, str):
        return value.replace("\0", "\\x00")
    return int(value) if isinstance(value, bool) else value


@lru_cache
def _opening(flush: bool, keys: int | None) -> str:
    """The locks are taken in the order in which they stand."""
    store = f"pg_advisory_xact_lock{'' if keys is None else '_shared'}({_STORE})"
    settings = [_THROW_OUT_IF_FROZEN] if flush else [_THROW_OUT_IF_FROZEN, _UNFLUSHED]
    return f"SELECT {', '.join([_TABLES, *settings, store, *['pg_advisory_xact_lock(?)'] * (keys or 0)])}"


def _key(name: str) -> int:
    """Always too large for 32 bits, so that one prepared statement serves for all."""
    return 1 << 56 | int.from_bytes(hashlib.sha256(name.encode(errors="surrogatepass")).digest()[:7])


def _halves(owner: str) -> tuple[int, int]:
    """A bridge's lock has a key of two numbers, and so cannot be taken for any other."""
    return divmod(_key(owner), 1 << 31)


def _settings(url: str) -> dict[str, Any]:
    """No message quotes the URL, since it may hold a password."""
    try:
        given = conninfo_to_dict(re.sub(r"^(postgres(ql)?)\+\w+:", r"\1:", url))  # as SQLAlchemy writes it
    except (psycopg.Error, UnicodeError):
        given = {}
    host, port, name = (str(given.get(key, "")) for key in ("host", "port", "dbname"))
    if not given or "@" in host + name or not re.fullmatch(r"[\d,]*", port):
        raise Problem(
            f"{DATABASE_URL} must look like postgresql://user:password@host:5432/database. "
            "In the password, write @ as %40, / as %2F and % as %25."
        )
    return _CLIENT | given | {"client_encoding": "UTF8"}
