"""The real clock."""

import asyncio
import time
from collections.abc import Callable

from onceway._core.clock import Timer

_EARLY = 0.002  # seconds: uvloop rounds both the time and a delay to the millisecond


class SystemClock:
    def now(self) -> float:
        return time.time()

    def call_later(self, seconds: float, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(seconds, callback)

    async def sleep(self, seconds: float) -> None:
        """For no less, since a provider or an account's pace may have asked for that long."""
        await asyncio.sleep(seconds + _EARLY)
