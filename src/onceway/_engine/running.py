"""A step that is running, and the clients that are waiting for it. One generation serves them all."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from enum import Enum, auto

from onceway._core.clock import Clock, Timer
from onceway._core.errors import Stop
from onceway._core.replies import Piece
from onceway._engine.admission import Answer
from onceway._engine.broadcast import Broadcast
from onceway._engine.routed import RoutedRequest
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

GRACE = 10  # seconds that a generation runs on without a client, so that a retry can join it


class Cut(Enum):
    LEFT = auto()
    TIME_LIMIT = auto()
    SILENCE = auto()
    SHUTDOWN = auto()
    CANCELLED = auto()

    @property
    def ends_the_step(self) -> bool:
        return self not in (Cut.TIME_LIMIT, Cut.SILENCE)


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
        self.step = self.attempt = self.target = ""
        self.attempts: dict[str, int | None] = {}  # so far, each with the HTTP status of its failure
        self.sent = False  # the attempt in hand is, or is about to be, recorded as sent
        self.spent = False  # some attempt has gone to the provider
        # Writes a refusal that the store has yet to take. No recovery could work that out.
        self.refusal: Callable[[Tx], object] | None = None
        self.joined = False  # it waits for a step that another replica runs
        self.last_attempt = False  # the bridge is shutting down, so no other follows
        self.delivered = False
        self.cut: Cut | None = None  # of the attempt in hand
        self.broadcast = Broadcast()
        self.outcome: Answer | Stop | None = None
        self.subscribers: set[Subscriber] = set()
        self.admitted, self.ended = asyncio.Event(), asyncio.Event()
        self._clock, self._deserted = clock, deserted
        self._grace: Timer | None = None
        self._scope: asyncio.Timeout | None = None

    @property
    def closing(self) -> bool:
        return self.cut is not None and self.cut.ends_the_step

    @property
    def closable(self) -> bool:
        return self.routed.targets.get(self.target, self.routed.first).provider.backend.traits.closable

    def turn_to(self, attempt: Attempt) -> None:
        self.sent = False
        self.forget_cut()
        self.stand_for(attempt)

    def stand_for(self, attempt: Attempt) -> None:
        """Once the journal has it."""
        self.step, self.attempt, self.target = attempt.step, attempt.id, attempt.target
        self.attempts[attempt.id] = None
        self.admitted.set()

    def forget_cut(self) -> None:
        """One that ends the step stands."""
        if not self.closing:
            self.cut = None

    def subscribe(self, *, streams: bool) -> "Subscriber":
        self._end_grace()
        self.subscribers.add(subscriber := Subscriber(self))
        if streams:
            self.broadcast.listeners.add(subscriber.news)
        return subscriber

    def leave(self, subscriber: "Subscriber") -> None:
        self.subscribers.discard(subscriber)
        self.broadcast.listeners.discard(subscriber.news)
        self.await_client()

    def await_client(self) -> None:
        if self.subscribers or self.outcome:
            return
        if not self.sent:
            self.cut_off(Cut.LEFT)
        elif self.closable:
            self._end_grace()
            self._grace = self._clock.call_later(GRACE, lambda: self._deserted(self))

    def end(self, outcome: Answer | Stop) -> None:
        if isinstance(outcome, Answer):
            self.step, self.target = outcome.step, outcome.target
            self.broadcast.complete(outcome.reply)
        self.outcome = outcome
        self._end_grace()
        self.admitted.set()
        self.ended.set()
        self.broadcast.wake()

    def cut_off(self, cut: Cut) -> None:
        if self._scope and not self.cut:
            self._scope.reschedule(0)
        if not self.closing:
            self.cut = cut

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

    def _end_grace(self) -> None:
        if self._grace:
            self._grace.cancel()
            self._grace = None


class Subscriber:
    """One client's view of a running step. One that joins late gets the reply from its start."""

    def __init__(self, running: RunningStep) -> None:
        self.running = running
        self.news = asyncio.Event()
        self._taken = 0
        if running.broadcast.pieces:
            self.news.set()

    async def wait(self) -> None:
        """Until there are new pieces or an outcome, or someone else sets `news`."""
        await self.news.wait()
        self.news.clear()

    def take(self) -> list[Piece]:
        pieces = self.running.broadcast.pieces[self._taken :]
        self._taken += len(pieces)
        return pieces
