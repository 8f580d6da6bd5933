"""Copy a whole store into an empty one, from SQLite to PostgreSQL or back."""

from contextlib import closing

from onceway._core.errors import Problem
from onceway._store.database import Tx

_OWN = {"migrations", "identity", "clock"}  # about the database, and not what it holds


def copy(source: Tx, target: Tx) -> dict[str, int]:
    """Both have had the same migrations. Returns the number of rows in each table."""
    tables = sorted(set(target.connection.tables()) & set(source.connection.tables()) - _OWN)
    if any(target.one(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
        raise Problem(
            f"The store {target.connection.name} is already in use, so nothing was copied. "
            "Name an empty database."
        )
    counts = {}
    for table in tables:
        if first := source.one(f"SELECT * FROM {table} LIMIT 1"):
            with closing(source.connection.dump(table)) as rows:
                counts[table] = target.connection.load(table, first.keys(), rows)
    return counts
