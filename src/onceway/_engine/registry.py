"""The steps that this bridge is running or delivering, and which of them a request joins."""

import asyncio
from collections.abc import Callable, Iterator

from msgspec import Struct, field

from onceway._engine import earlier, repeats
from onceway._engine.admission import Answer
from onceway._engine.backend import Services
from onceway._engine.repeats import Earlier, Share
from onceway._engine.routed import RoutedRequest
from onceway._engine.running import RunningStep


class _Identical(Struct):
    steps: list[RunningStep] = field(default_factory=list)
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # so that one waiter wakes at a time, not all


class Registry:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._by_key: dict[str, _Identical] = {}

    def __iter__(self) -> Iterator[RunningStep]:
        return iter([running for same in self._by_key.values() for running in same.steps])

    def add(self, running: RunningStep) -> None:
        if not (same := self._by_key.get(running.routed.key)):
            same = self._by_key[running.routed.key] = _Identical()
        same.steps.append(running)

    def let_go(self, running: RunningStep) -> None:
        """A step with a reply stays until it is delivered, so that no new sample is given that reply."""
        delivering = isinstance(running.outcome, Answer) and running.subscribers
        same = self._by_key.get(running.routed.key)
        if running.outcome and not delivering and same and running in same.steps:
            same.steps.remove(running)
            if not same.steps:
                del self._by_key[running.routed.key]

    def attended(self, key: str) -> set[str]:
        return {running.step for running in self._identical(key)}

    async def join_or(
        self, routed: RoutedRequest, start: Callable[[RoutedRequest], RunningStep]
    ) -> RunningStep:
        if not (same := self._by_key.get(routed.key)):
            return start(routed)
        async with same.turn:
            while True:
                if unsettled := next(filter(_is_unsettled, self._identical(routed.key)), None):
                    await (unsettled.ended if unsettled.admitted.is_set() else unsettled.admitted).wait()
                    continue
                running = self._to_join(routed)
                if running and await self._has_stored_claim(routed, running):
                    running = None
                if running and not (running.outcome or running.closing):
                    return running
                if not (running or any(map(_is_unsettled, self._identical(routed.key)))):
                    return start(routed)

    def _identical(self, key: str) -> list[RunningStep]:
        return same.steps if (same := self._by_key.get(key)) else []

    def _to_join(self, routed: RoutedRequest) -> RunningStep | None:
        """The one under the same idempotency key, or else one whose client has left, or else the latest."""
        key = routed.incoming.idempotency_key
        fitting = [
            running
            for running in reversed(self._identical(routed.key))
            if not running.outcome and repeats.may_share(running.idempotency_key, key)
        ]
        if not fitting:
            return None
        running = max(fitting, key=lambda each: (bool(key and each.idempotency_key), not each.subscribers))
        found = Earlier(
            idempotency_key=running.idempotency_key,
            streamed=running.routed.request.stream,
            has_client=bool(running.subscribers),
        )
        share = repeats.decide(found, earlier.repeat_of(routed), self._services.clock.now())
        return running if share is Share.SAME_STEP else None

    async def _has_stored_claim(self, routed: RoutedRequest, running: RunningStep) -> bool:
        """Whether a program's retry is owed a sample of its own, and so must not join another's."""
        if (
            not running.subscribers
            or routed.incoming.idempotency_key
            or not earlier.repeat_of(routed).may_sample
        ):
            return False
        services, attended = self._services, self.attended(routed.key)
        return bool(
            await services.store.about(routed.key).note(
                earlier.unclaimed, routed, attended, services.owner, services.clock.now()
            )
        )


def _is_unsettled(running: RunningStep) -> bool:
    return not running.outcome and (running.closing or not running.admitted.is_set())
