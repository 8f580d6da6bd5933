"""One transaction decides what a request gets: a stored reply, a stop, a wait, or a new attempt."""

from dataclasses import dataclass

from onceway._conversations.links import Link
from onceway._core import jsonio, keys, repeats
from onceway._core.errors import Stop
from onceway._core.ids import new_id
from onceway._core.repeats import Action, Earlier, Repeat
from onceway._core.replies import Reply
from onceway._core.states import OPEN, Purpose, State
from onceway._engine import prefixes, recovery, stops
from onceway._engine.routed import RoutedRequest
from onceway._store import attempts, bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.bodies import KeptRequest
from onceway._store.database import Tx
from onceway._store.steps import Step


@dataclass(frozen=True)
class Answer:
    step: str
    attempt: str
    reply: Reply
    replayed: bool = False


@dataclass(frozen=True)
class Begun:
    attempt: Attempt
    idempotency_key: str | None


@dataclass(frozen=True)
class Elsewhere:
    """Another replica is running the step."""

    attempt: Attempt
    idempotency_key: str | None


def admit(tx: Tx, routed: RoutedRequest, owner: str, now: float) -> Answer | Begun | Elsewhere | Stop:
    """Call this only when no flight of this process could serve the request."""
    _note_results(tx, routed)
    key = routed.incoming.idempotency_key
    step = steps.under_key(tx, routed.incoming.client, key) if key else None
    if step and step.request_key != routed.key:
        if _binds_its_key(attempt := attempts.get(tx, step.attempt), now):
            return stops.key_reused(attempt)
        step = None
    step = step or _latest(tx, routed, now)
    if (
        step
        and repeats.may_share(step.idempotency_key, key)
        and (found := repeat(tx, routed, step, owner, now))
    ):
        if key:
            steps.claim_key(tx, step.id, key)
        return found
    return _open_step(tx, routed, owner, now)


def reserve(tx: Tx, routed: RoutedRequest, step: str, purpose: Purpose, owner: str, now: float) -> Attempt:
    """A further attempt for a step."""
    attempt = _reserve(tx, routed, step, purpose, owner, now)
    steps.update(tx, step, attempt=attempt.id)
    return attempt


def stored_answer(tx: Tx, attempt: Attempt, *, replayed: bool) -> Answer | None:
    body = bodies.body(tx, attempt.id)
    if not (body and body.reply):
        return None
    return Answer(attempt.step, attempt.id, jsonio.load(body.reply, Reply), replayed)


def keep_request(tx: Tx, routed: RoutedRequest, step: str, now: float) -> None:
    bodies.keep_request(tx, step, KeptRequest(routed.incoming.dialect, routed.incoming.body), now)


def last_attempt(tx: Tx, routed: RoutedRequest, step: Step, owner: str, now: float) -> Attempt | Elsewhere:
    """Ended, if it was an orphan. If another replica runs it, the request is noted as waiting for it."""
    attempt = attempts.get(tx, step.attempt)
    if attempt.state not in OPEN:
        return attempt
    if not recovery.runs_elsewhere(tx, attempt, owner, now):
        return recovery.recover(tx, attempt, now)
    steps.note_follower(tx, step.id, now)
    return Elsewhere(attempt, step.idempotency_key or routed.incoming.idempotency_key)


def repeat(
    tx: Tx, routed: RoutedRequest, step: Step, owner: str, now: float
) -> Answer | Begun | Elsewhere | Stop | None:
    """What the request gets as a repeat of this step. None: it is a new step."""
    attempt = last_attempt(tx, routed, step, owner, now)
    if isinstance(attempt, Elsewhere):
        return attempt
    step = steps.get(tx, step.id)  # ending an orphan changes it
    match repeats.decide(_earlier(step, attempt), _this(routed), now):
        case Action.NEW_STEP:
            return None
        case Action.REPLAY:
            return stored_answer(tx, attempt, replayed=True)
        case Action.NEW_ATTEMPT:
            attempt = reserve(tx, routed, step.id, Purpose.RESEND, owner, now)
            return Begun(attempt, step.idempotency_key or routed.incoming.idempotency_key)
        case Action.OUTCOME_UNKNOWN:
            keep_request(tx, routed, step.id, now)
            return stops.unknown(attempt)
        case Action.CALLS_OUTSTANDING:
            steps.update(tx, step.id, repeated_at=now)
            return stops.calls_outstanding(attempt)
        case Action.STRUCK_OUT:
            return stops.struck_out(attempt)


