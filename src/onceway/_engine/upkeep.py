"""Watches the clock against the event loop's timers, and deletes what is past its time once the two agree."""

import asyncio
from collections.abc import Callable

from onceway._core.clock import HOUR, Timer
from onceway._engine.backend import Services
from onceway._engine.logs import log, log_fault
from onceway._store import bodies, times
from onceway._store.database import Server, StoreError

TICK = HOUR / 5
_EXPIRY_BATCH = 500


class Upkeep:
    def __init__(self, services: Services, on_jump: Callable[[], object]) -> None:
        self._store, self._clock, self._on_jump = services.store, services.clock, on_jump
        self._seen_at = self._ticked_at = self._clock.now()
        self._jumped_from: float | None = None  # until the store has been adjusted
        self._steady = self._unmarked = 0.0  # seconds: since the last jump, and not yet in the store
        self._trusted: float | None = None
        self._ticked = asyncio.Event()
        self._timer: Timer | None = None

    async def start(self) -> None:
        await self._store.note(times.adjust, self._clock.now(), None)
        self._timer = self._clock.call_later(TICK, self._tick)

    def look(self) -> None:
        """Before a step is admitted. What follows from a jump is queued at once, and so comes first."""
        before, now = self._seen_at, self._clock.now()
        self._seen_at = now
        if not -times.SLACK <= now - before <= TICK + times.SLACK:
            self._jumped_from = self._jumped_from or before
            self._steady, self._trusted = 0, None
            self._on_jump()
        if since := self._jumped_from:
            self._jumped_from = None
            self._store.note(times.adjust, now, since).add_done_callback(
                lambda write: self._adjusted(write, since)
            )

    async def run(self) -> None:
        while await self._ticked.wait():
            self._ticked.clear()
            try:
                await self._expire()
            except StoreError as error:
                log.error("%s", error)
            except Exception as error:
                log_fault("removing old replies", error)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _adjusted(self, write: asyncio.Future[None], since: float) -> None:
        if write.exception():
            self._jumped_from = since

    def _tick(self) -> None:
        self.look()
        if abs(self._seen_at - self._ticked_at - TICK) <= times.SLACK:
            self._steady, self._unmarked = self._steady + TICK, self._unmarked + TICK
        else:
            self._steady = 0
        if self._steady >= HOUR and self._steady % HOUR == 0:
            self._trusted = self._seen_at
        self._ticked_at, self._timer = self._seen_at, self._clock.call_later(TICK, self._tick)
        self._ticked.set()

    async def _expire(self) -> None:
        """In batches, so that requests get their turn at the store in between."""
        if self._jumped_from:  # a mark would hide the jump from the next start
            return
        ran = 0 if isinstance(self._store.place, Server) else self._unmarked  # replicas' hours overlap
        trusted, self._trusted, self._unmarked = self._trusted, None, 0
        borne_out = await self._store.note(times.mark, self._clock.now(), ran)
        if now := trusted or borne_out:
            while await self._store.run(bodies.expire, now, _EXPIRY_BATCH) == _EXPIRY_BATCH:
                await asyncio.sleep(0.1)
