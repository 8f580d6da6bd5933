"""Running sums of the ledger, so that checking a cap never reads the attempts inside its window.

A window's meter covers the rows later than its `since`. A reading corrects it by the rows between that and
the window's true start, and `advance` keeps the correction, so each row is read once as it leaves.
"""

from typing import NamedTuple

from onceway._core.clients import OWNER
from onceway._pricing.caps import Held, together
from onceway._store.database import Tx

_END_OF_TIME = 1e18
_LOOK_AHEAD = 2000


class Scope(NamedTuple):
    """Whose rows a meter sums."""

    table: str
    column: str
    indexed: str  # the partial index's own test, without which the database would not use that index

    @property
    def rows(self) -> str:
        return (
            f"FROM ledger WHERE {self.column} = ? AND currency = ? AND at > ? AND at <= ? AND {self.indexed}"
        )


PROVIDER = Scope("meters", "provider", "currency <> ''")
TOKEN = Scope("token_meters", "client", f"client <> '{OWNER}'")


class Window(NamedTuple):
    scope: Scope
    name: str
    currency: str
    seconds: int


class Session(NamedTuple):
    provider: str
    client: str
    session: str


class Reading(NamedTuple):
    held: Held
    stale: bool  # the meter is not there, or rows have crossed the window's start


def lock(tx: Tx, scope: Scope, name: str) -> None:
    """Whoever checks or changes these meters holds it, which is what keeps a cap exact among replicas."""
    tx.lock(f"{scope.table} {name}")


def add(tx: Tx, scope: Scope, name: str, currency: str, at: float, change: Held) -> None:
    lock(tx, scope, name)
    tx.write(
        f"UPDATE {scope.table} SET spent = spent + ?, reserved = reserved + ?"
        f" WHERE {scope.column} = ? AND currency = ? AND since < ?",
        (change.spent, change.reserved, name, currency, at),
    )


def read(tx: Tx, window: Window, now: float) -> Reading:
    """In one statement, since other replicas wait while a cap is read."""
    scope, start = window.scope, now - window.seconds
    ((since, spent, reserved, rows, crossed_spent, crossed_reserved),) = tx.all(
        "SELECT MIN(edge), MIN(had_spent), MIN(had_reserved),"
        " COUNT(at), COALESCE(SUM(spent), 0), COALESCE(SUM(reserved), 0) FROM ("
        "SELECT COALESCE(MIN(since), :never) AS edge,"
        " COALESCE(MIN(spent), 0) AS had_spent, COALESCE(MIN(reserved), 0) AS had_reserved"
        f" FROM {scope.table} WHERE {scope.column} = :name AND currency = :currency AND seconds = :seconds"
        f") AS meter LEFT JOIN ledger ON {scope.column} = :name AND currency = :currency AND {scope.indexed}"
        " AND at > CASE WHEN edge < :start THEN edge ELSE :start END"
        " AND at <= CASE WHEN edge < :start THEN :start ELSE edge END",
        window._asdict() | {"start": start, "never": _END_OF_TIME},
    )
    sign = -1 if since < start else 1  # rows come back into the window if the clock is set back
    held = Held(spent + sign * crossed_spent, reserved + sign * crossed_reserved)
    return Reading(held, bool(rows) or since == _END_OF_TIME)


def advance(tx: Tx, window: Window, now: float) -> Held:
    """A reading, which is also kept."""
    lock(tx, window.scope, window.name)
    held, stale = read(tx, window, now)
    if stale:
        key = f"{window.scope.column}, currency, seconds"
        tx.write(
            f"INSERT INTO {window.scope.table} ({key}, since, spent, reserved)"
            f" VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT ({key})"
            " DO UPDATE SET since = excluded.since, spent = excluded.spent, reserved = excluded.reserved",
            (*window[1:], now - window.seconds, held.spent, held.reserved),
        )
    return held


def start_afresh(tx: Tx) -> None:
    """After the times of rows have changed. The next reading sums its whole window."""
    for scope in (PROVIDER, TOKEN):
        tx.run(f"UPDATE {scope.table} SET since = ?, spent = 0, reserved = 0", (_END_OF_TIME,))


def freed_by(tx: Tx, window: Window, now: float, amount: int) -> float:
    """When this much will have left the window. If that is very many rows away, when all of it will have."""
    rows, bounds = window.scope.rows, (window.name, window.currency, now - window.seconds, _END_OF_TIME)
    for at, held in tx.all(f"SELECT at, spent + reserved {rows} ORDER BY at LIMIT {_LOOK_AHEAD}", bounds):
        if (amount := amount - held) <= 0:
            return float(at + window.seconds)
    return float((tx.value(f"SELECT at {rows} ORDER BY at DESC LIMIT 1", bounds) or now) + window.seconds)


def currencies_of(tx: Tx, scope: Scope, name: str) -> list[str]:
    """Those in which it has ever had money reserved."""
    rows = tx.all(f"SELECT DISTINCT currency FROM {scope.table} WHERE {scope.column} = ?", (name,))
    return [row[0] for row in rows]


def add_to_session(
    tx: Tx, session: Session, currency: str, at: float, change: Held, generations: int
) -> None:
    tx.write(
        "INSERT INTO session_meters AS old"
        " (provider, client, session, currency, used_at, generations, spent, reserved)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (provider, client, session, currency) DO UPDATE SET"
        " used_at = CASE WHEN excluded.used_at > old.used_at THEN excluded.used_at ELSE old.used_at END,"
        " generations = old.generations + excluded.generations,"
        " spent = old.spent + excluded.spent, reserved = old.reserved + excluded.reserved",
        (*session, currency, at, generations, change.spent, change.reserved),
    )


def of_session(tx: Tx, session: Session, currency: str) -> tuple[Held, int]:
    """All of its money, counted in this currency, and its generations."""
    rows = tx.all(
        "SELECT currency, generations, spent, reserved FROM session_meters"
        " WHERE provider = ? AND client = ? AND session = ?",
        session,
    )
    priced = [row for row in rows if row["currency"]]
    held = together(
        Held(row["spent"], row["reserved"]).exchanged(row["currency"], currency) for row in priced
    )
    return held, sum(row["generations"] for row in rows)


def latest_session(tx: Tx, provider: str) -> Session | None:
    row = tx.one(
        "SELECT provider, client, session FROM session_meters WHERE provider = ?"
        " ORDER BY used_at DESC LIMIT 1",
        (provider,),
    )
    return Session(*row) if row else None
