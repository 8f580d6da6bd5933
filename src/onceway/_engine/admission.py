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
from onceway._engine.job import Job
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


def admit(tx: Tx, job: Job, owner: str, now: float) -> Answer | Begun | Elsewhere | Stop:
    """Call this only when no flight of this process could serve the request."""
    _note_results(tx, job)
    key = job.order.idempotency_key
    step = steps.under_key(tx, job.order.client, key) if key else None
    if step and step.request_key != job.key:
        if _binds_its_key(attempt := attempts.get(tx, step.attempt), now):
            return stops.key_reused(attempt)
        step = None
    step = step or _latest(tx, job, now)
    if step and repeats.may_share(step.idempotency_key, key) and (found := repeat(tx, job, step, owner, now)):
        if key:
            steps.claim_key(tx, step.id, key)
        return found
    return _open_step(tx, job, owner, now)


def reserve(tx: Tx, job: Job, step: str, purpose: Purpose, owner: str, now: float) -> Attempt:
    """A further attempt for a step."""
    attempt = _reserve(tx, job, step, purpose, owner, now)
    steps.update(tx, step, attempt=attempt.id)
    return attempt


def stored_answer(tx: Tx, attempt: Attempt, *, replayed: bool) -> Answer | None:
    body = bodies.body(tx, attempt.id)
    if not (body and body.reply):
        return None
    return Answer(attempt.step, attempt.id, jsonio.load(body.reply, Reply), replayed)


def keep_request(tx: Tx, job: Job, step: str, now: float) -> None:
    bodies.keep_request(tx, step, KeptRequest(job.order.dialect, job.order.body), now)


def last_attempt(tx: Tx, job: Job, step: Step, owner: str, now: float) -> Attempt | Elsewhere:
    """Ended, if it was an orphan. If another replica runs it, the request is noted as waiting for it."""
    attempt = attempts.get(tx, step.attempt)
    if attempt.state not in OPEN:
        return attempt
    if not recovery.runs_elsewhere(tx, attempt, owner, now):
        return recovery.recover(tx, attempt, now)
    steps.note_follower(tx, step.id, now)
    return Elsewhere(attempt, step.idempotency_key or job.order.idempotency_key)


def repeat(tx: Tx, job: Job, step: Step, owner: str, now: float) -> Answer | Begun | Elsewhere | Stop | None:
    """What the request gets as a repeat of this step. None: it is a new step."""
    attempt = last_attempt(tx, job, step, owner, now)
    if isinstance(attempt, Elsewhere):
        return attempt
    step = steps.get(tx, step.id)  # ending an orphan changes it
    match repeats.decide(_earlier(step, attempt), _this(job), now):
        case Action.NEW_STEP:
            return None
        case Action.REPLAY:
            return stored_answer(tx, attempt, replayed=True)
        case Action.NEW_ATTEMPT:
            attempt = reserve(tx, job, step.id, Purpose.RESEND, owner, now)
            return Begun(attempt, step.idempotency_key or job.order.idempotency_key)
        case Action.OUTCOME_UNKNOWN:
            keep_request(tx, job, step.id, now)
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


def _this(job: Job) -> Repeat:
    return Repeat(
        idempotency_key=job.order.idempotency_key,
        sdk_retry=job.order.sdk_retry,
        stream=job.request.stream,
        in_conversation=bool(job.session) or any(each.role == "assistant" for each in job.request.messages),
        account=job.route.account,
        resend_unknown=job.route.settings.on_unknown == "resend",
    )


def _binds_its_key(attempt: Attempt, now: float) -> bool:
    """A request that came to nothing may be corrected under the same key."""
    recent = now - (attempt.ended_at or now) < repeats.REPLAY_UNDELIVERED
    return recent and attempt.state in (*OPEN, State.ACCEPTED)


def _open_step(tx: Tx, job: Job, owner: str, now: float) -> Begun:
    attempt = _reserve(tx, job, new_id(), Purpose.ANSWER, owner, now)
    step = Step(
        id=attempt.step,
        client=job.order.client,
        session=job.session,
        provider=job.route.name,
        model=job.model.id,
        request_key=job.key,
        idempotency_key=job.order.idempotency_key,
        history=job.trail[-1],
        messages=len(job.request.messages),
        catalogue=job.toolset.key,
        created_at=now,
        attempt=attempt.id,
        loose_calls=int(job.request.loose_calls),
    )
    steps.insert(tx, step)
    prefixes.note(tx, job, step.id)
    bodies.keep_catalogue(tx, job.toolset.key, job.toolset.data)
    if job.route.keeps_requests:
        keep_request(tx, job, step.id, now)
    return Begun(attempt, step.idempotency_key)


def _reserve(tx: Tx, job: Job, step: str, purpose: Purpose, owner: str, now: float) -> Attempt:
    attempt = Attempt(
        id=new_id(),
        step=step,
        provider=job.route.name,
        model=job.model.id,
        on_account=int(job.route.account),
        state=State.RESERVED,
        purpose=purpose,
        owner=owner,
        lease_until=now + job.route.settings.timeout,
        created_at=now,
    )
    attempts.insert(tx, attempt)
    return attempt


def _note_results(tx: Tx, job: Job) -> None:
    messages = job.request.messages
    last = next((i for i in reversed(range(len(messages))) if messages[i].role == "assistant"), None)
    if last is not None and messages[last].calls:
        steps.note_results(tx, job.order.client, job.session, keys.mark(messages[last]), job.trail[last])


def _latest(tx: Tx, job: Job, now: float) -> Step | None:
    """A reply on offer takes the place of an identical step that has none, such as one that met a pause."""
    step = steps.latest(tx, job.key)
    if (step and step.mark) or not (offered := _take_offer(tx, job, now)):
        return step
    if step and step.id != offered.id:
        steps.update(tx, step.id, request_key=f"answered by {offered.id}")
    return offered


def _take_offer(tx: Tx, job: Job, now: float) -> Step | None:
    """A recovered reply that the user has confirmed goes to its history plus new user messages, once."""
    asker = (job.order.client, job.session, job.route.name, job.model.id, job.toolset.key)
    count = len(job.request.messages)
    for step in steps.on_offer(tx, now):
        if (step.client, step.session, step.provider, step.model, step.catalogue) != asker:
            continue
        if job.extends(step.history, step.messages):
            link = step.link and jsonio.dumps(jsonio.load(step.link, Link).skipping(count - step.messages))
            now_answers = {"request_key": job.key, "history": job.trail[-1], "messages": count, "link": link}
            steps.update(tx, step.id, offered_until=None, idempotency_key=None, **now_answers)
            return steps.get(tx, step.id)
    return None
