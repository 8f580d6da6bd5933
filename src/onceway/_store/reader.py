"""Reports that may take a while: each on a read-only connection of its own, which holds up no request."""

import asyncio
from collections.abc import Callable
from contextlib import closing
from typing import Concatenate, ParamSpec, TypeVar

from onceway._store.database import Database, Place, Tx

P = ParamSpec("P")
T = TypeVar("T")


async def read(place: Place, report: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs in a worker thread, and sees one snapshot of the store."""
    return await asyncio.to_thread(_read, place, lambda tx: report(tx, *args, **kwargs))


def _read(place: Place, report: Callable[[Tx], T]) -> T:
    with closing(Database(place, read_only=True)) as database, database.transaction(write=False) as tx:
        return report(tx)
