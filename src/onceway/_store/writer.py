"""Writes to the store, off the event loop."""

import asyncio
from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from onceway._store.database import Database, Keys, Server, Tx
from onceway._store.group_commit import GroupCommit
from onceway._store.side_by_side import SideBySide
from onceway._store.work import Work

P = ParamSpec("P")
T = TypeVar("T")


class Writes:
    """Operations that may touch the same things run in the order of their calls, and one at a time."""

    def __init__(self, submit: Callable[[Work], None], keys: Keys) -> None:
        self._submit, self._keys = submit, keys

    def run(
        self, operation: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """The result comes once the operation is on disk. One that raises changes nothing.

        It runs even if nobody waits for it any more.
        """
        return self._enqueue(lambda tx: operation(tx, *args, **kwargs), flush=True)

    def note(
        self, operation: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """As `run`, for a write that a power cut or the server's crash may undo, until the next `run`."""
        return self._enqueue(lambda tx: operation(tx, *args, **kwargs), flush=False)

    def in_passing(
        self, operation: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """As `note`, for a write that nobody waits for."""
        return self._enqueue(lambda tx: operation(tx, *args, **kwargs), flush=False, lingers=True)

    def _enqueue(
        self, operation: Callable[[Tx], T], *, flush: bool, lingers: bool = False
    ) -> asyncio.Future[T]:
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._submit(Work(operation, future, flush, self._keys, lingers))
        return future


class Writer(Writes):
    """Its own operations may touch anything, so each has the store to itself."""

    def __init__(self, database: Database) -> None:
        self.place, self.name = database.place, database.name
        self._workers = SideBySide(database) if isinstance(self.place, Server) else GroupCommit(database)
        super().__init__(self._workers.submit, None)

    def about(self, *keys: str | None) -> Writes:
        """For operations that lock these first, and later whatever else they share with others.

        One may be rolled back and run again, so it must change nothing but the store.
        """
        return Writes(self._submit, tuple(filter(None, keys)))

    async def close(self) -> None:
        """Finish what is waiting, then close the database."""
        await self._workers.close()