def _earlier(step: Step, attempt: Attempt) -> Earlier:
    return Earlier(
        state=attempt.state,
        ended_at=attempt.ended_at or attempt.created_at,
        idempotency_key=step.idempotency_key,
        delivered_at=step.delivered_at,
        streamed=bool(step.streamed),
        awaits_results=bool(step.awaits_results),
        strikes=step.strikes,
    )


def _this(routed: RoutedRequest) -> Repeat:
    return Repeat(
        idempotency_key=routed.incoming.idempotency_key,
        sdk_retry=routed.incoming.sdk_retry,
        stream=routed.request.stream,
        in_conversation=bool(routed.session)
        or any(each.role == "assistant" for each in routed.request.messages),
        account=routed.route.account,
        resend_unknown=routed.route.settings.on_unknown == "resend",
    )


def _binds_its_key(attempt: Attempt, now: float) -> bool:
    """A request that came to nothing may be corrected under the same key."""
    recent = now - (attempt.ended_at or now) < repeats.REPLAY_UNDELIVERED
    return recent and attempt.state in (*OPEN, State.ACCEPTED)


def _open_step(tx: Tx, routed: RoutedRequest, owner: str, now: float) -> Begun:
    attempt = _reserve(tx, routed, new_id(), Purpose.ANSWER, owner, now)
    step = Step(
        id=attempt.step,
        client=routed.incoming.client,
        session=routed.session,
        provider=routed.route.name,
        model=routed.model.id,
        request_key=routed.key,
        idempotency_key=routed.incoming.idempotency_key,
        history=routed.trail[-1],
        messages=len(routed.request.messages),
        catalogue=routed.toolset.key,
        created_at=now,
        attempt=attempt.id,
        loose_calls=int(routed.request.loose_calls),
    )
    steps.insert(tx, step)
    prefixes.note(tx, routed, step.id)
    bodies.keep_catalogue(tx, routed.toolset.key, routed.toolset.data)
    if routed.route.keeps_requests:
        keep_request(tx, routed, step.id, now)
    return Begun(attempt, step.idempotency_key)


def _reserve(tx: Tx, routed: RoutedRequest, step: str, purpose: Purpose, owner: str, now: float) -> Attempt:
    attempt = Attempt(
        id=new_id(),
        step=step,
        provider=routed.route.name,
        model=routed.model.id,
        on_account=int(routed.route.account),
        state=State.RESERVED,
        purpose=purpose,
        owner=owner,
        lease_until=now + routed.route.settings.timeout,
        created_at=now,
    )
    attempts.insert(tx, attempt)
    return attempt


def _note_results(tx: Tx, routed: RoutedRequest) -> None:
    messages = routed.request.messages
    last = next((i for i in reversed(range(len(messages))) if messages[i].role == "assistant"), None)
    if last is not None and messages[last].calls:
        steps.note_results(
            tx, routed.incoming.client, routed.session, keys.mark(messages[last]), routed.trail[last]
        )


def _latest(tx: Tx, routed: RoutedRequest, now: float) -> Step | None:
    """A reply on offer takes the place of an identical step that has none, such as one that met a pause."""
    step = steps.latest(tx, routed.key)
    if (step and step.mark) or not (offered := _take_offer(tx, routed, now)):
        return step
    if step and step.id != offered.id:
        steps.update(tx, step.id, request_key=f"answered by {offered.id}")
    return offered


def _take_offer(tx: Tx, routed: RoutedRequest, now: float) -> Step | None:
    """A recovered reply that the user has confirmed goes to its history plus new user messages, once."""
    asker = (routed.incoming.client, routed.session, routed.route.name, routed.model.id, routed.toolset.key)
    count = len(routed.request.messages)
    for step in steps.on_offer(tx, now):
        if (step.client, step.session, step.provider, step.model, step.catalogue) != asker:
            continue
        if routed.extends(step.history, step.messages):
            link = step.link and jsonio.dumps(jsonio.load(step.link, Link).skipping(count - step.messages))
            now_answers = {
                "request_key": routed.key,
                "history": routed.trail[-1],
                "messages": count,
                "link": link,
            }
            steps.update(tx, step.id, offered_until=None, idempotency_key=None, **now_answers)
            return steps.get(tx, step.id)
    return None
