"""The latest requests that were refused before they became a step, and so are not in the journal.

They stay in memory, since a caller without a token must not be able to make the bridge write.
"""

from msgspec import Struct

from onceway._core.agents import Agent
from onceway._core.clock import DAY, Clock
from onceway._core.errors import Stop

_KEPT = 10


class Refusal(Struct, frozen=True):
    code: str
    message: str  # with its remedy
    agent: str | None
    times: int
    at: float  # the latest of them


class TurnedAway:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._latest: dict[tuple[str, str | None], Refusal] = {}

    def note(self, stop: Stop, agent: Agent | None) -> None:
        key = message, name = str(stop), agent.name if agent else None
        times = before.times + 1 if (before := self._latest.pop(key, None)) else 1
        self._latest[key] = Refusal(stop.code, message, name, times, self._clock.now())
        if len(self._latest) > _KEPT:
            del self._latest[next(iter(self._latest))]

    def lately(self) -> list[Refusal]:
        """Those of the last day, newest first."""
        return [each for each in reversed(self._latest.values()) if each.at > self._clock.now() - DAY]
