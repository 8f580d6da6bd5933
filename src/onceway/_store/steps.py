"""Steps: client requests, each owed one reply."""

from msgspec import Struct

from onceway._core.messages import Echo
from onceway._store.connection import Conflict
from onceway._store.database import Parameters, Tx


class Step(Struct, frozen=True, kw_only=True):
    id: str
    client: str
    session: str
    provider: str
    model: str
    request_key: str
    idempotency_key: str | None
    history: str
    messages: int
    catalogue: str
    created_at: float
    attempt: str
    strikes: int = 0
    mark: str | None = None
    loose_calls: int = 0  # an `Echo`
    awaits_results: int = 0
    delivered_at: float | None = None
    streamed: int = 0
    offered_until: float | None = None
    repeated_at: float | None = None
    link: bytes | None = None
    alias: str | None = None
    left_at: float | None = None


_SELECT = f"SELECT {', '.join(Step.__struct_fields__)} FROM steps"


def insert(tx: Tx, step: Step) -> None:
    tx.insert_row("steps", step)


def update(tx: Tx, step: str, **columns: object) -> None:
    tx.update("steps", {"id": step}, **columns)


def get(tx: Tx, step: str) -> Step:
    (found,) = _select(tx, "id = ?", (step,))
    return found


def lock(tx: Tx, step: Step) -> None:
    """Whoever changes a step or its attempts holds its id as a lock. This one was read without."""
    if not tx.is_alone:
        tx.lock(step.id)
        if get(tx, step.id) != step:
            raise Conflict


def find(tx: Tx, step: str) -> Step | None:
    return _latest(tx, "id = ?", (step,))


def echo(tx: Tx, step: str) -> Echo:
    return Echo(tx.value("SELECT loose_calls FROM steps WHERE id = ?", (step,)))


def latest(tx: Tx, request_key: str) -> Step | None:
    return _latest(tx, "request_key = ?", (request_key,))


def undelivered(tx: Tx, request_key: str, since: float) -> list[str]:
    """Their ids, those with a reply first."""
    found = "SELECT id FROM steps WHERE request_key = ? AND delivered_at IS NULL AND created_at > ?"
    return [row["id"] for row in tx.all(f"{found} ORDER BY mark IS NULL, seq DESC", (request_key, since))]


def under_key(tx: Tx, client: str, idempotency_key: str) -> Step | None:
    return _latest(tx, "idempotency_key = ? AND client = ?", (idempotency_key, client))


def on_offer(tx: Tx, now: float) -> list[Step]:
    return _select(tx, "offered_until > ?", (now,))


def outstanding(tx: Tx, since: float) -> list[Step]:
    """Those that stopped a repeat, and whose calls are still without results."""
    return _select(tx, "repeated_at IS NOT NULL AND delivered_at > ? AND awaits_results = 1", (since,))


def with_reply(tx: Tx, client: str, mark: str, history: str, session: str) -> Step | None:
    """The step that gave this reply to this history; of several, the session's own last delivered one."""
    order = "ORDER BY session = ? DESC, delivered_at IS NULL, seq DESC LIMIT 1"
    found = _select(tx, f"mark = ? AND history = ? AND client = ? {order}", (mark, history, client, session))
    return found[0] if found else None


def has_signed_reply(tx: Tx, history: str) -> bool:
    return bool(tx.value("SELECT 1 FROM steps WHERE history = ? AND signed = 1 LIMIT 1", (history,)))


def only_with_reply(tx: Tx, client: str, mark: str, session: str | None) -> Step | None:
    """The step that gave this reply, in `session` or (None) anywhere, if there is exactly one."""
    where = "mark = :mark AND client = :client AND session = COALESCE(:session, session) LIMIT 2"
    found = _select(tx, where, {"mark": mark, "client": client, "session": session})
    return found[0] if len(found) == 1 else None


def latest_with_reply(tx: Tx, client: str, mark: str, at_most: int) -> list[Step]:
    return _select(tx, "mark = ? AND client = ? ORDER BY seq DESC LIMIT ?", (mark, client, at_most))


def add_strike(tx: Tx, step: str) -> None:
    """`strikes` are the attempts that count against `max_attempts`."""
    tx.write("UPDATE steps SET strikes = strikes + 1 WHERE id = ?", (step,))


def claim_key(tx: Tx, step: str, idempotency_key: str) -> None:
    """A keyed request that shares a step without a key gives the step its key."""
    tx.write(
        "UPDATE steps SET idempotency_key = ? WHERE id = ? AND idempotency_key IS NULL",
        (idempotency_key, step),
    )


def note_delivery(tx: Tx, step: str, now: float, *, streamed: bool) -> None:
    tx.write(
        "UPDATE steps SET delivered_at = ?, streamed = ?, offered_until = NULL"
        " WHERE id = ? AND delivered_at IS NULL",
        (now, int(streamed), step),
    )


def note_follower(tx: Tx, step: str, now: float) -> None:
    """Written at most once a second, however many are waiting."""
    tx.write(
        "UPDATE steps SET followed_at = ?, left_at = NULL WHERE id = ? AND COALESCE(followed_at, 0) < ?",
        (now, step, now - 1),
    )


def followed_at(tx: Tx, step: str) -> float:
    return float(tx.value("SELECT followed_at FROM steps WHERE id = ?", (step,)) or 0)


def note_results(tx: Tx, client: str, session: str, mark: str, history: str) -> None:
    tx.write(
        "UPDATE steps SET awaits_results = 0"
        " WHERE mark = ? AND history = ? AND client = ? AND session = ? AND awaits_results = 1",
        (mark, history, client, session),
    )


def _select(tx: Tx, where: str, parameters: Parameters) -> list[Step]:
    return [Step(**row) for row in tx.all(f"{_SELECT} WHERE {where}", parameters)]


def _latest(tx: Tx, where: str, parameters: Parameters) -> Step | None:
    found = _select(tx, f"{where} ORDER BY seq DESC LIMIT 1", parameters)
    return found[0] if found else None
