"""Wait for running attempts to settle, where only their reservations keep a request from its cap."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from onceway._core.clock import Clock
from onceway._engine.logs import log
from onceway._pricing.caps import Crowded

T = TypeVar("T")

_LOOK_AGAIN = 1  # seconds: another replica's attempts end unannounced, and a cap may be raised


class Room:
    def __init__(self) -> None:
        self._ends = 0
        self._waiting: dict[asyncio.Event, None] = {}  # in the order of their next try

    def freed(self) -> None:
        """An attempt that was sent has ended."""
        self._ends += 1
        for woken in self._waiting:
            woken.set()

    async def within(
        self, attempt: str, seconds: float, clock: Clock, reserve: Callable[[], Awaitable[T]]
    ) -> T:
        """Try `reserve` until it is not crowded out, for so long at most."""
        deadline, logged = clock.now() + seconds, False
        while True:
            ends = self._ends
            try:
                return await reserve()
            except Crowded:
                deadline = min(deadline, clock.now() + seconds)  # the clock may have been set back
                if clock.now() >= deadline:
                    raise
            if not logged:
                logged = True
                log.info("%s waits for room under a cap, for up to %g s", attempt, seconds)
            if ends == self._ends:
                await self._next_end(min(deadline - clock.now(), _LOOK_AGAIN), clock)

    async def _next_end(self, seconds: float, clock: Clock) -> None:
        woken = asyncio.Event()
        self._waiting[woken] = None
        timer = clock.call_later(seconds, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()
            del self._waiting[woken]
