"""A step in flight, and the clients that are waiting for it. One generation serves them all."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from enum import Enum, auto

from onceway._core.clock import Clock, Timer
from onceway._core.errors import Stop
from onceway._core.replies import Piece
from onceway._engine.admission import Answer, Begun, Elsewhere
from onceway._engine.routed import RoutedRequest

GRACE = 10  # seconds that an API's generation runs on without a client, so that a retry can join it
# Text that comes faster than a screen can show it is gathered, since each write costs more than a token does.
FRAME = 1 / 60


class Cut(Enum):
    LEFT = auto()
    TIME_LIMIT = auto()
    SHUTDOWN = auto()


class CutOff(Exception):
    def __init__(self, cut: Cut) -> None:
        self.cut = cut


class RunningStep:
    def __init__(
        self, routed: RoutedRequest, clock: Clock, deserted: Callable[["RunningStep"], None]
    ) -> None:
        """`deserted` is called when a generation has run for `GRACE` without a client."""
        self.routed = routed
        self.idempotency_key = routed.incoming.idempotency_key
        self.step = self.attempt = ""
        self.sent = False  # the attempt in hand is, or is about to be, recorded as sent
        self.spent = False  # some attempt has gone to the provider
        self.joined = False  # it waits for a step that another replica runs
        self.last_attempt = False  # the bridge is shutting down, so no other follows
        self.cut: Cut | None = None
        self.pieces: list[Piece] = []
        self.outcome: Answer | Stop | None = None
        self.subscribers: set[Subscriber] = set()
        self.admitted, self.ended = asyncio.Event(), asyncio.Event()
        self._clock, self._deserted = clock, deserted
        self._grace: Timer | None = None
        self._scope: asyncio.Timeout | None = None
        self._loop = asyncio.get_running_loop()
        self._next_frame = 0.0
        self._waking: asyncio.TimerHandle | None = None

    @property
    def joinable(self) -> bool:
        return bool(self.step) and not self.cut and not self.outcome

    def open(self, begun: Begun | Elsewhere) -> None:
        self.step, self.attempt = begun.attempt.step, begun.attempt.id
        self.idempotency_key, self.joined = begun.idempotency_key, isinstance(begun, Elsewhere)
        self.admitted.set()

    def subscribe(self) -> "Subscriber":
        self._end_grace()
        self.subscribers.add(subscriber := Subscriber(self))
        return subscriber

    def leave(self, subscriber: "Subscriber") -> None:
        self.subscribers.discard(subscriber)
        self.await_client()

    def await_client(self) -> None:
        if self.subscribers or self.outcome:
            return
        if not self.sent:
            self.cut_off(Cut.LEFT)
        elif not self.routed.route.account:  # an account's generation is finished and stored
            self._end_grace()
            self._grace = self._clock.call_later(GRACE, lambda: self._deserted(self))

    def publish(self, text: str, *, reasoning: bool = False) -> None:
        if text:
            self.pieces.append(Piece(text, reasoning))
            self._wake_in_turn()

    def published(self, *, reasoning: bool = False) -> str:
        return "".join([piece.text for piece in self.pieces if piece.reasoning == reasoning])

    def take_back(self) -> None:
        """Forget what was published, unless a client has already been sent some of it."""
        if not any(subscriber.taken for subscriber in self.subscribers):
            self.pieces.clear()

    def end(self, outcome: Answer | Stop) -> None:
        if isinstance(outcome, Answer):
            for reasoning, whole in ((True, outcome.reply.reasoning), (False, outcome.reply.text)):
                if whole.startswith(so_far := self.published(reasoning=reasoning)):
                    self.publish(whole[len(so_far) :], reasoning=reasoning)
        self.outcome = outcome
        self._end_grace()
        self.admitted.set()
        self.ended.set()
        self._wake()

    def cut_off(self, cut: Cut) -> None:
        if not self.cut:
            self.cut = cut
            if self._scope:
                self._scope.reschedule(0)

    def check(self) -> None:
        if self.cut:
            raise CutOff(self.cut)

    @asynccontextmanager
    async def cuttable(self) -> AsyncIterator[None]:
        """Only this block is ended by `cut_off`, so the record of what happened is always written."""
        self.check()
        try:
            async with asyncio.timeout(None) as self._scope:
                yield
        except TimeoutError:
            self.check()
            raise
        finally:
            self._scope = None

    def _wake_in_turn(self) -> None:
        if self._waking:
            return
        if self._loop.time() < self._next_frame:
            self._waking = self._loop.call_at(self._next_frame, self._wake)
        else:
            self._wake()

    def _wake(self) -> None:
        if self._waking:
            self._waking.cancel()
        self._waking, self._next_frame = None, self._loop.time() + FRAME
        for subscriber in self.subscribers:
            subscriber.news.set()

    def _end_grace(self) -> None:
        if self._grace:
            self._grace.cancel()
            self._grace = None


class Subscriber:
    """One client's view of a flight. One that joins late gets the reply from its start."""

    def __init__(self, running: RunningStep) -> None:
        self.running = running
        self.taken = 0
        self.news = asyncio.Event()
        if running.pieces:
            self.news.set()

    async def wait(self) -> None:
        """Until there are new pieces or an outcome, or someone else sets `news`."""
        await self.news.wait()
        self.news.clear()

    def take(self) -> list[Piece]:
        pieces = self.running.pieces[self.taken :]
        self.taken += len(pieces)
        return pieces
