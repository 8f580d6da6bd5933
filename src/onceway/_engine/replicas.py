"""Sharing a store with other bridges: waiting for a step that one of them runs, and outliving one."""

import asyncio
from collections.abc import Callable, Set

from onceway._core.errors import Stop
from onceway._core.states import OPEN, State
from onceway._engine import admission, recovery, stops
from onceway._engine.admission import Answer, Begun, Elsewhere
from onceway._engine.course import Desk
from onceway._engine.flight import GRACE, CutOff, Flight
from onceway._engine.job import Job
from onceway._engine.logs import log, log_attempt, log_fault
from onceway._store import attempts, steps
from onceway._store.attempts import Attempt
from onceway._store.database import StoreError, Tx

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5  # seconds between looks at a step that runs elsewhere
SWEEP = 1  # seconds between looks for orphans


async def follow(flight: Flight, elsewhere: Elsewhere, desk: Desk) -> Answer | Begun | Stop:
    """Wait for the step's outcome. If it ends without a generation, this request takes its own turn."""
    found: Answer | Begun | Elsewhere | Stop = elsewhere
    pause = _FIRST_PAUSE
    while isinstance(found, Elsewhere):
        flight.open(found)
        try:
            async with flight.cuttable():
                await asyncio.sleep(pause)
        except CutOff:
            return stops.closing()
        pause = min(2 * pause, _LONGEST_PAUSE)
        found = await desk.store.run(_look, flight.job, flight.step, desk.owner, desk.clock.now())
    return found


async def is_followed(step: str, desk: Desk) -> bool:
    """Whether a client of another replica is waiting for the step."""
    try:
        followed_at = await desk.store.run(steps.followed_at, step)
    except StoreError:
        return False
    return desk.clock.now() - followed_at < GRACE


def overtaken(tx: Tx, attempt_id: str) -> Answer | Stop:
    """Another replica took this one for dead, and has ended its attempt."""
    attempt = attempts.get(tx, attempt_id)
    return _outcome(tx, attempt) or stops.taken_over(attempt)


class Sweeper:
    """Ends the attempts that nobody runs.

    One must look so twice in a row, which gives a replica the time to reconnect after an outage.
    """

    def __init__(self, desk: Desk, flying: Callable[[], Set[str]]) -> None:
        self._desk, self._flying = desk, flying
        self._suspects: Set[str] = frozenset()
        self._failing = False

    async def run(self) -> None:
        while True:
            await self._desk.clock.sleep(SWEEP)
            try:
                await self._sweep()
            except StoreError as error:
                if not self._failing:
                    log.error("%s", error)
                self._suspects, self._failing = frozenset(), True
            except Exception as error:
                log_fault("looking for orphaned attempts", error)

    async def _sweep(self) -> None:
        self._suspects, ended = await self._desk.store.run(self._end_orphans, self._flying())
        if self._failing:
            log.info("The store is back.")
            self._failing = False
        for attempt in ended:
            log_attempt(attempt)

    def _end_orphans(self, tx: Tx, flying: Set[str]) -> tuple[Set[str], list[Attempt]]:
        now = self._desk.clock.now()
        orphans = recovery.orphans(tx, now, self._desk.owner, flying)
        ended = [recovery.recover(tx, each, now) for each in orphans if each.id in self._suspects]
        return {each.id for each in orphans}, ended


def _look(tx: Tx, job: Job, step_id: str, owner: str, now: float) -> Answer | Begun | Elsewhere | Stop:
    step = steps.get(tx, step_id)
    attempt = attempts.get(tx, step.attempt)
    if attempt.state in OPEN:
        if recovery.runs_elsewhere(tx, attempt, owner, now):
            steps.note_follower(tx, step.id, now)
            return Elsewhere(attempt, step.idempotency_key)
        attempt = recovery.recover(tx, attempt, now)
    return _outcome(tx, attempt) or admission.admit(tx, job, owner, now)


def _outcome(tx: Tx, attempt: Attempt) -> Answer | Stop | None:
    match attempt.state:
        case State.ACCEPTED:
            return admission.stored_answer(tx, attempt, replayed=False)
        case State.REJECTED:
            return stops.rejected(attempt, steps.get(tx, attempt.step).strikes)
        case State.UNKNOWN:
            return stops.unknown(attempt)
    return None
