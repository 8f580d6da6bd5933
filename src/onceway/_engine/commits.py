"""Once an attempt is sent, what came of it has been paid for. So its record outlasts a short outage."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from onceway._engine.logs import log
from onceway._engine.running import Cut, RunningStep
from onceway._store import attempts
from onceway._store.attempts import Attempt
from onceway._store.database import StoreError, Tx

T = TypeVar("T")

PATIENCE: float = 30  # seconds
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5


async def insist(
    running: RunningStep,
    write: Callable[[Callable[[Tx], T]], Awaitable[T]],
    operation: Callable[[Tx], T],
    moved: Callable[[T], Attempt] | None = None,
) -> T:
    """Write `operation`, and try again while the store fails.

    A commit that failed may have lost only its acknowledgement. `moved` gives the attempt as the operation
    left it, and if the store has it so, the operation is not run again.
    """
    results: list[T] = []

    def once(tx: Tx) -> T:
        for result in results:
            if moved and _is_stored(tx, moved(result)):
                return result
        results.append(operation(tx))
        return results[-1]

    now, pause = asyncio.get_running_loop().time, _FIRST_PAUSE
    deadline: float | None = None
    while True:
        try:
            return await write(once)
        except StoreError as error:
            deadline = deadline or now() + PATIENCE
            if not (running.spent or running.refusal) or running.cut is Cut.SHUTDOWN or now() >= deadline:
                raise
            if pause == _FIRST_PAUSE:
                log.warning("%s The record of attempt %s waits for it.", error.finding, running.attempt)
        await asyncio.sleep(pause)
        pause = min(2 * pause, _LONGEST_PAUSE)


def _is_stored(tx: Tx, attempt: Attempt) -> bool:
    found = attempts.get(tx, attempt.id)
    return (found.state, found.ended_at, found.reason) == (attempt.state, attempt.ended_at, attempt.reason)
