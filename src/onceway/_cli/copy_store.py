"""`onceway copy-store`."""

from contextlib import closing

from onceway._cli.output import emit, say
from onceway._cli.parameters import Given, Json
from onceway._core.errors import Problem
from onceway._engine import recovery
from onceway._store.connection import DATABASE_URL
from onceway._store.database import Database, Server
from onceway._system.home import AlreadyRunning


def copy_store(*, json: Json = False, context: Given) -> None:
    """Copy the home's SQLite store into the empty PostgreSQL database that ONCEWAY_DATABASE_URL names.

    All of it is copied, or none. The home's own file stays where it is.

    Example: `onceway copy-store`
    """
    home = context.home
    if not isinstance(context.store, Server):
        raise Problem(f"Set {DATABASE_URL} to the database to copy into, such as postgresql://host/onceway.")
    if not home.store.exists():
        raise Problem(f"There is no store {home.store} to copy. A bridge fills an empty database by itself.")
    from onceway._store.copy import copy  # needs the extra, which is now known to be there

    try:
        with home.claim(), closing(Database(home.store)) as source, context.database() as target:
            with source.transaction() as tx:
                recovery.recover_all(tx, context.clock.now())
            with source.transaction(write=False) as reading, target.transaction() as writing:
                rows = copy(reading, writing)
    except AlreadyRunning:
        raise Problem(f"A bridge is running on the home {home.path}. Stop it, then copy.") from None
    if json:
        emit({"store": target.name, "rows": rows})
    else:
        say(f"Copied {sum(rows.values()):,} rows into {target.name}. Attempts: {rows.get('attempts', 0):,}.")
        say(f"A bridge or command uses that store while {DATABASE_URL} is set.")
