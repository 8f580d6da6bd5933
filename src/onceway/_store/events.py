"""The append-only log of operator actions and of what accounts spend."""

from onceway._store.database import Tx


def append(tx: Tx, now: float, provider: str, kind: str, attempt: str | None = None) -> None:
    tx.insert("events", at=now, provider=provider, kind=kind, attempt=attempt)


def times(tx: Tx, provider: str, kind: str, *, since: float, after: int) -> list[float]:
    """When each event of a kind happened, oldest first, of those later than `since` and event `after`."""
    rows = tx.all(
        "SELECT at FROM events WHERE provider = ? AND kind = ? AND at > ? AND seq > ? ORDER BY at",
        (provider, kind, since, after),
    )
    return [row["at"] for row in rows]


def last(tx: Tx, provider: str) -> int:
    return tx.value("SELECT MAX(seq) FROM events WHERE provider = ?", (provider,)) or 0
