"""What a client is told when a step stops: what happened, what was spent, and the way on."""

import math

from onceway._core.errors import Stop
from onceway._core.events import Refused
from onceway._core.remedies import Action, Spent
from onceway._core.states import State
from onceway._core.wording import COMPACT, duration, is_neutral, neutral
from onceway._engine import endings
from onceway._engine.next_attempt import History, Hold, Policy, next_attempt
from onceway._engine.outcomes import UNKNOWN
from onceway._providers import tls
from onceway._store import attempts, steps
from onceway._store.attempts import Attempt
from onceway._store.database import StoreError, Tx

UNREACHABLE = "provider_unreachable"

# For each cause of a refusal: what the provider did, and what the user can do about it.
_CAUSES = {
    "key": ("does not accept its key", "Put a valid key in the home's `.env`, or where the bridge reads it."),
    "access": (
        "does not allow this request with its key",
        "Check there what the key may use, and from where.",
    ),
    "balance": ("says that the account has no balance left", "Add funds there."),
    "quota": (
        "says that the account has used up its allowance or balance",
        "Raise it there, or wait until it renews.",
    ),
    "certificate": (tls.UNTRUSTED, tls.REMEDY),
}


def of(tx: Tx, attempt: Attempt, policy: Policy, now: float) -> Stop:
    """From the journal alone, so that the client and `continue` are given the same."""
    message, spent = _happened(tx, attempt)
    if hold := hold_on(tx, attempt, policy, now):
        advice, remedy = _held(hold), (Action("release", attempt.id),)
    elif attempt.state in (State.REFUSED, State.DROPPED):
        return Stop(attempt.code or UNKNOWN, message, spent=spent, attempt=attempt.id)
    else:
        advice, remedy = "", (Action("send", attempt.id),)
    return Stop(attempt.code or UNKNOWN, message, advice, spent=spent, remedy=remedy, attempt=attempt.id)


def hold_on(tx: Tx, attempt: Attempt, policy: Policy, now: float) -> Hold | None:
    """What would stop a repeat of its request now."""
    step = steps.get(tx, attempt.step)
    if step.attempt != attempt.id or step.mark or attempt.ended_at is None:
        return None
    history = History(targets=(attempt.target,), counted=step.strikes, repeat=True)
    decision = next_attempt(history, endings.outcome(attempt), policy, now)
    return decision if isinstance(decision, Hold) else None


def ask_again(tx: Tx, attempt: Attempt) -> Stop:
    message, spent = _happened(tx, attempt)
    advice = "The request can be sent again."
    return Stop(attempt.code or UNKNOWN, message, advice, spent=spent, status=503, attempt=attempt.id)


def without_follow_up(withheld: Stop, follow_up: Attempt, its_own: Stop) -> Stop:
    """A reply was withheld, and its repair or continuation was not generated."""
    if follow_up.state is State.DROPPED and not its_own.retryable:
        why = f"it met this stop: {follow_up.reason}"
    else:
        why = f"the provider did not take it, as `onceway show {follow_up.id}` says."
    withheld.message += f" Its {follow_up.purpose} was not generated, because {why}"
    return withheld


def refused(attempt: Attempt, refusal: Refused) -> Stop:
    who, words = named(attempt.provider), quoted(refusal.detail)
    details = f"`onceway show {attempt.id}` has the details."
    if refusal.cause:
        did, advice = _CAUSES[refusal.cause]
        return Stop(refusal.code, f"{who} {did}{words}. Nothing was generated.", f"{advice} {details}")
    if refusal.code in ("busy", "unreachable"):
        state = "is busy" if refusal.code == "busy" else "could not be reached"
        message = f"{who} {state}{words}. Nothing was generated."
        return Stop(
            f"provider_{refusal.code}", message, f"The request can be sent again. {details}", status=503
        )
    if refusal.code == "context_length_exceeded":
        return Stop(refusal.code, f"{COMPACT} Nothing was generated.", f"Shorten the history. {details}")
    message = f"{who} refused the request{words}. Nothing was generated."
    return Stop(refusal.code, message, f"For its own words, run `onceway show {attempt.id}`.")


def calls_outstanding(attempt: Attempt) -> Stop:
    message = (
        "This request has been answered with tool calls, whose results have not come back. Nothing was sent."
    )
    advice, remedy = "Their results, or a new message, would end the hold.", (Action("release", attempt.id),)
    return Stop("calls_outstanding", message, advice, remedy=remedy, attempt=attempt.id)


