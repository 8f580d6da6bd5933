"""Reports that may take a while: each on a read-only connection of its own, which holds up no request."""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from onceway._store.database import StoreError, Tx, is_fault

P = ParamSpec("P")
T = TypeVar("T")


async def read(path: Path, report: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Runs in a worker thread, and sees one snapshot of the store."""
    return await asyncio.to_thread(_read, path, lambda tx: report(tx, *args, **kwargs))


def _read(path: Path, report: Callable[[Tx], T]) -> T:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("BEGIN")
            return report(Tx(connection))
    except sqlite3.Error as error:
        if is_fault(error):
            raise StoreError(path, error) from error
        raise
