"""Large bodies take turns, since a request needs several times its size in memory until it is answered."""

import asyncio
from collections import deque

from aiohttp import web

from onceway._core import limits

# Only what a body has beyond `limits.LARGE_BYTES` counts, so that many fairly large ones run at once.
_ROOM = 2 * (limits.REQUEST_BYTES - limits.LARGE_BYTES)


class Turns:
    """First come, first served. A body that waits stays unread, in its client and the sockets."""

    def __init__(self) -> None:
        self._free = _ROOM
        self._waiting: deque[tuple[Turn, int, asyncio.Future[None]]] = deque()

    async def take(self, turn: "Turn", size: int) -> None:
        self._waiting.append((turn, size, granted := asyncio.get_running_loop().create_future()))
        self.give_back(0)
        await granted

    def give_back(self, size: int) -> None:
        self._free += size
        while self._waiting:
            turn, wanted, granted = self._waiting[0]
            if not granted.cancelled():
                if wanted > self._free:
                    return
                self._free, turn.held = self._free - wanted, wanted
                granted.set_result(None)
            self._waiting.popleft()


class Turn:
    """One request's."""

    def __init__(self, turns: Turns) -> None:
        self._turns, self.held = turns, 0

    async def wait(self, body_bytes: int) -> None:
        await self._turns.take(self, body_bytes - limits.LARGE_BYTES)

    def keep_only(self, body_bytes: int) -> None:
        kept = min(self.held, max(body_bytes - limits.LARGE_BYTES, 0))
        spare, self.held = self.held - kept, kept
        self._turns.give_back(spare)


TURN = web.RequestKey("turn", Turn)
