"""Finish the attempts that nobody is running any more. Nothing is sent."""

from collections.abc import Callable, Iterable, Set
from contextlib import suppress
from functools import cache

from onceway._core import jsonio
from onceway._core.clock import MINUTE
from onceway._core.events import Lost
from onceway._core.states import OPEN, State
from onceway._engine import outcomes, receipts, toolsets
from onceway._engine.backend import OnEnd, Services
from onceway._engine.verdicts import StoredReply, verdict
from onceway._store import attempts, bodies
from onceway._store.attempts import Attempt, Overtaken
from onceway._store.database import Tx
from onceway._toolcalls.judge import Accepted, Rejected

_UNREADABLE = Rejected("invalid_tool_response", "its record cannot be read", "", None, False, False)
_LEEWAY = MINUTE  # after its lease, before the attempt of a replica that is connected but frozen is ended


def recover_all(tx: Tx, on_end: OnEnd, now: float) -> list[Attempt]:
    """Only for whoever holds the claim on a SQLite home, since every open attempt is then an orphan."""
    return [recover(tx, attempt, on_end, now) for attempt in attempts.still_open(tx)]


def record_refusals(tx: Tx, refusals: Iterable[Callable[[Tx], object]]) -> None:
    for record in refusals:
        with suppress(Overtaken):  # its commit had lost only the acknowledgement
            record(tx)


def recover_own(tx: Tx, ids: Iterable[str], services: Services, now: float) -> list[Attempt]:
    found = filter(None, (attempts.find(tx, attempt) for attempt in ids))
    own = [each for each in found if each.state in OPEN and each.owner == services.owner]
    return [recover(tx, each, services.on_end, now) for each in own]


def orphans(tx: Tx, now: float, owner: str, running: Set[str]) -> list[Attempt]:
    """The open attempts that nobody runs. `owner` is the bridge that asks, and `running` are its steps."""
    is_present = cache(tx.connection.is_present)

    def is_run(attempt: Attempt) -> bool:
        if attempt.owner == owner:
            return attempt.step in running
        return _is_leased(attempt, now) and is_present(attempt.owner)

    return [attempt for attempt in attempts.still_open(tx) if not is_run(attempt)]


def runs_elsewhere(tx: Tx, attempt: Attempt, owner: str, now: float) -> bool:
    """Whether an open attempt is another replica's. That one may be dead, but only a sweep decides so."""
    return tx.connection.shared and attempt.owner != owner and _is_leased(attempt, now)


def recover(tx: Tx, attempt: Attempt, on_end: OnEnd, now: float) -> Attempt:
    on_end(tx, attempt := _ended(tx, attempt, now), now)
    return attempt


def _ended(tx: Tx, attempt: Attempt, now: float) -> Attempt:
    if attempt.state is State.RESERVED:
        return outcomes.refuse(tx, attempt, None, "the bridge stopped before sending it", "", now)
    if attempt.state is State.SENT:
        return outcomes.lose(tx, attempt, Lost("the bridge stopped before it had stored a reply"), now)
    found = _judged_again(tx, attempt)
    if isinstance(found, Accepted):
        return outcomes.accept(tx, attempt, found, now)
    return outcomes.reject(tx, attempt, found, now)


def _is_leased(attempt: Attempt, now: float) -> bool:
    return now < attempt.lease_until + _LEEWAY


def _judged_again(tx: Tx, attempt: Attempt) -> Accepted | Rejected:
    body = bodies.body(tx, attempt.id)
    try:
        receipt = receipts.of(attempt)
        stored = jsonio.load(body.raw if body else b"", StoredReply)
        catalogue = toolsets.stored(bodies.catalogue(tx, receipt.catalogue) or b"")
    except ValueError:
        return _UNREADABLE
    return verdict(stored, receipt.contract, catalogue, attempt.id)
