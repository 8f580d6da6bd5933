"""A clock that moves only when a test says so."""

import asyncio
from dataclasses import dataclass
from datetime import UTC, datetime

# A Sunday, so off-peak in every tariff.
START = datetime(2026, 11, 8, 4, tzinfo=UTC).timestamp()


@dataclass(eq=False)
class FakeTimer:
    clock: "FakeClock"
    due: float
    callback: object

    def cancel(self):
        if self in self.clock.timers:
            self.clock.timers.remove(self)


class FakeClock:
    """With `hurry`, a sleep takes no real time and moves the clock on by itself."""

    def __init__(self, now=START, *, hurry=False):
        self.time = now
        self.hurry = hurry
        self.timers = []

    def now(self):
        return self.time

    def call_later(self, seconds, callback):
        self.timers.append(timer := FakeTimer(self, self.time + seconds, callback))
        return timer

    async def sleep(self, seconds):
        if self.hurry or seconds <= 0:
            self.advance(max(seconds, 0))
            return await asyncio.sleep(0)
        woken = asyncio.Event()
        timer = self.call_later(seconds, woken.set)
        try:
            return await woken.wait()
        finally:
            timer.cancel()

    def advance(self, seconds):
        end = self.time + seconds
        while due := [timer for timer in self.timers if timer.due <= end]:
            timer = min(due, key=lambda timer: timer.due)
            timer.cancel()
            self.time = max(self.time, timer.due)
            timer.callback()
        self.time = end

    def jump(self, seconds):
        """The clock is set, either way. No time passes, so every timer has as long to go as before."""
        self.time += seconds
        for timer in self.timers:
            timer.due += seconds

    def waiting_for(self, seconds):
        """Whether some timer is due in exactly this long."""
        return any(abs(timer.due - self.time - seconds) < 1e-3 for timer in self.timers)


async def until(condition, patience=10):
    """Wait for something that real I/O is about to bring about."""
    async with asyncio.timeout(patience):
        while not condition():
            await asyncio.sleep(0.002)
