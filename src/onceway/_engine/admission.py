"""One transaction decides what a request gets: a stored reply, a stop, a wait, or a new attempt."""

from collections.abc import Set

from msgspec import Struct

from onceway._core import jsonio, keys
from onceway._core.errors import Stop
from onceway._core.ids import new_id
from onceway._core.replies import Reply
from onceway._core.states import OPEN, Purpose, State
from onceway._engine import earlier, endings, ordering, prefixes, recovery, repeats, stops
from onceway._engine.backend import Services
from onceway._engine.next_attempt import Further, History, next_attempt
from onceway._engine.repeats import Share
from onceway._engine.routed import RoutedRequest, Target
from onceway._store import attempts, bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.bodies import KeptRequest
from onceway._store.database import Tx
from onceway._store.steps import Step


class Answer(Struct, frozen=True):
    step: str
    attempt: str
    target: str
    reply: Reply
    replayed: bool = False


class Begun(Struct, frozen=True):
    attempt: Attempt
    idempotency_key: str | None
    targets: tuple[str, ...]  # in the order to try them
    wait: float = 0
    unwritten: "Admission | None" = None  # it is only presumed, and this has yet to confirm it


class Unforeseen(Exception):
    """A presumed step is a repeat, or is not sent at once. Nothing is written, and it is admitted first."""


class Elsewhere(Struct, frozen=True):
    """Another replica is running the step."""

    attempt: Attempt
    idempotency_key: str | None


Admitted = Answer | Begun | Elsewhere | Stop


class Admission(Struct, frozen=True):
    """For a request that has joined none of this bridge's own steps."""

    routed: RoutedRequest
    services: Services
    busy: ordering.BusyUntil
    attended: Set[str]  # the identical steps that this bridge is running or delivering

    @property
    def keys(self) -> tuple[str | None, ...]:
        """By which a request finds earlier steps, so `admit` locks them."""
        return self.routed.incoming.idempotency_key, self.routed.session, self.routed.key

    def admit(self, tx: Tx, now: float) -> Admitted:
        if found := self._as_a_repeat(tx, now):
            return found
        begun = self._new(ordering.in_order(tx, self.routed, self.busy, now), now)
        self._open_step(tx, begun.attempt)
        return begun

    def presume(self, now: float) -> Begun | None:
        """Nearly every request is a new step. One that can be sent at once is admitted as it is sent."""
        first, *others = self.routed.targets.values()
        if others or not first.provider.adapter.profile.sends_at_once:
            return None
        return self._new((first.name,), now, unwritten=self)

    def confirm(self, tx: Tx, presumed: Attempt, now: float) -> None:
        if self._as_a_repeat(tx, now):
            raise Unforeseen
        self._open_step(tx, presumed)

    def _as_a_repeat(self, tx: Tx, now: float) -> Admitted | None:
        routed, key = self.routed, self.routed.incoming.idempotency_key
        _note_results(tx, routed)
        step = steps.under_key(tx, routed.incoming.client, key) if key else None
        if step and step.request_key != routed.key:
            if _binds_its_key(attempt := attempts.get(tx, step.attempt), now):
                return stops.key_reused(attempt)
            step = None
        step = step or earlier.find(tx, routed, self.attended, self.services.owner, now)
        found = self._shared(tx, step, now) if step else None
        if step and found and key:
            steps.claim_key(tx, step.id, key)
        return found

    def last_attempt(self, tx: Tx, step: Step, now: float) -> Attempt | Elsewhere:
        """Ended, if it was an orphan. If another replica runs it, the request is noted as waiting for it."""
        attempt = attempts.get(tx, step.attempt)
        if attempt.state not in OPEN:
            return attempt
        if not recovery.runs_elsewhere(tx, attempt, self.services.owner, now):
            return recovery.recover(tx, attempt, self.services.on_end, now)
        steps.note_follower(tx, step.id, now)
        return Elsewhere(attempt, step.idempotency_key or self.routed.incoming.idempotency_key)

    def resume(self, tx: Tx, attempt: Attempt, now: float) -> Begun | Stop:
        """For a step whose last attempt gave no reply."""
        routed, step, target = self.routed, steps.get(tx, attempt.step), self.target_of(attempt)
        targets, policy = ordering.in_order(tx, routed, self.busy, now), routed.policy(target)
        history = History(targets=targets, counted=step.strikes, repeat=True)
        further = next_attempt(history, endings.outcome(attempt), policy, now)
        if not isinstance(further, Further):
            keep_request(tx, routed, step.id, now)
            return target.provider.backend.stop(tx, attempt, policy, now)
        steps.update(tx, step.id, left_at=None, strikes=0 if further.afresh else step.strikes)
        attempt = reserve(tx, routed, step.id, further, self.services.owner, now)
        return Begun(attempt, step.idempotency_key or routed.incoming.idempotency_key, targets, further.wait)

    def _shared(self, tx: Tx, step: Step, now: float) -> Admitted | None:
        """What the request gets as a repeat of this step. None: it is a new step."""
        steps.lock(tx, step)
        attempt, repeat = attempts.get(tx, step.attempt), earlier.repeat_of(self.routed)
        here = step.id in self.attended
        if here and attempt.state is not State.ACCEPTED:
            return None
        has_client = here or earlier.has_client_elsewhere(tx, step, attempt, self.services.owner, now)
        match repeats.decide(earlier.described(step, attempt, has_client=has_client), repeat, now):
            case Share.NEW_STEP:
                return None
            case Share.REPLAY:
                return stored_answer(tx, attempt, replayed=True)
            case Share.CALLS_OUTSTANDING:
                steps.update(tx, step.id, repeated_at=now)
                return stops.calls_outstanding(attempt)
            case Share.SAME_STEP:
                last = self.last_attempt(tx, step, now)
                if isinstance(last, Elsewhere):
                    return last
                return stored_answer(tx, last, replayed=True) or self.resume(tx, last, now)

    def target_of(self, attempt: Attempt) -> Target:
        return self.routed.targets.get(attempt.target, self.routed.first)

    def _new(self, targets: tuple[str, ...], now: float, unwritten: "Admission | None" = None) -> Begun:
        attempt = _reserved(
            self.routed, new_id(), Further(Purpose.ANSWER, targets[0]), self.services.owner, now
        )
        return Begun(attempt, self.routed.incoming.idempotency_key, targets, unwritten=unwritten)

    def _open_step(self, tx: Tx, attempt: Attempt) -> None:
        routed, request, now = self.routed, self.routed.request, attempt.created_at
        attempts.insert(tx, attempt)
        step = Step(
            id=attempt.step,
            client=routed.incoming.client,
            session=routed.session,
            provider=attempt.provider,
            model=attempt.model,
            alias=routed.alias or None,
            request_key=routed.key,
            idempotency_key=routed.incoming.idempotency_key,
            history=routed.trail[-1],
            messages=len(request.messages),
            catalogue=routed.toolset.key,
            created_at=now,
            attempt=attempt.id,
            loose_calls=int(request.echo),
            streamed=int(request.stream),
        )
        steps.insert(tx, step)
        prefixes.note(tx, routed, step.id, attempt.target)
        bodies.keep_catalogue(tx, routed.toolset.key, routed.toolset.data)
        if self.target_of(attempt).provider.keeps_requests:
            keep_request(tx, routed, step.id, now)


