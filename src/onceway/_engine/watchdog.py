"""Cuts off a generation that takes too long, or whose stream falls silent."""

from onceway._core.clock import Clock
from onceway._engine.running import Cut, RunningStep


class Watchdog:
    """One timer serves both limits. It is set anew when it goes off, not for each chunk."""

    def __init__(self, running: RunningStep, clock: Clock, timeout: float, silence: float | None) -> None:
        self._running, self._clock, self._silence = running, clock, silence
        self._left = timeout  # seconds of it, as of when the timer goes off
        self._heard_at = clock.now()
        self._set(silence)

    def heard(self) -> None:
        if self._silence:
            self._heard_at = self._clock.now()

    def cancel(self) -> None:
        self._timer.cancel()

    def _set(self, seconds: float | None) -> None:
        seconds = min(seconds or self._left, self._left)
        self._left -= seconds
        self._timer = self._clock.call_later(seconds, self._look)

    def _look(self) -> None:
        quiet = max(self._clock.now() - self._heard_at, 0)
        if self._left <= 0 or not self._silence:
            self._running.cut_off(Cut.TIME_LIMIT)
        elif quiet >= self._silence:
            self._running.cut_off(Cut.SILENCE)
        else:
            self._set(self._silence - quiet)
