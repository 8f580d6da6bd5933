"""The last resort of `prune`, on a disk that has no room even for SQLite's log, and no spare space."""

import sqlite3
from contextlib import closing
from pathlib import Path

from onceway._store.sqlite import INCREMENTAL, failure

_BULKY = ("evidence", "requests", "pieces")
# With the file to itself, SQLite needs no other.
_IN_MEMORY = ("locking_mode = EXCLUSIVE", "journal_mode = MEMORY", "temp_store = MEMORY")


def clear(path: Path) -> dict[str, int]:
    """Empties the bulky tables of a store of any release, and counts their rows.

    Nothing on disk could undo a write that a power cut left half done.
    """
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as link:
            for pragma in _IN_MEMORY:
                link.execute(f"PRAGMA {pragma}")
            tables = {name for (name,) in link.execute("SELECT name FROM sqlite_master")}
            counts = {name: link.execute(f"DELETE FROM {name}").rowcount for name in _BULKY if name in tables}
            link.executescript(f"{INCREMENTAL}; VACUUM")
    except sqlite3.Error as error:
        raise failure(path, error) from error
    return counts