def key_reused(attempt: Attempt) -> Stop:
    message = "The `Idempotency-Key` has been used for a different request. Nothing was sent."
    return Stop("invalid_request_error", message, "Give each request its own key.", attempt=attempt.id)


def not_started(attempt: Attempt, words: str) -> Stop:
    message = f"{named(attempt.provider)} could not start the generation{quoted(words)}. Nothing was sent."
    return Stop("upstream_failure", message, f"Run `onceway show {attempt.id}`.")


def cancelled() -> Stop:
    return Stop("cancelled", "The attempt was cancelled. Nothing was sent.")


def closing(*, joined: bool = False) -> Stop:
    message = f"The bridge is shutting down. {_cost(spent=False, joined=joined)}"
    return Stop("bridge_closing", message, "Start it with `onceway serve`.", status=503)


def closed_before_sending(tx: Tx, attempt: Attempt) -> Stop:
    """The step's earlier attempts may have generated."""
    stop = closing()
    stop.spent = _spent(tx, attempt)
    stop.message = _after(stop.message, stop.spent)
    return stop


def store_failure(error: StoreError, *, spent: bool, joined: bool = False) -> Stop:
    return Stop(
        "store_failure",
        f"The bridge's store {error.cause}. {_cost(spent=spent, joined=joined)}",
        f"{error.remedy} Then run `onceway status`.",
        status=503 if error.passing and not spent else 400,
    )


def forgotten(*, spent: bool) -> Stop:
    message = (
        f"The bridge's store was restarted, and has lost the start of this attempt. {_cost(spent=spent)}"
    )
    return Stop("store_failure", message, "Send the request again.", status=400 if spent else 503)


def taken_over(attempt: Attempt, *, spent: bool) -> Stop:
    cost = _cost(spent=spent)
    message = f"This replica lost touch with the store, and another has ended attempt {attempt.id}. {cost}"
    return Stop("store_failure", message, remedy=(Action("send", attempt.id),), attempt=attempt.id)


def bridge_fault() -> Stop:
    message = "The bridge met a fault of its own, which its log names. A generation may have been spent."
    return Stop("bridge_fault", message, "Run `onceway attempts` to see.")


def named(provider: str) -> str:
    return f"Provider {provider}" if is_neutral(f"provider {provider}") else "The provider"


def quoted(words: str | None) -> str:
    shown = neutral(words or "").strip().rstrip(".")
    return f" ({shown})" if shown else ""


def _happened(tx: Tx, attempt: Attempt) -> tuple[str, Spent]:
    """To the attempt, and what its whole step has spent."""
    spent = _spent(tx, attempt)
    count = f"{str(spent).capitalize()}."
    match attempt.state:
        case State.REJECTED:
            cause = f"{attempt.reason}{quoted(attempt.detail)}. No tool call was released"
            return (
                f"The reply of attempt {attempt.id} was withheld: {cause}. {count}",
                spent,
            )
        case State.ABANDONED if attempt.code != UNKNOWN:
            return f"Attempt {attempt.id} was closed: {attempt.reason}. {count}", spent
        case State.UNKNOWN | State.ABANDONED:
            return f"The outcome of attempt {attempt.id} is unknown: {attempt.reason}. {count}", spent
    message = attempt.reason if attempt.code else f"Attempt {attempt.id} is {attempt.state}."
    return _after(message or "", spent), spent


def _spent(tx: Tx, attempt: Attempt) -> Spent:
    states = [each.state for each in attempts.failed(tx, attempt.step)]
    return Spent(states.count(State.REJECTED), states.count(State.UNKNOWN) + states.count(State.ABANDONED))


def _after(message: str, spent: Spent) -> str:
    return f"{message} Before that, {spent}." if spent else message


def _held(hold: Hold) -> str:
    span = "" if math.isinf(hold.seconds) else f" for {duration(hold.seconds)}"
    if hold.exhausted:
        return f"That is all that `max_attempts` allows, so this step is held{span}."
    return f"So that it is not paid for twice, this step is held{span}."


def _cost(*, spent: bool, joined: bool = False) -> str:
    if joined:
        return "Another replica has this request, and may have sent it."
    return "A generation may have been spent." if spent else "Nothing was sent."
