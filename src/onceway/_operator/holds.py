"""Lift what holds a step or a provider. Each action is logged, and doing one twice does no harm."""

from onceway._core.clock import MINUTE
from onceway._core.errors import Problem
from onceway._core.states import OPEN, State
from onceway._store import accounts, attempts, events, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

OFFER = 10 * MINUTE


def named(tx: Tx, name: str) -> Attempt:
    """The attempt with this id, or else the latest attempt of the step with this id."""
    name = name.strip().removeprefix("chatcmpl-")
    if name.isprintable():  # a store takes neither a NUL nor a lone surrogate
        step = steps.find(tx, name)
        if attempt := attempts.find(tx, step.attempt if step else name):
            return attempt
    raise Problem(f"The journal has no attempt {name}. `onceway attempts` lists them.")


def release(tx: Tx, name: str, now: float) -> str:
    attempt = named(tx, name)
    if attempt.state in OPEN:
        raise Problem(f"Attempt {attempt.id} is still running, so there is nothing to release yet.")
    step = steps.get(tx, attempt.step)
    if attempt.state is State.UNKNOWN:
        attempts.move(tx, attempt, State.ABANDONED)
    elif not (step.strikes or (step.awaits_results and step.repeated_at)):
        return f"Attempt {attempt.id} holds nothing."
    steps.update(tx, step.id, strikes=0, awaits_results=0)
    events.append(tx, now, attempt.provider, "release", attempt.id)
    paused = accounts.get(tx, attempt.provider).pause_code
    still = f" The provider stays paused until `onceway resume {attempt.provider}`." if paused else ""
    return f"Released {attempt.id}. The same request now makes a new attempt. Its spend stays booked.{still}"


def cancel(tx: Tx, name: str, now: float) -> Attempt:
    """Any of a step's attempts names the one that is running, since a stream is known by its first."""
    attempt = attempts.get(tx, steps.get(tx, named(tx, name).step).attempt)
    if attempt.state not in (State.RESERVED, State.SENT):
        raise Problem(f"Attempt {attempt.id} is {attempt.state}, so there is nothing to cancel.")
    events.append(tx, now, attempt.provider, events.CANCEL, attempt.id)
    return attempt


def resume(tx: Tx, provider: str, now: float) -> str:
    account = accounts.get(tx, provider)
    if not account.pause_code:
        return f"Provider {provider} is not paused."
    accounts.update(tx, provider, pause_code=None, pause_attempt=None, paused_at=None)
    events.append(tx, now, provider, "resume", account.pause_attempt)
    return f"Resumed {provider}, which was paused for {account.pause_code}. Its counters are unchanged."


def offer(tx: Tx, attempt: Attempt, now: float) -> str:
    """The user has seen a recovered reply's calls, and agrees to them."""
    if steps.get(tx, attempt.step).delivered_at is not None:
        raise Problem(f"The reply of attempt {attempt.id} has already been delivered.")
    steps.update(tx, attempt.step, offered_until=now + OFFER)
    events.append(tx, now, attempt.provider, "confirm", attempt.id)
    return 'Send any message in that session within 10 minutes, such as "continue", and it gets this reply.'
