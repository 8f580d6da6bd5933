"""What the store needs of a database. The SQL is the same on each; what differs is behind this protocol."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from onceway._core.errors import Problem

Parameters = Sequence[object] | Mapping[str, object]
Keys = tuple[str, ...] | None  # what a write transaction locks as it begins. None: the whole store

DATABASE_URL = "ONCEWAY_DATABASE_URL"  # the variable that names a PostgreSQL database
BUSY_SECONDS = 10  # how long a writer waits for its turn


class StoreError(Problem):
    """The store could not be read or written. The transaction has been rolled back."""

    def __init__(self, store: str, cause: str, remedy: str, words: object, *, passing: bool = False) -> None:
        self.cause, self.remedy = cause, remedy
        self.passing = passing  # it may well mend by itself
        self.finding = f"The store {store} {cause} ({words})."
        super().__init__(f"{self.finding} {remedy}")


class Conflict(Exception):
    """Another writer got in the way. The transaction is rolled back, and its operation is run again."""


def replaced(store: str, words: str) -> StoreError:
    remedy = "Stop the bridge, put the store that you want in its place, and start the bridge again."
    return StoreError(store, "was deleted or replaced while the bridge was running", remedy, words)


class Row(Protocol):
    """Columns by position or by name."""

    def __getitem__(self, key: Any, /) -> Any: ...

    def __iter__(self) -> Iterator[Any]: ...

    def keys(self) -> list[str]: ...


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...

    def fetchall(self) -> list[Any]: ...


class Connection(Protocol):
    name: str  # for messages, so without a password
    shared: bool  # several bridges may use it at once

    def begin(self, *, write: bool, flush: bool, keys: Keys) -> None:
        """Connects if need be. Writers that share a key go one at a time, whichever process they are in."""

    def lock(self, key: str) -> None:
        """One more, until the transaction ends."""

    def another(self) -> "Connection":
        """A second connection to the same store."""

    def watch(self) -> None:
        """For a bridge: from now on a write raises StoreError if the store has been deleted or replaced."""

    def execute(self, sql: str, parameters: Parameters = (), /) -> Cursor:
        """Parameters are `?` or `:name`."""

    def queue(self, sql: str, parameters: Parameters = (), /) -> object:
        """As `execute`, but it may wait to travel with the next statement, and fail only then."""

    def commit(self) -> None: ...

    def rollback(self) -> None: ...

    def close(self) -> None: ...

    def fault(self, error: Exception) -> StoreError | None:
        """If the error is one of the store itself, as against one operation on it."""

    def define(self, statement: str) -> None:
        """Run one statement of a migration."""

    def tables(self) -> list[str]: ...

    def is_present(self, owner: str) -> bool:
        """Whether that other bridge is connected to the store."""

    def server_time(self) -> float | None:
        """By the clock of the database's own machine, if it has one."""

    def has_bridges(self) -> bool:
        """Whether a bridge from any home is connected to the store."""

    def dump(self, table: str) -> Generator[Row]:
        """Every row, without holding them all in memory."""

    def load(self, table: str, columns: Sequence[str], rows: Iterable[Row]) -> int:
        """Add rows in bulk, and count them. They keep their numbers, and later rows go on from those."""

    def clear(self, table: str) -> int:
        """Delete every row while writing as little as can be, and count them."""

    def make_room(self) -> None:
        """For a deletion, on a disk that may be full."""

    def shrink(self) -> None:
        """Give back the space of deleted rows."""
