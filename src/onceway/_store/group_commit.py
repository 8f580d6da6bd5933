"""SQLite's one writer: a thread that commits whatever is waiting as a group."""

import asyncio
import queue
import threading

from onceway._store.database import Database, Tx
from onceway._store.work import Result, Work


class GroupCommit:
    def __init__(self, database: Database) -> None:
        self._database, self._loop = database, asyncio.get_running_loop()
        self._queue: queue.SimpleQueue[Work | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="store", daemon=True)
        self._thread.start()

    def submit(self, work: Work) -> None:
        self._queue.put(work)

    async def close(self) -> None:
        self._queue.put(None)
        await asyncio.to_thread(self._thread.join)

    def _work(self) -> None:
        while self._next_group():
            pass
        self._database.close()

    def _next_group(self) -> bool:
        """A function of its own, so that no request is held in memory while the thread waits."""
        waiting = [self._queue.get()]
        waiting += [self._queue.get() for _ in range(self._queue.qsize())]
        if group := [work for work in waiting if work]:
            self._loop.call_soon_threadsafe(_announce, group, self._commit(group))
        return None not in waiting

    def _commit(self, group: list[Work]) -> list[Result]:
        try:
            with self._database.transaction(flush=any(work.flush for work in group)) as tx:
                if len(group) == 1:  # the transaction is all the undoing that it needs
                    return [Result(group[0].operation(tx))]
                return [_try(tx, work) for work in group]
        except Exception as error:
            return [Result(error=error)] * len(group)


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
