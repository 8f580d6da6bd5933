"""A step's output on its way to the clients that wait for it."""

import asyncio

from onceway._core.limits import FRAME
from onceway._core.replies import Events, Piece, Reply


class Broadcast:
    def __init__(self) -> None:
        self.pieces: list[Piece] = []
        self.listeners: set[asyncio.Event] = set()  # one for each client that streams
        self._loop = asyncio.get_running_loop()
        self._next_frame = 0.0
        self._waking: asyncio.TimerHandle | None = None

    def publish(self, text: str, *, reasoning: bool = False) -> None:
        if text:
            self.pieces.append(Piece(text, reasoning))
            self._wake_in_turn()

    def relay(self, told_by: Events, reasoning: str, text: str) -> None:
        """A provider's events, with what they say for a client of another wire."""
        if reasoning:
            self.pieces.append(Piece(reasoning, True, Events(told_by.wire)))
        self.pieces.append(Piece(text, False, told_by))
        self._wake_in_turn()

    def published(self, *, reasoning: bool = False) -> str:
        return "".join([piece.text for piece in self.pieces if piece.reasoning == reasoning])

    def take_back(self) -> bool:
        """Forget what was published, unless it has gone to a client. Returns whether it has."""
        if not self.listeners:
            self.pieces.clear()
        return bool(self.pieces)

    def complete(self, reply: Reply) -> None:
        """Publish what has been held back."""
        for reasoning, whole in ((True, reply.reasoning), (False, reply.text)):
            if whole.startswith(so_far := self.published(reasoning=reasoning)):
                self.publish(whole[len(so_far) :], reasoning=reasoning)

    def wake(self) -> None:
        if self._waking:
            self._waking.cancel()
        self._waking, self._next_frame = None, self._loop.time() + FRAME
        for news in self.listeners:
            news.set()

    def _wake_in_turn(self) -> None:
        if self._waking:
            return
        if self._loop.time() < self._next_frame:
            self._waking = self._loop.call_at(self._next_frame, self.wake)
        else:
            self.wake()
