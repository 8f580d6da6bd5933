"""Running sums of the ledger, so that checking a cap never reads the attempts inside its window.

A window's meter covers the rows later than its `since`. A reading corrects it by the rows between that and
the window's true start, and `advance` keeps the correction, so each row is read once as it leaves.
"""

from typing import NamedTuple

from onceway._ledger.caps import Held
from onceway._store.database import Tx

_END_OF_TIME = 1e18
# The last test is the partial index's own, or the database would not use that index.
_ROWS = "FROM ledger WHERE provider = ? AND currency = ? AND at > ? AND at <= ? AND currency <> ''"
_LOOK_AHEAD = 2000


class Window(NamedTuple):
    provider: str
    currency: str
    seconds: int


class Session(NamedTuple):
    provider: str
    client: str
    session: str


class Reading(NamedTuple):
    held: Held
    stale: bool  # the meter is not there, or rows have crossed the window's start


def add(tx: Tx, provider: str, currency: str, at: float, change: Held) -> None:
    tx.run(
        "UPDATE meters SET spent = spent + ?, reserved = reserved + ?"
        " WHERE provider = ? AND currency = ? AND since < ?",
        (change.spent, change.reserved, provider, currency, at),
    )


def read(tx: Tx, window: Window, now: float) -> Reading:
    meter = tx.one(
        "SELECT since, spent, reserved FROM meters WHERE provider = ? AND currency = ? AND seconds = ?",
        window,
    )
    since, spent, reserved = meter or (_END_OF_TIME, 0, 0)
    start = now - window.seconds
    ((rows, crossed_spent, crossed_reserved),) = tx.all(
        f"SELECT COUNT(*), COALESCE(SUM(spent), 0), COALESCE(SUM(reserved), 0) {_ROWS}",
        (window.provider, window.currency, min(since, start), max(since, start)),
    )
    sign = -1 if since < start else 1  # rows come back into the window if the clock is set back
    return Reading(
        Held(spent + sign * crossed_spent, reserved + sign * crossed_reserved), bool(rows) or not meter
    )


def advance(tx: Tx, window: Window, now: float) -> Held:
    """A reading, which is also kept. Take `accounts.lock` first."""
    held, stale = read(tx, window, now)
    if stale:
        tx.run(
            "INSERT INTO meters (provider, currency, seconds, since, spent, reserved)"
            " VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (provider, currency, seconds)"
            " DO UPDATE SET since = excluded.since, spent = excluded.spent, reserved = excluded.reserved",
            (*window, now - window.seconds, held.spent, held.reserved),
        )
    return held


def freed_by(tx: Tx, window: Window, now: float, amount: int) -> float:
    """When this much will have left the window. If that is very many rows away, when all of it will have."""
    bounds = (window.provider, window.currency, now - window.seconds, _END_OF_TIME)
    for at, held in tx.all(f"SELECT at, spent + reserved {_ROWS} ORDER BY at LIMIT {_LOOK_AHEAD}", bounds):
        if (amount := amount - held) <= 0:
            return float(at + window.seconds)
    return float((tx.value(f"SELECT at {_ROWS} ORDER BY at DESC LIMIT 1", bounds) or now) + window.seconds)


def add_to_session(
    tx: Tx, session: Session, currency: str, at: float, change: Held, generations: int
) -> None:
    tx.run(
        "INSERT INTO session_meters AS old"
        " (provider, client, session, currency, used_at, generations, spent, reserved)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (provider, client, session, currency) DO UPDATE SET"
        " used_at = CASE WHEN excluded.used_at > old.used_at THEN excluded.used_at ELSE old.used_at END,"
        " generations = old.generations + excluded.generations,"
        " spent = old.spent + excluded.spent, reserved = old.reserved + excluded.reserved",
        (*session, currency, at, generations, change.spent, change.reserved),
    )


def of_session(tx: Tx, session: Session, currency: str) -> tuple[Held, int]:
    """Its money in this currency, and its generations in any."""
    rows = tx.all(
        "SELECT currency, generations, spent, reserved FROM session_meters"
        " WHERE provider = ? AND client = ? AND session = ?",
        session,
    )
    held = next((Held(row["spent"], row["reserved"]) for row in rows if row["currency"] == currency), Held())
    return held, sum(row["generations"] for row in rows)


def latest_session(tx: Tx, provider: str) -> Session | None:
    row = tx.one(
        "SELECT provider, client, session FROM session_meters WHERE provider = ?"
        " ORDER BY used_at DESC LIMIT 1",
        (provider,),
    )
    return Session(*row) if row else None
