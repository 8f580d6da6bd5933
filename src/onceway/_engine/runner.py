"""Run one step: its attempt, and the repair, continuations or rollover that the settings allow."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import structs

from onceway._core import limits
from onceway._core.errors import Stop
from onceway._core.events import Lost, Refused
from onceway._core.repeats import STRIKES
from onceway._core.replies import RawReply
from onceway._core.states import Purpose, State
from onceway._engine import admission, failures, outcomes, replicas, stops
from onceway._engine.admission import Answer
from onceway._engine.attempt_run import AttemptRun, Failure
from onceway._engine.backend import Backend, PreparedAttempt, Services
from onceway._engine.logs import log_attempt
from onceway._engine.running import RunningStep
from onceway._engine.verdicts import Carried, StoredReply, verdict
from onceway._store import bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.bodies import Evidence
from onceway._store.database import Tx
from onceway._toolcalls import render
from onceway._toolcalls.judge import Accepted, Rejected
from onceway._toolcalls.live import LiveText

Next = tuple[Attempt, Callable[[], Awaitable[PreparedAttempt]]]


class Runner:
    def __init__(self, running: RunningStep, backend: Backend, services: Services) -> None:
        self._running, self._routed, self._backend, self._services = (
            running,
            running.routed,
            backend,
            services,
        )
        self._made: list[Purpose] = []
        self._carried = Carried()
        self._live = self._new_live()
        self._withheld: tuple[Attempt, int] | None = None  # the last rejected attempt, and the step's strikes

    async def run(self, attempt: Attempt) -> Answer | Stop:
        running = self._running
        compose: Callable[[], Awaitable[PreparedAttempt]] = self._first
        while True:
            run = AttemptRun(attempt, running, self._backend, self._services, self._live)
            ending = await run.run(
                compose, show_text=not (self._routed.route.account or self._carried.kept_text)
            )
            self._made.append(run.attempt.purpose)
            result = await (
                self._judge(run, ending) if isinstance(ending, RawReply) else self._fail(run, ending)
            )
            if isinstance(result, Answer | Stop):
                return result
            attempt, compose = result
            running.attempt = attempt.id

    def _first(self) -> Awaitable[PreparedAttempt]:
        return self._backend.first(self._running.attempt)

    async def _judge(self, run: AttemptRun, raw: RawReply) -> Answer | Stop | Next:
        store, stored = self._services.store, StoredReply(raw, self._carried)
        attempt = await store.note(outcomes.receive_late, run.attempt, stored, self._now())
        found = verdict(stored, run.prepared.contract, self._routed.toolset.catalogue, attempt.id)
        if isinstance(found, Accepted):
            attempt = await store.run(outcomes.accept, attempt, found, self._now())
            asyncio.get_running_loop().call_later(0, log_attempt, attempt)  # once the reply has gone out
            return Answer(attempt.step, attempt.id, found.reply)

        continues = self._may_continue(stored, found)
        evidence = run.evidence() if self._services.diagnostics.replies else None
        self._running.sent = False
        attempt, strikes, further = await store.run(self._reject, attempt, found, continues, evidence)
        self._withheld = attempt, strikes
        log_attempt(attempt)
        if not further:
            return stops.rejected(attempt, strikes)
        follow = partial(self._backend.follow, run.prepared, raw, run.cursor)
        if continues:
            reasoning = self._carried.kept_reasoning + raw.reasoning
            self._carried = structs.replace(self._carried, cut_text=stored.text, kept_reasoning=reasoning)
            return further, partial(follow, render.CONTINUE_NOTE)
        self._running.take_back()
        self._carried = Carried("", self._running.published(), self._running.published(reasoning=True))
        self._live = self._new_live()
        return further, partial(follow, render.repair_note(found))

    async def _fail(self, run: AttemptRun, failure: Failure) -> Stop | Next:
        evidence = run.evidence() if self._services.diagnostics.streams else None
        attempt, stop = await self._services.store.run(self._record_failure, run, failure, evidence)
        log_attempt(attempt, failure.status if isinstance(failure, Refused | Lost) else None)
        if self._withheld and attempt.state in (State.DROPPED, State.REFUSED):
            paused = self._routed.route.account and isinstance(failure, Refused) and not stop.retryable
            return stops.after_withheld(*self._withheld, attempt, stop, its_own=paused)
        first_try = len(self._made) == 1
        full = isinstance(failure, Refused) and first_try and self._backend.rolls_over(run.prepared, failure)
        if not (full and self._wanted()):
            return stop
        self._running.sent = False
        return await self._services.store.run(self._reserve, attempt.step, Purpose.REBUILD), self._first

    def _may_continue(self, stored: StoredReply, found: Rejected) -> bool:
        text_only = self._routed.route.adapter.profile.prompt_format is not None
        allowed = self._made.count(Purpose.CONTINUATION) < self._routed.route.settings.max_continuations
        fits = len(stored.text) < limits.REPLY_BYTES
        return found.cut_call and text_only and allowed and fits and Purpose.REBUILD not in self._made

    def _may_repair(self, found: Rejected, strikes: int) -> bool:
        barred = Purpose.REPAIR in self._made or Purpose.REBUILD in self._made
        return found.repairable and self._routed.route.settings.repair and strikes < STRIKES and not barred

    def _wanted(self, *, followed: bool = False) -> bool:
        return (bool(self._running.subscribers) or followed) and not (
            self._running.cut or self._running.last_attempt
        )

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
        return admission.reserve(tx, self._routed, step, purpose, self._services.owner, self._now())

    def _record_failure(
        self, tx: Tx, run: AttemptRun, failure: Failure, evidence: Evidence | None
    ) -> tuple[Attempt, Stop]:
        attempt, stop = failures.record(tx, run, failure, self._now())
        self._backend.failed(tx, attempt, run.cursor, self._now())
        if attempt.code:
            self._keep(tx, attempt, evidence)
        return attempt, stop

    def _keep(self, tx: Tx, attempt: Attempt, evidence: Evidence | None) -> None:
        admission.keep_request(tx, self._routed, attempt.step, self._now())
        if evidence and evidence.data:
            bodies.keep_evidence(tx, attempt.id, attempt.receipt, evidence)

    def _new_live(self) -> LiveText:
        return LiveText(self._routed.contract.reading(self._routed.toolset.catalogue))

    def _now(self) -> float:
        return self._services.clock.now()
