"""Work on a large body holds the event loop, stage by stage. Other requests get a break in between."""

import asyncio
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from onceway._core import limits

P = ParamSpec("P")
T = TypeVar("T")

_SHARE = 0.5  # of a stage's time, so that on a slow or busy machine the break is longer too


class Breaks:
    def __init__(self) -> None:
        self._one_stage = asyncio.Lock()

    async def before_stage(self, body: bytes) -> None:
        """The stage is whatever the caller does before it next waits."""
        if len(body) > limits.LARGE_BYTES:
            await self._one_stage.acquire()
            loop = asyncio.get_running_loop()
            loop.call_soon(self._take_a_break, loop.time())

    async def stage(self, body: bytes, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """For work that is safe in a thread if the body is large."""
        if len(body) <= limits.LARGE_BYTES:
            return work(*args, **kwargs)
        await self._one_stage.acquire()
        began = asyncio.get_running_loop().time()
        try:
            return await asyncio.to_thread(work, *args, **kwargs)
        finally:
            self._take_a_break(began)

    def _take_a_break(self, began: float) -> None:
        loop = asyncio.get_running_loop()
        loop.call_later(_SHARE * (loop.time() - began), self._one_stage.release)
