"""A client that has stopped reading is let go, since its request and its reply stay in memory meanwhile."""

from aiohttp import web

from onceway._core.clock import Clock

_BETWEEN_LOOKS = 10  # seconds


class StallWatch:
    """From the time limit on, it drops a client that has taken no byte between two looks."""

    def __init__(self, request: web.Request, clock: Clock, time_limit: float) -> None:
        self._request, self._clock = request, clock
        self._pause = min(_BETWEEN_LOOKS, time_limit / 4)
        self._taken: int | None = None  # as of the last look
        self._timer = clock.call_later(time_limit - self._pause, self._look)

    def close(self) -> None:
        self._timer.cancel()

    def _look(self) -> None:
        if not (transport := self._request.transport):
            return
        waiting = transport.get_write_buffer_size()
        before, self._taken = self._taken, self._request.writer.output_size - waiting
        if waiting and before == self._taken:
            transport.abort()
        else:
            self._timer = self._clock.call_later(self._pause, self._look)
