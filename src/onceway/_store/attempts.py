"""Attempts: generations for a step. Every change of state goes through `move`."""

from msgspec import Struct, structs

from onceway._core.states import MOVES, Purpose, State
from onceway._store.database import Parameters, Tx


class Attempt(Struct, frozen=True, kw_only=True):
    id: str
    step: str
    provider: str
    model: str
    on_account: int = 0
    state: State
    purpose: Purpose
    owner: str
    lease_until: float
    created_at: float
    sent_at: float | None = None
    ended_at: float | None = None
    code: str | None = None
    reason: str | None = None
    detail: str | None = None
    fault_at: int | None = None
    rules: str | None = None
    conversation: str | None = None
    message: str | None = None
    receipt: bytes | None = None

    @property
    def target(self) -> str:
        return f"{self.provider}/{self.model}"

    @property
    def logged_model(self) -> str | None:
        """A log says nothing of what an account is used for."""
        return None if self.on_account else self.model


class Overtaken(Exception):
    """The attempt is no longer in the state that the caller saw."""


_SELECT = f"SELECT {', '.join(Attempt.__struct_fields__)} FROM attempts"
# Each as its partial index spells it, or the database would not use that index.
FAILED = (
    "(state = 'rejected' OR state = 'refused' OR state = 'unknown'"
    " OR state = 'abandoned' OR state = 'dropped')"
)
UNSETTLED = "(state = 'reserved' OR state = 'sent' OR state = 'received' OR state = 'unknown')"


def insert(tx: Tx, attempt: Attempt) -> None:
    tx.insert_row("attempts", attempt)


def move(tx: Tx, attempt: Attempt, state: State, **columns: object) -> Attempt:
    if state not in MOVES.get(attempt.state, ()):
        raise ValueError(f"no attempt goes from {attempt.state} to {state}")
    if not tx.updated("attempts", {"id": attempt.id, "state": attempt.state}, state=state, **columns):
        raise Overtaken(attempt.id)
    return structs.replace(attempt, state=state, **columns)


def locate(tx: Tx, attempt: str, conversation: str, message: str | None) -> None:
    tx.update("attempts", {"id": attempt}, conversation=conversation, message=message)


def get(tx: Tx, attempt: str) -> Attempt:
    (found,) = _select(tx, "WHERE id = ?", (attempt,))
    return found


def find(tx: Tx, attempt: str) -> Attempt | None:
    found = _select(tx, "WHERE id = ?", (attempt,))
    return found[0] if found else None


def unsettled(tx: Tx) -> list[Attempt]:
    """Those that are open or unknown, oldest first."""
    return sorted(_select(tx, f"WHERE {UNSETTLED}"), key=lambda attempt: attempt.created_at)


def lately_unsettled(tx: Tx, since: float) -> list[Attempt]:
    """The same, without an API's unknown ones that ended before `since`. Those pile up."""
    lately = "(state <> 'unknown' OR on_account = 1 OR COALESCE(ended_at, :since) >= :since)"
    found = _select(tx, f"WHERE {UNSETTLED} AND {lately}", {"since": since})
    return sorted(found, key=lambda attempt: attempt.created_at)


def failed(tx: Tx, step: str) -> list[Attempt]:
    """A step's attempts that came to no reply."""
    return _select(tx, f"WHERE step = ? AND {FAILED}", (step,))


def lately_struck(tx: Tx, since: float) -> list[Attempt]:
    """The last attempt of each step that has strikes, without an API's that ended before `since`."""
    struck = "id IN (SELECT attempt FROM steps WHERE strikes > 0)"
    return _select(tx, f"WHERE {struck} AND (on_account = 1 OR ended_at >= ?)", (since,))


def still_open(tx: Tx) -> list[Attempt]:
    found = _select(tx, f"WHERE {UNSETTLED} AND state IN ('reserved', 'sent', 'received')")
    return sorted(found, key=lambda attempt: attempt.created_at)


def newest(tx: Tx, limit: int, *, provider: str | None = None, state: State | None = None) -> list[Attempt]:
    given = {"provider": provider, "state": state}
    tests = "".join(f" AND {name} = :{name}" for name, value in given.items() if value is not None)
    return _select(tx, f"WHERE TRUE{tests} ORDER BY seq DESC LIMIT :limit", {**given, "limit": limit})


def last_stop(tx: Tx, session: str | None = None) -> Attempt | None:
    """The newest attempt that stopped a step which still has no reply."""
    in_session = "" if session is None else " AND steps.session = :session"
    found = _select(
        tx,
        "WHERE code IS NOT NULL AND id = (SELECT attempt FROM steps"
        f" WHERE steps.id = attempts.step{in_session}) ORDER BY seq DESC LIMIT 1",
        {"session": session},
    )
    return found[0] if found else None


def _select(tx: Tx, clauses: str, parameters: Parameters = ()) -> list[Attempt]:
    return [
        Attempt(**{**row, "state": State(row["state"]), "purpose": Purpose(row["purpose"])})
        for row in tx.all(f"{_SELECT} {clauses}", parameters)
    ]
