"""Run one step: make an attempt, record how it ended, and do what `next_attempt` says."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from msgspec import Struct, structs

from onceway._core import limits
from onceway._core.errors import Stop
from onceway._core.events import Lost, Refused
from onceway._core.replies import RawReply
from onceway._core.states import Purpose
from onceway._engine import (
    admission,
    commits,
    endings,
    failures,
    ordering,
    outcomes,
    replicas,
    telling,
)
from onceway._engine.admission import Answer, Begun, Unforeseen
from onceway._engine.attempt_run import AttemptRun, Failure
from onceway._engine.backend import PreparedAttempt, Services
from onceway._engine.logs import log_attempt
from onceway._engine.next_attempt import Decision, Ending, Further, History, next_attempt
from onceway._engine.receiving import Receiving
from onceway._engine.running import CutOff, RunningStep
from onceway._engine.telling import Failed
from onceway._engine.verdicts import Carried, StoredReply
from onceway._store import attempts, bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._toolcalls import render
from onceway._toolcalls.judge import Accepted, Rejected
from onceway._toolcalls.live import LiveText

Prepare = Callable[[Attempt], Awaitable[PreparedAttempt]]


class _Withheld(Struct, frozen=True):
    attempt: Attempt
    receiving: Receiving
    rejected: Rejected
    ending: Ending


class Runner:
    _carried: Carried
    _prepare: Prepare

    def __init__(
        self, running: RunningStep, begun: Begun, services: Services, busy_until: dict[str, float]
    ) -> None:
        self._running, self._routed, self._services = running, running.routed, services
        self._begun, self._targets, self._busy_until = begun, begun.targets, busy_until
        self._store = services.store.about(begun.attempt.step)
        self._failed: list[Failed] = []
        self._use(begun.attempt.target)

    async def run(self) -> Answer | Stop:
        attempt, wait, unwritten = self._begun.attempt, self._begun.wait, self._begun.unwritten
        try:
            while True:
                if not unwritten:
                    self._running.turn_to(attempt)
                run = AttemptRun(
                    attempt, self._target, self._running, self._preparer, self._services, unwritten
                )
                show_text = self._target.provider.backend.traits.streams_text and not self._carried.kept_text
                ended = await run.run(self._prepare, self._live_text, wait=wait, show_text=show_text)
                if unwritten and not run.sent:
                    await self._check_presumed(run, ended)
                ended = await run.look_up(ended)
                result = await self._judge(run, ended) if isinstance(ended, RawReply) else ended
                if isinstance(result, Answer):
                    return result
                following = await self._settle(run, result)
                if isinstance(following, Stop):
                    return following
                attempt, further = following
                wait, unwritten = further.wait, None
                self._get_ready(run, result, further)
        finally:
            self._preparer.end()

    async def _check_presumed(self, run: AttemptRun, ended: RawReply | Failure) -> None:
        """It was not sent, so the journal does not have it, unless a cut came during that very commit."""
        found = await self._store.note(attempts.find, run.attempt.id) if isinstance(ended, CutOff) else None
        if not found:
            raise Unforeseen
        self._running.stand_for(run.attempt)

    async def _judge(self, run: AttemptRun, raw: RawReply) -> Answer | _Withheld:
        stored = StoredReply(raw, self._carried, run.looked_up)
        receiving = Receiving(self._running, run.attempt, stored, run.prepared.contract, self._services)
        attempt, found = await receiving.judged()
        if isinstance(found, Accepted):
            soon = asyncio.get_running_loop().call_soon
            soon(soon, partial(log_attempt, attempt))  # two turns on, when the reply has gone out
            self._preparer.accepted(found.reply)
            return Answer(attempt.step, attempt.id, attempt.target, found.reply)
        text_only = self._target.provider.adapter.profile.prompt_format is not None
        continuable = text_only and len(stored.text) < limits.REPLY_BYTES
        return _Withheld(
            attempt, receiving, found, endings.of_rejection(found, raw.finish, continuable=continuable)
        )

    async def _settle(self, run: AttemptRun, result: _Withheld | Failure) -> tuple[Attempt, Further] | Stop:
        self._running.sent = False
        diagnostics = self._services.diagnostics
        kept = diagnostics.replies if isinstance(result, _Withheld) else diagnostics.streams
        ending = result.ending if isinstance(result, _Withheld) else None
        # A continuation goes on from what was published, and so does one that has had to wait.
        continues = ending is Ending.CUT_CALL or (bool(self._carried.cut_text) and not run.begun)
        shown = bool(self._running.broadcast.listeners) if continues else self._running.broadcast.take_back()
        evidence = run.evidence() if kept else None
        record = partial(self._record, run=run, result=result, evidence=evidence, shown=shown)
        if isinstance(result, Refused):
            self._running.refusal = partial(self._record_end, run=run, result=result, now=self._now())
        failed, decision, following = await commits.insist(
            self._running, self._store.run, record, lambda recorded: recorded[0].attempt
        )
        self._running.refusal = None
        if run.sent:
            self._services.room.freed()
        self._failed.append(failed)
        status = result.status if isinstance(result, Refused | Lost) else None
        self._running.attempts[failed.attempt.id] = status
        log_attempt(failed.attempt, status, decision)
        if failed.outcome.retry_after:
            self._busy_until[failed.outcome.target] = failed.outcome.at + failed.outcome.retry_after
        return following

    def _record(
        self,
        tx: Tx,
        run: AttemptRun,
        result: _Withheld | Failure,
        evidence: bodies.Evidence | None,
        *,
        shown: bool,
    ) -> tuple[Failed, Decision, tuple[Attempt, Further] | Stop]:
        """What follows is reserved in this transaction, so that no replica sees the step as over."""
        now, routed = self._now(), self._routed
        failed = self._record_end(tx, run, result, now)
        attempt = failed.attempt
        if attempt.code and evidence and evidence.data:
            bodies.keep_evidence(tx, attempt.id, attempt.receipt, evidence)
        history = self._history(tx, attempt.step, now, shown=shown)
        if shown and isinstance(result, _Withheld) and result.receiving.stored.raw.has_signed_reasoning:
            history = structs.replace(history, signed=True)
        decision = next_attempt(history, failed.outcome, routed.policy(self._target), now)
        if isinstance(decision, Further):
            if decision.purpose is Purpose.CONTINUATION and failed.outcome.ending is Ending.CUT_CALL:
                steps.update(tx, attempt.step, strikes=history.counted - 1)
            further = admission.reserve(tx, routed, attempt.step, decision, self._services.owner, now)
            return failed, decision, (further, decision)
        stop = telling.final(tx, routed, [*self._failed, failed], decision, now)
        if attempt.code and not stop.retryable:
            admission.keep_request(tx, routed, attempt.step, now)
        return failed, decision, stop

    def _record_end(self, tx: Tx, run: AttemptRun, result: _Withheld | Failure, now: float) -> Failed:
        if isinstance(result, _Withheld):
            attempt = result.receiving.still_received(tx, result.attempt)
            attempt = outcomes.reject(tx, attempt, result.rejected, now)
            failed = Failed(attempt, endings.outcome(attempt, result.ending))
        else:
            failed = failures.record(tx, run, result, now)
            self._preparer.failed(tx, failed.attempt, run.cursor, now)
        self._services.on_end(tx, failed.attempt, now)
        return failed

    def _history(self, tx: Tx, step: str, now: float, *, shown: bool) -> History:
        running, routed = self._running, self._routed
        has_client = bool(running.subscribers) or replicas.is_followed(tx, step, now)
        tried = {each.outcome.target for each in self._failed} | {self._target.name}
        return History(
            targets=[
                name for name in self._targets if name not in tried or ordering.returnable(routed, name)
            ],
            counted=steps.get(tx, step).strikes,
            earlier=[each.outcome for each in self._failed],
            wanted=has_client and not (running.closing or running.last_attempt),
            shown=shown,
            known_agent=routed.incoming.agent is not None,
            acts_remotely=routed.request.acts_on_provider,
        )

    def _get_ready(self, run: AttemptRun, result: _Withheld | Failure, further: Further) -> None:
        """A repair or a continuation that was refused is prepared again just as it was."""
        broadcast = self._running.broadcast
        if further.purpose not in (Purpose.REPAIR, Purpose.CONTINUATION):
            broadcast.take_back()
            if further.target == self._target.name:
                self._start_over()
            else:
                self._preparer.end()
                self._use(further.target)
        elif isinstance(result, _Withheld):
            raw = result.receiving.stored.raw
            if further.purpose is Purpose.CONTINUATION:
                note, reasoning = render.CONTINUE_NOTE, self._carried.kept_reasoning + raw.reasoning
                self._carried = structs.replace(
                    self._carried, cut_text=result.receiving.stored.text, kept_reasoning=reasoning
                )
            else:
                note = render.repair_note(result.rejected)
                self._start_over(Carried("", broadcast.published(), broadcast.published(reasoning=True)))
            follow = partial(self._preparer.follow, run.prepared, raw, run.cursor, note)
            self._prepare = lambda attempt: follow()

    def _use(self, target: str) -> None:
        self._target = self._routed.targets[target]
        self._preparer = self._target.provider.backend.preparer(self._routed, self._target, self._services)
        self._start_over()

    def _start_over(self, carried: Carried | None = None) -> None:
        self._prepare = self._preparer.first
        self._carried = carried or Carried()
        self._live: LiveText | None = None

    def _live_text(self) -> LiveText:
        """Made when text comes, since a provider's own events need none. A continuation goes on with it."""
        if not self._live:
            self._live = LiveText(self._routed.contract(self._target).reading(self._routed.toolset.catalogue))
        return self._live

    def _now(self) -> float:
        return self._services.clock.now()
