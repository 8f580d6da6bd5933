"""The journal as commands and admin routes show it. The names of these fields are public."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from msgspec import structs

from onceway._core import jsonio, limits
from onceway._core.settings import ProviderSettings
from onceway._core.states import State
from onceway._engine import stops
from onceway._engine.next_attempt import EXHAUSTED_HOLD, UNKNOWN_HOLD
from onceway._engine.repeats import REPLAY_DELIVERED
from onceway._ledger import ledger
from onceway._operator.remedies import policy_of, stop_of, stop_of_pause
from onceway._store import accounts, attempts, bodies, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._store.steps import Step

Report = dict[str, Any]


def listing(tx: Tx, found: Sequence[Attempt]) -> list[Report]:
    booked = ledger.bookings(tx, [attempt.id for attempt in found])
    return [_summary(attempt, steps.get(tx, attempt.step), booked.get(attempt.id)) for attempt in found]


def details(tx: Tx, attempt: Attempt) -> Report:
    step, booking = steps.get(tx, attempt.step), ledger.bookings(tx, [attempt.id]).get(attempt.id)
    evidence, request = bodies.evidence(tx, attempt.id), bodies.request(tx, step.id)
    receipt = None
    with suppress(ValueError):
        receipt = jsonio.loads(attempt.receipt or b"")
    return {
        **_summary(attempt, step, booking),
        **(structs.asdict(booking) if booking else {}),
        "followed_by": step.attempt if step.attempt != attempt.id else None,
        "detail": attempt.detail,
        "fault_at": attempt.fault_at,
        "rules": (attempt.rules or "").split(),
        "conversation": attempt.conversation,
        "message": attempt.message,
        "receipt": receipt,
        "kept": {
            "request_bytes": len(request.body) if request else None,
            "reply": bodies.body(tx, attempt.id) is not None,
            "evidence_bytes": len(evidence.data) if evidence else None,
            "evidence_truncated": bool(evidence and evidence.truncated),
        },
    }


def holding(tx: Tx, providers: Mapping[str, ProviderSettings], now: float) -> list[Attempt]:
    """The attempts whose steps are held."""
    unsettled = attempts.lately_unsettled(tx, now - UNKNOWN_HOLD)
    stopped = {each.id: each for each in (*unsettled, *attempts.lately_struck(tx, now - EXHAUSTED_HOLD))}
    found = [each for each in stopped.values() if stops.hold_on(tx, each, policy_of(each, providers), now)]
    return found + [attempts.get(tx, each.attempt) for each in steps.outstanding(tx, now - REPLAY_DELIVERED)]


def status(tx: Tx, providers: Mapping[str, ProviderSettings], now: float) -> Report:
    held = [stop_of(tx, each, providers, now) for each in holding(tx, providers, now)]
    evidence = bodies.evidence_bytes(tx)
    return {
        "providers": [{"name": name, "kind": settings.kind} for name, settings in providers.items()],
        "pauses": [
            {
                "provider": account.provider,
                "code": account.pause_code,
                "attempt": account.pause_attempt,
                "since": _time(account.paused_at),
                "until": _time(account.pause_until),
                "message": str(stop_of_pause(tx, account, providers, now)),
            }
            for account in accounts.paused(tx)
        ],
        "held": [{"attempt": stop.attempt, "code": stop.code, "message": str(stop)} for stop in held],
        "open": [attempt.id for attempt in attempts.still_open(tx)],
        "evidence": {"bytes": evidence, "full": evidence >= limits.EVIDENCE_TOTAL_BYTES},
    }


def _summary(attempt: Attempt, step: Step, booking: ledger.Booking | None) -> Report:
    return {
        "id": attempt.id,
        "step": attempt.step,
        "token": step.client,
        "session": step.session or None,
        "provider": attempt.provider,
        "model": attempt.model,
        "state": attempt.state,
        "purpose": attempt.purpose,
        "code": attempt.code,
        "reason": attempt.reason,
        "created_at": _time(attempt.created_at),
        "sent_at": _time(attempt.sent_at),
        "ended_at": _time(attempt.ended_at),
        "delivered_at": _time(step.delivered_at if attempt.state is State.ACCEPTED else None),
        "usage": booking and booking.usage,
        "usage_state": booking and booking.usage_state,
        "cost": booking and booking.cost,
        "flags": booking.flags if booking else (),
    }


def _time(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
