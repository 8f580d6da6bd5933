"""Sharing a store with other bridges: waiting for a step that one of them runs, and outliving one."""

import asyncio
from collections import Counter
from collections.abc import Iterable

from onceway._core.errors import Stop
from onceway._core.states import State
from onceway._engine import admission, outcomes, recovery, stops
from onceway._engine.admission import Admission, Admitted, Answer, Begun, Elsewhere
from onceway._engine.backend import Services
from onceway._engine.logs import log, log_attempt, log_fault
from onceway._engine.running import GRACE, Cut, CutOff, RunningStep
from onceway._store import attempts, events, steps
from onceway._store.attempts import Attempt
from onceway._store.database import StoreError, Tx

_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 0.5  # seconds between looks at a step that runs elsewhere
SWEEP = 1  # seconds between looks for orphans
SIGHTINGS = 3  # sweeps in a row that must find an orphan


async def follow(running: RunningStep, elsewhere: Elsewhere, asking: Admission) -> Answer | Begun | Stop:
    """Wait for the step's outcome. If it ends without a reply, this request is its repeat."""
    found: Admitted = elsewhere
    pause = _FIRST_PAUSE
    while isinstance(found, Elsewhere):
        running.idempotency_key, running.joined = found.idempotency_key, True
        running.turn_to(found.attempt)
        try:
            async with running.cuttable():
                await asyncio.sleep(pause)
        except CutOff:
            return stops.closing(joined=True)
        pause = min(2 * pause, _LONGEST_PAUSE)
        found = await asking.services.store.about(running.step).note(_look, asking, running.step)
    return found


def is_followed(tx: Tx, step: str, now: float) -> bool:
    """Whether a client of another replica is waiting for the step."""
    return now - steps.followed_at(tx, step) < GRACE


def overtaken(tx: Tx, asking: Admission, attempt_id: str, *, spent: bool) -> Answer | Stop:
    """Another replica took this one for dead, and has ended its attempt."""
    if not (attempt := attempts.find(tx, attempt_id)):
        return stops.forgotten(spent=spent)
    if outcome := _outcome(tx, asking, attempt):
        return outcome
    recovers = asking.routed.policy(asking.target_of(attempt)).recovers
    return stops.ask_again(tx, attempt) if recovers else stops.taken_over(attempt, spent=spent)


class Sweeper:
    """Ends the attempts that nobody runs, and closes those that were cancelled elsewhere.

    An orphan must look so several times in a row, so that a replica can reconnect after an outage.
    """

    def __init__(self, services: Services, running: Iterable[RunningStep]) -> None:
        self._services, self._running = services, running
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
        own = {running.step: running for running in self._running}
        self._suspects, ended, cancelled = await self._services.store.about().run(self._look_round, own)
        if self._failing:
            log.info("The store is back.")
            self._failing = False
        for attempt in ended:
            log_attempt(attempt)
        for step in cancelled:
            own[step].cut_off(Cut.CANCELLED)

    def _look_round(
        self, tx: Tx, own: dict[str, RunningStep]
    ) -> tuple[Counter[str], list[Attempt], list[str]]:
        services, now = self._services, self._services.clock.now()
        orphans = recovery.orphans(tx, now, services.owner, own.keys())
        seen = Counter({each.id: self._suspects[each.id] + 1 for each in orphans})
        if certain := [each for each in orphans if seen[each.id] >= SIGHTINGS]:
            tx.lock_everything()
        ended = [recovery.recover(tx, each, services.on_end, now) for each in certain]
        providers = {running.target.partition("/")[0] for running in own.values()}
        asked = {
            name for each in providers for name in events.attempts_since(tx, each, events.CANCEL, now - GRACE)
        }
        return seen, ended, [step for step, each in own.items() if each.attempt in asked and not each.joined]


def _look(tx: Tx, asking: Admission, step: str) -> Admitted:
    now = asking.services.clock.now()
    if not (found := steps.find(tx, step)):  # the database's server crashed before it was on disk
        tx.lock_everything()
        return asking.admit(tx, now)
    attempt = asking.last_attempt(tx, found, now)
    if isinstance(attempt, Elsewhere):
        return attempt
    return _outcome(tx, asking, attempt) or asking.resume(tx, attempt, now)


def _outcome(tx: Tx, asking: Admission, attempt: Attempt) -> Answer | Stop | None:
    """What the step's own clients got. None where they may simply have sent the request again."""
    if attempt.state is State.ACCEPTED:
        return admission.stored_answer(tx, attempt, replayed=False)
    target = asking.target_of(attempt)
    policy = asking.routed.policy(target)
    failed = attempt.state in (State.REJECTED, State.UNKNOWN) and not policy.recovers
    if failed or attempt.code == outcomes.CANCELLED:
        return target.provider.backend.stop(tx, attempt, policy, asking.services.clock.now())
    return None