def reserve(tx: Tx, routed: RoutedRequest, step: str, further: Further, owner: str, now: float) -> Attempt:
    attempts.insert(tx, attempt := _reserved(routed, step, further, owner, now))
    steps.update(tx, step, attempt=attempt.id, provider=attempt.provider, model=attempt.model)
    if routed.targets[further.target].provider.keeps_requests:
        keep_request(tx, routed, step, now)
    return attempt


def stored_answer(tx: Tx, attempt: Attempt, *, replayed: bool) -> Answer | None:
    body = bodies.body(tx, attempt.id)
    if not (body and body.reply):
        return None
    return Answer(attempt.step, attempt.id, attempt.target, jsonio.load(body.reply, Reply), replayed)


def keep_request(tx: Tx, routed: RoutedRequest, step: str, now: float) -> None:
    bodies.keep_request(tx, step, KeptRequest(routed.incoming.wire, routed.incoming.body), now)


def _reserved(routed: RoutedRequest, step: str, further: Further, owner: str, now: float) -> Attempt:
    target = routed.targets[further.target]
    attempt = Attempt(
        id=new_id(),
        step=step,
        provider=target.provider.name,
        model=target.model.id,
        state=State.RESERVED,
        purpose=further.purpose,
        owner=owner,
        lease_until=now + further.wait + target.provider.settings.timeout,
        created_at=now,
    )
    return target.provider.backend.marked(attempt)


def _binds_its_key(attempt: Attempt, now: float) -> bool:
    """A request that came to nothing may be corrected under the same key."""
    recent = now - (attempt.ended_at or now) < repeats.REPLAY_UNDELIVERED
    return recent and attempt.state in (*OPEN, State.ACCEPTED)


def _note_results(tx: Tx, routed: RoutedRequest) -> None:
    messages = routed.request.messages
    last = next((i for i in reversed(range(len(messages))) if messages[i].role == "assistant"), None)
    if last is not None and messages[last].calls:
        mark = keys.mark(messages[last])
        steps.note_results(tx, routed.incoming.client, routed.session, mark, routed.trail[last])
