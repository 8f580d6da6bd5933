"""A fast stream is read once a frame, since its client gets text no more often. Its end is read at once."""

import asyncio
import time

import aiohttp

from onceway._core import limits

_PAUSE = limits.FRAME + 0.002  # a timer may be early, and the text would then wait for the frame again
_BURST = 2 * limits.MIB  # bytes a second. No model writes so fast, so it is a backlog, best read as it comes


class Gathering:
    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content, self._read_at = content, time.perf_counter()
        self._pause: asyncio.Future[None] | None = None
        content.on_eof(self._go_on)

    async def after_reading(self, size: int) -> None:
        """Pause, unless the stream is a burst, or so slow that there is nothing to gather."""
        before, self._read_at = self._read_at, time.perf_counter()
        if size / _BURST < self._read_at - before < 1.25 * _PAUSE and not self._content.is_eof():
            loop = asyncio.get_running_loop()
            self._pause, timer = loop.create_future(), loop.call_later(_PAUSE, self._go_on)
            try:
                await self._pause
            finally:
                timer.cancel()

    def _go_on(self) -> None:
        if self._pause and not self._pause.done():
            self._pause.set_result(None)
