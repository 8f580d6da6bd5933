"""Sharing a store with other bridges: waiting for a step that one of them runs, and outliving one."""

import asyncio
from collections import Counter
from collections.abc import Callable, Set

from onceway._core.errors import Stop
from onceway._core.states import State
from onceway._engine import admission, recovery, stops
from onceway._engine.admission import Answer, Begun, Elsewhere
from onceway._engine.backend import Services
from onceway._engine.logs import log, log_attempt, log_fault
from onceway._engine.routed import RoutedRequest
from onceway._engine.running import GRACE, CutOff, RunningStep
from onceway._store import attempts, steps
from onceway._store.attempts import Attempt
from onceway._store.database import StoreError, Tx

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5  # seconds between looks at a step that runs elsewhere
SWEEP = 1  # seconds between looks for orphans
SIGHTINGS = 3  # sweeps in a row that must find an orphan


async def follow(running: RunningStep, elsewhere: Elsewhere, services: Services) -> Answer | Begun | Stop:
    """Wait for the step's outcome. If it ends without a generation, this request takes its own turn."""
    found: Answer | Begun | Elsewhere | Stop = elsewhere
    pause = _FIRST_PAUSE
    while isinstance(found, Elsewhere):
        running.open(found)
        try:
            async with running.cuttable():
                await asyncio.sleep(pause)
        except CutOff:
            return stops.closing(joined=True)
        pause = min(2 * pause, _LONGEST_PAUSE)
        found = await services.store.run(
            _look, running.routed, running.step, services.owner, services.clock.now()
        )
    return found


def is_followed(tx: Tx, step: str, now: float) -> bool:
    """Whether a client of another replica is waiting for the step."""
    return now - steps.followed_at(tx, step) < GRACE


def overtaken(tx: Tx, attempt_id: str, *, spent: bool) -> Answer | Stop:
    """Another replica took this one for dead, and has ended its attempt."""
    attempt = attempts.get(tx, attempt_id)
    return _outcome(tx, attempt) or stops.taken_over(attempt, spent=spent)


class Sweeper:
    """Ends the attempts that nobody runs.

    One must look so several times in a row, which gives a replica the time to reconnect after an outage.
    """

    def __init__(self, services: Services, flying: Callable[[], Set[str]]) -> None:
        self._services, self._flying = services, flying
        self._suspects: Counter[str] = Counter()
        self._failing = False

    async def run(self) -> None:
        while True:
            await self._services.clock.sleep(SWEEP)
            try:
                await self._sweep()
            except StoreError as error:
                if not self._failing:
                    log.error("%s", error)
                self._suspects, self._failing = Counter(), True
            except Exception as error:
                log_fault("looking for orphaned attempts", error)

    async def _sweep(self) -> None:
        self._suspects, ended = await self._services.store.run(self._end_orphans, self._flying())
        if self._failing:
            log.info("The store is back.")
            self._failing = False
        for attempt in ended:
            log_attempt(attempt)

    def _end_orphans(self, tx: Tx, flying: Set[str]) -> tuple[Counter[str], list[Attempt]]:
        now = self._services.clock.now()
        orphans = recovery.orphans(tx, now, self._services.owner, flying)
        seen = Counter({each.id: self._suspects[each.id] + 1 for each in orphans})
        return seen, [recovery.recover(tx, each, now) for each in orphans if seen[each.id] >= SIGHTINGS]


def _look(
    tx: Tx, routed: RoutedRequest, step_id: str, owner: str, now: float
) -> Answer | Begun | Elsewhere | Stop:
    step = steps.get(tx, step_id)
    attempt = admission.last_attempt(tx, routed, step, owner, now)
    if isinstance(attempt, Elsewhere):
        return attempt
    found = _outcome(tx, attempt) or admission.repeat(tx, routed, step, owner, now)
    return found or admission.admit(tx, routed, owner, now)


def _outcome(tx: Tx, attempt: Attempt) -> Answer | Stop | None:
    match attempt.state:
        case State.ACCEPTED:
            return admission.stored_answer(tx, attempt, replayed=False)
        case State.REJECTED:
            return stops.rejected(attempt, steps.get(tx, attempt.step).strikes)
        case State.UNKNOWN:
            return stops.unknown(attempt)
    return None
