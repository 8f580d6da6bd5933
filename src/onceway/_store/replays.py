"""The times that a client was given a stored reply in place of a new generation."""

from onceway._store.database import Row, Tx


def add(tx: Tx, attempt: str, now: float) -> None:
    tx.insert("replays", at=now, attempt=attempt)


def worth(tx: Tx, start: float, end: float) -> list[Row]:
    """By currency: the replays, those whose reply has a cost, the estimates among those, and the sum."""
    return tx.all(
        "SELECT COALESCE(currency, '') AS currency, COUNT(*) AS replays, COUNT(basis) AS priced,"
        " COUNT(CASE WHEN basis = 'estimated' THEN 1 END) AS estimated,"
        " COALESCE(SUM(cost_micro), 0) AS micro, COALESCE(SUM(cost_pico), 0) AS pico"
        " FROM replays LEFT JOIN ledger ON ledger.attempt = replays.attempt"
        " WHERE replays.at >= ? AND replays.at < ? GROUP BY 1 ORDER BY 1",
        (start, end),
    )
