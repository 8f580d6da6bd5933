"""One attempt in five plain lines: what it was, how it ended, why, what it cost, and the way on."""

import re
from collections.abc import Mapping
from contextlib import suppress

from onceway._core import remedies
from onceway._core.settings import ProviderSettings
from onceway._core.states import State
from onceway._engine import receipts
from onceway._ledger.ledger import Booking, bookings
from onceway._operator.remedies import stop_of
from onceway._pricing.billing import Tokens
from onceway._store import steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._store.steps import Step

_OUTCOMES = {
    State.RESERVED: "It is waiting to be sent",
    State.SENT: "The provider is generating",
    State.RECEIVED: "The reply is being judged",
    State.ACCEPTED: "The reply was accepted",
    State.REJECTED: "The reply was rejected",
    State.REFUSED: "It was refused",
    State.UNKNOWN: "The outcome is unknown",
    State.ABANDONED: "It was abandoned",
    State.DROPPED: "It was dropped",
}


def lines(tx: Tx, attempt: Attempt, providers: Mapping[str, ProviderSettings], now: float) -> dict[str, str]:
    """Each under its label. They may quote a provider or a model."""
    step, booking = steps.get(tx, attempt.step), bookings(tx, [attempt.id]).get(attempt.id)
    return {
        "Attempt": f"{attempt.id}, {attempt.purpose}, {attempt.target}",
        "Outcome": _outcome(attempt, step, booking),
        "Details": _details(attempt),
        "Spent": _spent(attempt, booking),
        "Next": _next(tx, attempt, step, providers, now),
    }


def _outcome(attempt: Attempt, step: Step, booking: Booking | None) -> str:
    said = _OUTCOMES[attempt.state]
    if attempt.state is State.ACCEPTED:
        calls = booking.calls if booking else 0
        said += f" with {calls} tool call{'' if calls == 1 else 's'}" if calls else ""
        return f"{said}, and {'has not been' if step.delivered_at is None else 'was'} delivered."
    said += f" ({attempt.code})" if attempt.code else ""
    sentences = re.split(r"(?<=\.) ", attempt.reason or "")
    reason = " ".join(each for each in sentences if f"`onceway show {attempt.id}`" not in each)  # it is here
    return f"{said}: {reason.rstrip('.')}." if reason else f"{said}."


def _details(attempt: Attempt) -> str:
    said = [attempt.detail, attempt.rules and f"rules used: {attempt.rules}"]
    with suppress(ValueError):
        receipt = receipts.of(attempt)
        said += [receipt.passage.why if receipt.passage else None, *receipt.notes]
    return "; ".join(filter(None, said)) or "None."


def _spent(attempt: Attempt, booking: Booking | None) -> str:
    if not booking or booking.usage_state == "void":
        return "Nothing yet." if attempt.state is State.RESERVED else "Nothing was generated."
    if cost := booking.cost:
        money = f"{cost.currency} {cost.amount} ({cost.basis})"
    elif held := booking.reservation:
        money = f"The cost is unknown, and caps count {held.currency} {held.amount} for it"
    else:
        money = "It has no price"
    return f"{_tokens(booking.usage)}. {money}."


def _tokens(usage: Tokens | None) -> str:
    if usage is None or (usage.input_tokens, usage.output_tokens) == (None, None):
        return "No count of tokens"
    given, output = (
        "unknown" if count is None else f"{count:,}" for count in (usage.input_tokens, usage.output_tokens)
    )
    hits = f" ({usage.cache_hit_tokens:,} from the cache)" if usage.cache_hit_tokens else ""
    return f"Tokens: {given} in{hits}, {output} out"


def _next(tx: Tx, attempt: Attempt, step: Step, providers: Mapping[str, ProviderSettings], now: float) -> str:
    if step.attempt != attempt.id:
        return f"Its step went on: `onceway show {step.attempt}`."
    if attempt.state in (State.RESERVED, State.SENT):
        return f"Wait, or run `onceway cancel {attempt.id}`."
    if attempt.code or (step.awaits_results and step.repeated_at):
        stop = stop_of(tx, attempt, providers, now)
        if way_on := remedies.command(stop.remedy, stop.attempt):
            return way_on
    nothing = "Nothing is held." if attempt.code else "Nothing to do."
    return f"{nothing} `onceway show {attempt.id} --full` gives the receipt."
