"""SQLite's one writer: a thread that commits whatever is waiting as a group."""

import asyncio
import queue
import threading
from collections.abc import Callable

from onceway._store.database import Database, StoreError, Tx
from onceway._store.work import Result, Work

_LINGER_SECONDS = 0.005


class GroupCommit:
    def __init__(self, database: Database) -> None:
        self._database, self._loop = database, asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[list[Work] | None] = queue.SimpleQueue()
        self._held: list[Work] = []
        self._timer: asyncio.TimerHandle | None = None
        self._thread = threading.Thread(target=self._work, name="store", daemon=True)
        self._thread.start()

    def submit(self, work: Work) -> None:
        self._held.append(work)
        if not work.lingers:
            self._hand_over()
        elif not self._timer:
            self._timer = self._loop.call_later(_LINGER_SECONDS, self._hand_over)

    async def close(self) -> None:
        self._hand_over()
        self._queue.put(None)
        await asyncio.to_thread(self._thread.join)

    def _hand_over(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._queue.put(self._held)
        self._held, self._timer = [], None

    def _work(self) -> None:
        while self._next_group():
            pass
        self._database.close()

    def _next_group(self) -> bool:
        """A function of its own, so that no request is held in memory while the thread waits."""
        waiting = [self._queue.get()]
        waiting += [self._queue.get() for _ in range(self._queue.qsize())]
        if group := [work for handed in waiting for work in handed or ()]:
            self._loop.call_soon_threadsafe(_announce, group, self._commit(group))
        return None not in waiting

    def _commit(self, group: list[Work]) -> list[Result]:
        """A savepoint copies each page that changes. So operations that may run again first go without."""
        if len(group) == 1 or all(work.keys is not None for work in group):
            try:
                return self._run(group, _unguarded)
            except Exception as error:
                if len(group) == 1 or isinstance(error, StoreError):
                    return [Result(error=error)] * len(group)
        try:
            return self._run(group, _try)
        except Exception as error:
            return [Result(error=error)] * len(group)

    def _run(self, group: list[Work], run: Callable[[Tx, Work], Result]) -> list[Result]:
        with self._database.transaction(flush=any(work.flush for work in group)) as tx:
            return [run(tx, work) for work in group]


def _unguarded(tx: Tx, work: Work) -> Result:
    return Result(work.operation(tx))


def _try(tx: Tx, work: Work) -> Result:
    try:
        with tx.savepoint():
            return Result(work.operation(tx))
    except Exception as error:
        if tx.connection.fault(error):
            raise
        return Result(error=error)


def _announce(group: list[Work], results: list[Result]) -> None:
    for work, result in zip(group, results, strict=True):
        work.announce(result)
