"""The append-only log of operator actions, of what accounts spend, and of what providers issue."""

from onceway._core import keys
from onceway._store.database import Tx

VOID = "void"  # the kind that cancels what its attempt was charged
CANCEL = "cancel"  # the kind that asks whichever replica runs its attempt to close it


def append(tx: Tx, now: float, provider: str, kind: str, attempt: str | None = None) -> None:
    tx.insert("events", at=now, provider=provider, kind=kind, attempt=attempt)


def times(tx: Tx, provider: str, kind: str, *, since: float, after: int) -> list[float]:
    """When each event of a kind happened, oldest first, of those later than `since` and event `after`."""
    rows = tx.all(
        "SELECT at FROM events WHERE provider = :provider AND kind = :kind AND at > :since AND seq > :after"
        " AND attempt NOT IN"
        " (SELECT attempt FROM events WHERE provider = :provider AND kind = :void AND at > :since)"
        " ORDER BY at",
        {"provider": provider, "kind": kind, "since": since, "after": after, "void": VOID},
    )
    return [row["at"] for row in rows]


def attempts_since(tx: Tx, provider: str, kind: str, since: float) -> list[str]:
    found = "SELECT attempt FROM events WHERE provider = ? AND kind = ? AND at >= ?"
    return [row["attempt"] for row in tx.all(found, (provider, kind, since))]


def last(tx: Tx, provider: str) -> int:
    return tx.value("SELECT MAX(seq) FROM events WHERE provider = ?", (provider,)) or 0


def note_issued(tx: Tx, now: float, name: str, attempt: str) -> None:
    """Under no provider, since that is what a look-up asks for."""
    append(tx, now, "", _issue_of(name), attempt)


def issued_by(tx: Tx, name: str) -> str | None:
    """The attempt whose reply gave this name."""
    found = "SELECT attempt FROM events WHERE provider = '' AND kind = ? ORDER BY at DESC LIMIT 1"
    attempt: str | None = tx.value(found, (_issue_of(name),))
    return attempt


def _issue_of(name: str) -> str:
    return f"issued {keys.digest_of(name)}"
