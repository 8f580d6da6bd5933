"""Work on a large body holds the event loop, stage by stage. Other requests get a break in between."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from onceway._core import limits

P = ParamSpec("P")
T = TypeVar("T")

_LONGEST = 0.1  # seconds: enough for a small request to pass from end to end


class Breaks:
    def __init__(self) -> None:
        self._one_stage = asyncio.Lock()

    async def before_stage(self, body: bytes) -> None:
        """The stage is whatever the caller does before it next waits."""
        if len(body) > limits.LARGE_BYTES:
            async with self._one_stage:
                await _rest(body)

    async def stage(self, body: bytes, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that is safe in a thread if the body is large."""
        if len(body) <= limits.LARGE_BYTES:
            return work(*args, **kwargs)
        async with self._one_stage:
            await _rest(body)
            return await asyncio.to_thread(work, *args, **kwargs)


async def _rest(body: bytes) -> None:
    await asyncio.sleep(_LONGEST * len(body) / limits.REQUEST_BYTES)
