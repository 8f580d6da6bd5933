"""Run one step: its attempt, and the repair, continuations or rollover that the settings allow."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import structs

from onceway._core import limits
from onceway._core.errors import Stop
from onceway._core.repeats import STRIKES
from onceway._core.replies import Raw
from onceway._core.states import Purpose, State
from onceway._engine import admission, failures, outcomes, replicas, stops
from onceway._engine.admission import Answer
from onceway._engine.course import Course, Desk, Leg
from onceway._engine.flight import Flight
from onceway._engine.generation import Failure, Generation
from onceway._engine.logs import log_attempt
from onceway._engine.verdicts import Carried, Held, verdict
from onceway._providers.protocol import Lost, Refused
from onceway._store import bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.bodies import Evidence
from onceway._store.database import Tx
from onceway._toolcalls import render
from onceway._toolcalls.judge import Accepted, Rejected
from onceway._toolcalls.live import LiveText

Next = tuple[Attempt, Callable[[], Awaitable[Leg]]]


class Runner:
    def __init__(self, flight: Flight, course: Course, desk: Desk) -> None:
        self._flight, self._job, self._course, self._desk = flight, flight.job, course, desk
        self._made: list[Purpose] = []
        self._carried = Carried()
        self._live = self._new_live()
        self._withheld: tuple[Attempt, int] | None = None  # the last rejected attempt, and the step's strikes

    async def run(self, attempt: Attempt) -> Answer | Stop:
        flight = self._flight
        compose: Callable[[], Awaitable[Leg]] = self._first
        while True:
            generation = Generation(attempt, flight, self._course, self._desk, self._live)
            ending = await generation.run(
                compose, show_text=not (self._job.route.account or self._carried.kept_text)
            )
            self._made.append(generation.attempt.purpose)
            result = await (
                self._judge(generation, ending) if isinstance(ending, Raw) else self._fail(generation, ending)
            )
            if isinstance(result, Answer | Stop):
                return result
            attempt, compose = result
            flight.attempt = attempt.id

    def _first(self) -> Awaitable[Leg]:
        return self._course.first(self._flight.attempt)

    async def _judge(self, generation: Generation, raw: Raw) -> Answer | Stop | Next:
        store, held = self._desk.store, Held(raw, self._carried)
        attempt = await store.note(outcomes.receive_late, generation.attempt, held, self._now())
        found = verdict(held, generation.leg.contract, self._job.toolset.catalogue, attempt.id)
        if isinstance(found, Accepted):
            attempt = await store.run(outcomes.accept, attempt, found, self._now())
            asyncio.get_running_loop().call_later(0, log_attempt, attempt)  # once the reply has gone out
            return Answer(attempt.step, attempt.id, found.reply)

        continues = self._may_continue(held, found)
        evidence = generation.evidence() if self._desk.diagnostics.replies else None
        self._flight.sent = False
        attempt, strikes, further = await store.run(self._reject, attempt, found, continues, evidence)
        self._withheld = attempt, strikes
        log_attempt(attempt)
        if not further:
            return stops.rejected(attempt, strikes)
        follow = partial(self._course.follow, generation.leg, raw, generation.cursor)
        if continues:
            reasoning = self._carried.kept_reasoning + raw.reasoning
            self._carried = structs.replace(self._carried, cut_text=held.text, kept_reasoning=reasoning)
            return further, partial(follow, render.CONTINUE_NOTE)
        self._flight.take_back()
        self._carried = Carried("", self._flight.published(), self._flight.published(reasoning=True))
        self._live = self._new_live()
        return further, partial(follow, render.repair_note(found))

    async def _fail(self, generation: Generation, failure: Failure) -> Stop | Next:
        evidence = generation.evidence() if self._desk.diagnostics.streams else None
        attempt, stop = await self._desk.store.run(self._record_failure, generation, failure, evidence)
        log_attempt(attempt, failure.status if isinstance(failure, Refused | Lost) else None)
        if self._withheld and attempt.state in (State.DROPPED, State.REFUSED):
            paused = self._job.route.account and isinstance(failure, Refused) and not stop.retryable
            return stops.after_withheld(*self._withheld, attempt, stop, its_own=paused)
        first_try = len(self._made) == 1
        full = isinstance(failure, Refused) and first_try and self._course.rolls_over(generation.leg, failure)
        if not (full and self._wanted()):
            return stop
        self._flight.sent = False
        return await self._desk.store.run(self._reserve, attempt.step, Purpose.REBUILD), self._first

    def _may_continue(self, held: Held, found: Rejected) -> bool:
        text_only = self._job.route.provider.profile.prompt_format is not None
        allowed = self._made.count(Purpose.CONTINUATION) < self._job.route.settings.max_continuations
        fits = len(held.text) < limits.REPLY_BYTES
        return found.cut_call and text_only and allowed and fits and Purpose.REBUILD not in self._made

    def _may_repair(self, found: Rejected, strikes: int) -> bool:
        barred = Purpose.REPAIR in self._made or Purpose.REBUILD in self._made
        return found.repairable and self._job.route.settings.repair and strikes < STRIKES and not barred

    def _wanted(self, *, followed: bool = False) -> bool:
        return (bool(self._flight.seats) or followed) and not (self._flight.cut or self._flight.last_attempt)

    def _reject(
        self, tx: Tx, attempt: Attempt, found: Rejected, continues: bool, evidence: Evidence | None
    ) -> tuple[Attempt, int, Attempt | None]:
        """What follows is reserved with it, so that no other replica sees the step as over."""
        attempt = outcomes.reject(tx, attempt, found, self._now(), strike=not continues)
        self._keep(tx, attempt, evidence)
        strikes = steps.get(tx, attempt.step).strikes
        wanted = self._wanted(followed=replicas.is_followed(tx, attempt.step, self._now()))
        if not (wanted and (continues or self._may_repair(found, strikes))):
            return attempt, strikes, None
        purpose = Purpose.CONTINUATION if continues else Purpose.REPAIR
        return attempt, strikes, self._reserve(tx, attempt.step, purpose)

    def _reserve(self, tx: Tx, step: str, purpose: Purpose) -> Attempt:
        return admission.reserve(tx, self._job, step, purpose, self._desk.owner, self._now())

    def _record_failure(
        self, tx: Tx, generation: Generation, failure: Failure, evidence: Evidence | None
    ) -> tuple[Attempt, Stop]:
        attempt, stop = failures.record(tx, generation, failure, self._now())
        self._course.failed(tx, attempt, generation.cursor, self._now())
        if attempt.code:
            self._keep(tx, attempt, evidence)
        return attempt, stop

    def _keep(self, tx: Tx, attempt: Attempt, evidence: Evidence | None) -> None:
        admission.keep_request(tx, self._job, attempt.step, self._now())
        if evidence and evidence.data:
            bodies.keep_evidence(tx, attempt.id, attempt.receipt, evidence)

    def _new_live(self) -> LiveText:
        return LiveText(self._job.toolset.catalogue, decode=self._job.contract.decode_text)

    def _now(self) -> float:
        return self._desk.clock.now()
