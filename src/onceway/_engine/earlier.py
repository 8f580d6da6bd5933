"""Find the stored step that a request may be a repeat of."""

from collections.abc import Set

from onceway._conversations.links import Link
from onceway._core import jsonio
from onceway._core.agents import Agent
from onceway._core.messages import Message
from onceway._core.states import OPEN, State
from onceway._engine import repeats
from onceway._engine.repeats import Earlier, Repeat
from onceway._engine.routed import RoutedRequest
from onceway._store import attempts, sessions, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._store.steps import Step

_DELIVERING = 10  # seconds that another replica is given to note the delivery of a reply


def find(tx: Tx, routed: RoutedRequest, attended: Set[str], owner: str, now: float) -> Step | None:
    """A reply on offer takes the place of an identical step that has none, such as one that met a pause."""
    step = steps.latest(tx, routed.key)
    step = step and (unclaimed(tx, routed, attended, owner, now) or step)
    if step and step.mark:
        return step
    if offered := _take_offer(tx, routed, now):
        if step and step.id != offered.id:
            steps.update(tx, step.id, request_key=f"answered by {offered.id}")
        return offered
    return step or _asked_again(tx, routed, now)


def unclaimed(tx: Tx, routed: RoutedRequest, attended: Set[str], owner: str, now: float) -> Step | None:
    """An identical step that is undelivered and has no client. One with a reply comes first."""
    for name in steps.undelivered(tx, routed.key, now - repeats.REPLAY_UNDELIVERED):
        if name in attended:
            continue
        step = steps.get(tx, name)
        shares = repeats.may_share(step.idempotency_key, routed.incoming.idempotency_key)
        if shares and not has_client_elsewhere(tx, step, attempts.get(tx, step.attempt), owner, now):
            return step
    return None


def has_client_elsewhere(tx: Tx, step: Step, attempt: Attempt, owner: str, now: float) -> bool:
    if not tx.connection.shared or attempt.owner == owner or step.left_at is not None:
        return False
    delivering = attempt.state is State.ACCEPTED and now - (attempt.ended_at or now) < _DELIVERING
    return (attempt.state in OPEN or delivering) and tx.connection.is_present(attempt.owner)


def described(step: Step, attempt: Attempt, *, has_client: bool) -> Earlier:
    return Earlier(
        idempotency_key=step.idempotency_key,
        streamed=bool(step.streamed),
        has_client=has_client,
        accepted_at=attempt.ended_at if attempt.state is State.ACCEPTED else None,
        delivered_at=step.delivered_at,
        awaits_results=bool(step.awaits_results),
    )


def repeat_of(routed: RoutedRequest) -> Repeat:
    incoming, traits = routed.incoming, routed.first.provider.backend.traits
    messages = routed.request.messages
    return Repeat(
        idempotency_key=incoming.idempotency_key,
        sdk_retry=incoming.sdk_retry,
        stream=routed.request.stream,
        in_conversation=bool(routed.session) or any(each.role == "assistant" for each in messages),
        may_sample=traits.samples and incoming.agent is None,
        replays_calls=traits.replays_calls,
    )


def _take_offer(tx: Tx, routed: RoutedRequest, now: float) -> Step | None:
    """A recovered reply that the user has confirmed goes to its history plus new user messages, once."""
    for step in steps.on_offer(tx, now):
        if _same_asker(step, routed) and routed.extends(step.history, step.messages):
            skipped = len(routed.request.messages) - step.messages
            link = step.link and jsonio.dumps(jsonio.load(step.link, Link).skipping(skipped))
            return _taken_over(tx, step, routed, offered_until=None, idempotency_key=None, link=link)
    return None


def _asked_again(tx: Tx, routed: RoutedRequest, now: float) -> Step | None:
    """An agent that is asked to send again may add the partial reply and a note, or drop an option."""
    agent = routed.incoming.agent
    if not (agent and routed.session and routed.first.provider.backend.policy.recovers):
        return None
    for step in sessions.lately_struck(tx, routed.session):
        same_start = step.messages < len(routed.trail) and routed.trail[step.messages] == step.history
        added = routed.request.messages[step.messages :]
        if same_start and _same_asker(step, routed) and all(_is_left_over(each, agent) for each in added):
            return None if attempts.get(tx, step.attempt).state in OPEN else _taken_over(tx, step, routed)
    return None


def _is_left_over(message: Message, agent: Agent) -> bool:
    if message.role == "assistant":
        return not message.calls
    return message.role != "tool" and bool(agent.cut_note) and agent.cut_note in message.text


def _same_asker(step: Step, routed: RoutedRequest) -> bool:
    same = (step.client, step.session, step.catalogue) == (
        routed.incoming.client,
        routed.session,
        routed.toolset.key,
    )
    return same and f"{step.provider}/{step.model}" in routed.targets


def _taken_over(tx: Tx, step: Step, routed: RoutedRequest, **columns: object) -> Step:
    """From now on the step answers this request."""
    steps.lock(tx, step)
    length = len(routed.request.messages)
    steps.update(tx, step.id, request_key=routed.key, history=routed.trail[-1], messages=length, **columns)
    return steps.get(tx, step.id)
