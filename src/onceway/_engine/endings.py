"""How an attempt ended, in the terms that `next_attempt` decides by."""

import zlib
from contextlib import suppress
from email.utils import parsedate_to_datetime

from onceway._core.errors import Stop
from onceway._core.events import Refused
from onceway._core.states import State
from onceway._engine.next_attempt import Ending, Outcome
from onceway._engine.outcomes import CANCELLED
from onceway._store.attempts import Attempt
from onceway._toolcalls.judge import Rejected

# The finishes by which a provider says that it failed, not that it would not answer.
_PASSING_FAULTS = frozenset(
    {"error", "abort", "aborted", "insufficient_system_resource", "network_error", "server_error", "timeout"}
)
_ABOUT_THE_REQUEST = frozenset(
    {"invalid_request_error", "authentication_error", "unsupported_tool", "local_prompt_too_large"}
    | {"unknown_history", "conversation_context_exceeded", "context_length_exceeded"}
)
_REFUSALS = {"busy": Ending.BUSY, "unreachable": Ending.UNREACHABLE}


def outcome(attempt: Attempt, ending: Ending | None = None, retry_after: str | None = None) -> Outcome:
    """Without an `ending`, it is as much as the journal tells, which is all that a repeat needs."""
    at = attempt.ended_at or attempt.created_at
    return Outcome(
        ending=ending or _recorded(attempt),
        target=attempt.target,
        purpose=attempt.purpose,
        at=at,
        retry_after=_seconds(retry_after, at) if retry_after else 0,
        jitter=zlib.crc32(attempt.id.encode()) / 2**32,
    )


def of_refusal(refusal: Refused) -> Ending:
    return Ending.UNAVAILABLE if refusal.cause else _REFUSALS.get(refusal.code, Ending.REFUSED)


def of_stop(stop: Stop) -> Ending:
    """For one that the bridge itself raised before sending."""
    if stop.retryable:
        return Ending.UNREACHABLE
    return Ending.REFUSED if stop.code in _ABOUT_THE_REQUEST else Ending.UNAVAILABLE


def of_rejection(rejected: Rejected, finish: str, *, continuable: bool) -> Ending:
    if finish in _PASSING_FAULTS:
        return Ending.FAULT
    if rejected.cut_call and continuable:
        return Ending.CUT_CALL
    return Ending.INVALID if rejected.repairable else Ending.WITHHELD


def _recorded(attempt: Attempt) -> Ending:
    match attempt.state:
        case State.UNKNOWN:
            return Ending.UNKNOWN
        case State.REJECTED:
            return Ending.FAULT if attempt.code == "upstream_failure" else Ending.WITHHELD
        case State.REFUSED | State.DROPPED if attempt.code != CANCELLED:
            return Ending.REFUSED
    return Ending.CLOSED


def _seconds(retry_after: str, now: float) -> float:
    """The header holds seconds or a date."""
    with suppress(ValueError):
        return max(float(retry_after), 0)
    with suppress(ValueError):
        return max(parsedate_to_datetime(retry_after).timestamp() - now, 0)
    return 0
