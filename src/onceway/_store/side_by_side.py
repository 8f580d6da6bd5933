"""PostgreSQL's writers: each operation is a transaction, and those that share nothing run side by side."""

import asyncio
import queue
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from onceway._store.connection import Conflict
from onceway._store.database import Database, StoreError
from onceway._store.work import Result, Work

CONNECTIONS = 8  # at most, opened as they are needed
_LONG_WAIT = 1  # seconds
_EVERYTHING = ""


class SideBySide:
    def __init__(self, database: Database) -> None:
        self._first, self._loop = database, asyncio.get_running_loop()
        self._threads = ThreadPoolExecutor(CONNECTIONS, "store")
        self._idle: queue.LifoQueue[Database] = queue.LifoQueue()
        self._idle.put(database)
        self._open: set[asyncio.Task[None]] = set()
        self._latest: dict[str, asyncio.Task[None]] = {}  # by key
        self._refused_at = self._failed_at = 0.0
        self._failure: StoreError | None = None

    def submit(self, work: Work) -> None:
        keys = (_EVERYTHING,) if work.keys is None else work.keys
        earlier = {self._latest[key] for key in (*keys, _EVERYTHING) if key in self._latest}
        task = self._loop.create_task(self._run(work, set(self._open) if work.keys is None else earlier))
        self._open.add(task)
        self._latest.update(dict.fromkeys(keys, task))
        task.add_done_callback(partial(self._forget, keys))

    async def close(self) -> None:
        while self._open:
            await asyncio.wait(self._open)
        self._threads.shutdown(wait=False)
        while not self._idle.empty():
            self._idle.get().close()

    def _forget(self, keys: tuple[str, ...], task: asyncio.Task[None]) -> None:
        self._open.discard(task)
        for key in keys:
            if self._latest.get(key) is task:
                del self._latest[key]

    async def _run(self, work: Work, earlier: set[asyncio.Task[None]]) -> None:
        since = time.monotonic()
        if earlier:
            await asyncio.wait(earlier)
        work.announce(await self._loop.run_in_executor(self._threads, self._result, work, since))

    def _result(self, work: Work, since: float) -> Result:
        """One that has waited through another's failure shares it, or a server that hangs would hold each."""
        database = self._connection()
        try:
            if self._failed_at - since > _LONG_WAIT:
                return Result(error=self._failure)
            return Result(_commit(database, work))
        except Exception as error:
            if isinstance(error, StoreError):
                self._failure, self._failed_at = error, time.monotonic()
            return Result(error=error)
        finally:
            self._idle.put(database)

    def _connection(self) -> Database:
        """A server that has no more connections to give is served with those that there are."""
        with suppress(queue.Empty):
            return self._idle.get_nowait()
        if time.monotonic() - self._refused_at > _LONG_WAIT:
            with suppress(StoreError):
                return self._first.another()
            self._refused_at = time.monotonic()
        return self._idle.get()


def _commit(database: Database, work: Work) -> object:
    """After a second conflict it has the store to itself, and so can meet no third."""
    for _ in range(2):
        with suppress(Conflict), database.transaction(flush=work.flush, keys=work.keys) as tx:
            return work.operation(tx)
    with database.transaction(flush=work.flush) as tx:
        return work.operation(tx)
