"""The store's one writer: a thread, off the event loop, that commits whatever is waiting as a group."""

import asyncio
import queue
import threading
from collections.abc import Callable
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypeVar

from onceway._store.database import Database, Tx

P = ParamSpec("P")
T = TypeVar("T")


class _Work(NamedTuple):
    operation: Callable[[Tx], Any]
    future: asyncio.Future[Any]
    flush: bool


class _Result(NamedTuple):
    value: Any = None
    error: Exception | None = None


class Writer:
    def __init__(self, database: Database) -> None:
        self._database, self.place, self.name = database, database.place, database.name
        self._loop = asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[_Work | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="store", daemon=True)
        self._thread.start()

    def run(
        self, operation: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """The result comes once the operation is on disk. One that raises changes nothing.

        Operations run in the order of these calls, and run even if nobody waits for them any more.
        """
        return self._enqueue(lambda tx: operation(tx, *args, **kwargs), flush=True)

    def note(
        self, operation: Callable[Concatenate[Tx, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> asyncio.Future[T]:
        """As `run`, for a write that outlives a kill but that a power cut may undo, until the next `run`."""
        return self._enqueue(lambda tx: operation(tx, *args, **kwargs), flush=False)

    async def close(self) -> None:
        """Finish what is waiting, then close the database."""
        self._queue.put(None)
        await asyncio.to_thread(self._thread.join)

    def _enqueue(self, operation: Callable[[Tx], T], *, flush: bool) -> asyncio.Future[T]:
        future: asyncio.Future[T] = self._loop.create_future()
        self._queue.put(_Work(operation, future, flush))
        return future

    def _work(self) -> None:
        closing = False
        while not closing:
            waiting = [self._queue.get()]
            waiting += [self._queue.get() for _ in range(self._queue.qsize())]
            closing = None in waiting
            if group := [work for work in waiting if work]:
                self._loop.call_soon_threadsafe(_announce, group, self._commit(group))
        self._database.close()

    def _commit(self, group: list[_Work]) -> list[_Result]:
        try:
            with self._database.transaction(flush=any(work.flush for work in group)) as tx:
                if len(group) == 1:  # the transaction is all the undoing that it needs
                    return [_Result(group[0].operation(tx))]
                return [_try(tx, work) for work in group]
        except Exception as error:
            return [_Result(error=error)] * len(group)


def _try(tx: Tx, work: _Work) -> _Result:
    try:
        with tx.savepoint():
            return _Result(work.operation(tx))
    except Exception as error:
        if tx.connection.fault(error):
            raise
        return _Result(error=error)


def _announce(group: list[_Work], results: list[_Result]) -> None:
    for work, result in zip(group, results, strict=True):
        if work.future.cancelled():
            continue
        if result.error:
            work.future.set_exception(result.error)
        else:
            work.future.set_result(result.value)
