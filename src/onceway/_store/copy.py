"""Copy a whole SQLite store into an empty PostgreSQL database."""

from onceway._core.errors import Problem
from onceway._store.database import Tx
from onceway._store.postgres import Postgres


def copy(source: Tx, target: Tx) -> dict[str, int]:
    """Both have had the same migrations. Returns the number of rows in each table."""
    server = target.connection
    assert isinstance(server, Postgres)
    tables = sorted(set(server.tables()) & set(source.connection.tables()) - {"migrations"})
    if any(target.one(f"SELECT 1 FROM {table} LIMIT 1") for table in tables):
        raise Problem(
            f"The store {server.name} is already in use, so nothing was copied. Name an empty database."
        )
    counts = {}
    for table in tables:
        if first := source.one(f"SELECT * FROM {table} LIMIT 1"):
            counts[table] = server.load(
                table, first.keys(), source.connection.execute(f"SELECT * FROM {table}")
            )
    return counts
