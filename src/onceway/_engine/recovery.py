"""Finish the attempts that nobody is running any more. Nothing is sent."""

from collections.abc import Iterable

from onceway._core import jsonio
from onceway._core.states import OPEN, State
from onceway._engine import outcomes, receipts, toolsets
from onceway._engine.verdicts import Held, verdict
from onceway._providers.protocol import Lost
from onceway._store import attempts, bodies
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._toolcalls.judge import Accepted, Rejected

_UNREADABLE = Rejected("invalid_tool_response", "its record cannot be read", "", None, False, False)


def recover_all(tx: Tx, now: float) -> list[Attempt]:
    """Only for whoever holds the claim on the home, since every open attempt is then an orphan."""
    return [recover(tx, attempt, now) for attempt in attempts.still_open(tx)]


def recover_these(tx: Tx, ids: Iterable[str], now: float) -> list[Attempt]:
    found = filter(None, (attempts.find(tx, attempt) for attempt in ids))
    return [recover(tx, attempt, now) for attempt in found if attempt.state in OPEN]


def recover(tx: Tx, attempt: Attempt, now: float) -> Attempt:
    if attempt.state is State.RESERVED:
        return outcomes.refuse(tx, attempt, None, "the bridge stopped before sending it", "", now)
    if attempt.state is State.SENT:
        return outcomes.lose(tx, attempt, Lost("the bridge stopped before it had stored a reply"), now)
    found = _judged_again(tx, attempt)
    if isinstance(found, Accepted):
        return outcomes.accept(tx, attempt, found, now)
    return outcomes.reject(tx, attempt, found, now)


def _judged_again(tx: Tx, attempt: Attempt) -> Accepted | Rejected:
    body = bodies.body(tx, attempt.id)
    try:
        receipt = receipts.of(attempt)
        held = jsonio.load(body.raw if body else b"", Held)
        catalogue = toolsets.stored(bodies.catalogue(tx, receipt.catalogue) or b"")
    except ValueError:
        return _UNREADABLE
    return verdict(held, receipt.contract, catalogue, attempt.id)
