"""What pauses an account: any refusal, an unknown outcome, or a reply that looped."""

from onceway._core.events import Refused
from onceway._core.states import State
from onceway._providers.sites.codes import TAB_HITCHES
from onceway._store import accounts
from onceway._store.attempts import Attempt
from onceway._store.database import Tx

FULL = "conversation_context_exceeded"
LOOPED = "stream_repeated_tool_framing"
# The refusals that say nothing about the account's standing.
_HARMLESS = frozenset({"unreachable", "login_required", FULL, "chat_missing", *TAB_HITCHES})
_YEAR_2100 = 4_102_444_800


def on_end(tx: Tx, attempt: Attempt, now: float) -> None:
    """For every attempt that ends, live or after a crash. Pacing runs from the end of a generation."""
    if not attempt.on_account:
        return
    if attempt.sent_at is not None:
        accounts.update(tx, attempt.provider, active_at=now)
    if attempt.code and (attempt.state is State.UNKNOWN or attempt.code == LOOPED):
        accounts.pause(tx, attempt.provider, attempt.code, attempt.id, now)


def on_refusal(tx: Tx, attempt: Attempt, refusal: Refused, now: float) -> bool:
    """Returns whether it pauses the account."""
    if pauses := refusal.code not in _HARMLESS and refusal.cause != "certificate":
        accounts.pause(
            tx,
            attempt.provider,
            refusal.code,
            attempt.id,
            now,
            until=end_of(refusal, now),
            advice=refusal.advice,
        )
    return pauses


def end_of(refusal: Refused, now: float) -> float | None:
    """When the site says that its refusal ends, if that is a date at all."""
    until = (
        now + int(refusal.retry_after)
        if refusal.retry_after and refusal.retry_after.isdecimal()
        else refusal.until
    )
    return until if until and 0 < until < _YEAR_2100 else None
