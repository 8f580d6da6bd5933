"""Move a home's store to PostgreSQL, and back. A move copies everything or nothing, and deletes nothing."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from msgspec import Struct

from onceway._accounts import pauses
from onceway._app import stores
from onceway._app.context import Context
from onceway._app.stores import Note
from onceway._core.errors import Problem
from onceway._engine import recovery
from onceway._store import identity
from onceway._store.connection import DATABASE_URL
from onceway._store.copy import copy
from onceway._store.database import Database, Server, Tx
from onceway._system.home import AlreadyRunning, Home

_PARTS = ("-wal", "-shm", "")  # of a SQLite store; a log must never be left beside another file


class Moved(Struct, frozen=True, omit_defaults=True):
    store: str
    rows: dict[str, int]
    earlier: str | None = None  # where the file that was in the home is now


def to_server(context: Context) -> Moved:
    home = context.home
    if not isinstance(context.named_store, Server):
        raise Problem(f"Set {DATABASE_URL} to the database to copy into, such as postgresql://host/onceway.")
    if not home.store.exists():
        raise Problem(f"There is no store {home.store} to copy. A bridge fills an empty database by itself.")
    with _stopped(home):
        if (note := stores.read_note(home)) and not note.left:
            raise Problem(
                f"The store {note.name} is already in use by this home, and {home.store} is out of date, "
                "so nothing was copied. To move to another database, run `onceway copy-store --back` first."
            )
        with closing(Database(home.store)) as source, context.database() as target:
            with source.transaction() as tx:
                recovery.recover_all(tx, pauses.on_end, context.clock.now())
            with source.transaction() as reading:  # as a writer, so that no command changes it meanwhile
                with target.transaction() as writing:
                    rows, known_as = copy(reading, writing), identity.ensure(writing)
                stores.write_note(home, Note(known_as, target.name))
    return Moved(target.name, rows)


def to_file(context: Context) -> Moved:
    home = context.home
    if not isinstance(context.named_store, Server):
        raise Problem(f"Set {DATABASE_URL} to the database to copy from.")
    with (
        _stopped(home),
        context.database() as source,
        tempfile.TemporaryDirectory(dir=home.path, prefix=".copy-") as folder,
    ):
        with source.transaction() as tx:
            known_as = identity.ensure(tx)
        fresh = Path(folder, home.store.name)
        with closing(Database(fresh)) as target, source.transaction(write=False) as reading:
            _require_no_bridge(reading)
            with target.transaction() as writing:
                rows = copy(reading, writing)
            _require_no_bridge(reading)
        if not rows and not stores.is_shared(home):
            raise Problem(f"The store {source.name} is empty, so nothing was copied.")
        earlier = _set_aside(home.store)
        fresh.replace(home.store)
        stores.write_note(home, Note(known_as, source.name, left=True))
    return Moved(str(home.store), rows, earlier)


def forget(home: Home) -> None:
    with _stopped(home):
        home.store_note.unlink(missing_ok=True)


@contextmanager
def _stopped(home: Home) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(home.claim())
        except AlreadyRunning:
            raise Problem(f"A bridge is running on the home {home.path}. Stop it, then copy.") from None
        yield


def _require_no_bridge(tx: Tx) -> None:
    if tx.connection.has_bridges():
        raise Problem(
            f"A bridge is using the store {tx.connection.name}, and the copy would lack what it adds. "
            "Stop every replica, then copy."
        )


def _set_aside(store: Path) -> str | None:
    names = (store.with_name(f"{store.stem}-{number}.bak{store.suffix}") for number in itertools.count(1))
    aside = next(name for name in names if not name.exists())
    for part in _PARTS:
        if (file := Path(f"{store}{part}")).exists():
            file.replace(f"{aside}{part}")
    return str(aside) if aside.exists() else None
