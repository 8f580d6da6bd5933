"""Stored times, under a clock that may be wrong.

When the clock is set back, the times that caps and holds run from lie in the future. They are moved back with
it, so each keeps its age. It cannot be known which reading was the wrong one, so the originals are kept, and
return if the clock leaps forward again by as much. What was written in between then moves forward with it.
"""

from itertools import accumulate, product
from typing import NamedTuple

from onceway._core.clock import DAY, HOUR, MINUTE
from onceway._store import meters
from onceway._store.attempts import FAILED
from onceway._store.database import Tx

SLACK = MINUTE  # a smaller step of the clock is none
_AGREEING = 5 * MINUTE
_ITSELF = "clock"  # the place under which a setback itself is kept
_NEARLY = 0.1  # a leap that undoes a setback may also hold this share of it in time that really passed
_REPLAYABLE = "step IN (SELECT id FROM steps WHERE idempotency_key IS NOT NULL OR delivered_at IS NULL)"
# Quick to read, and they show the clock of a command or another replica too.
_SIGNS = (
    "SELECT created_at FROM attempts ORDER BY seq DESC LIMIT 1",
    f"SELECT MAX(ended_at) FROM attempts WHERE {FAILED}",
    "SELECT MAX(at) FROM events",
    "SELECT MAX((SELECT MAX(at) FROM ledger WHERE provider = meters.provider AND currency <> ''))"
    " FROM meters",
)


class _Column(NamedTuple):
    table: str
    name: str
    key: str
    rows: str = "TRUE"  # those where it holds something back
    deadline: bool = False  # it lies in the future anyway

    @property
    def place(self) -> str:
        return f"{self.table}.{self.name}"

    @property
    def key_text(self) -> str:
        return f"CAST({self.key} AS TEXT)"

    def moved_in(self, setback: int) -> str:
        """The clauses that find a row's original, if the row is still as that setback left it."""
        return (
            f"FROM moved_times WHERE setback = {setback} AND place = '{self.place}'"
            f" AND name = {self.key_text} AND moved = {self.place}"
        )


_COLUMNS = (
    _Column("ledger", "at", "seq", "currency <> ''"),
    _Column("events", "at", "seq"),
    _Column("attempts", "ended_at", "seq", f"({FAILED} OR {_REPLAYABLE})"),
    _Column("steps", "delivered_at", "seq"),
    _Column("steps", "followed_at", "seq"),
    _Column("steps", "offered_until", "seq", deadline=True),
    _Column("accounts", "active_at", "provider"),
    _Column("permits", "expires_at", "provider || history", deadline=True),
    _Column("passes", "expires_at", "hash", deadline=True),
    _Column("bodies", "accepted_at", "attempt"),
    _Column("requests", "kept_at", "step"),
)


def adjust(tx: Tx, now: float, watched: float | None) -> None:
    """At a start, or after a jump from the time `watched`. A replica whose clock is off changes nothing."""
    if abs((tx.connection.server_time() or now) - now) > _AGREEING:
        return
    seen = tx.value("SELECT seen_at FROM clock")
    before = _last_seen(tx, seen) if watched is None else watched
    if now < before - SLACK:
        _move_back(tx, now, max(before, _latest(tx)) - now)
    elif seen is not None:
        # Between two runs, a leap of under a day is more likely time that has really passed.
        leap, least = now - (watched or seen), DAY if watched is None else 0
        _move_forward(tx, now, leap, least)
        _put_back(tx, now, leap, least)
    mark(tx, now, 0)


def mark(tx: Tx, now: float, ran: float) -> float | None:
    """The clock has run steadily for `ran` more seconds. Returns a time that an hour of that has borne out.

    So bridges that each run for less than an hour still come to trust the clock.
    """
    claimed, total = tx.one("SELECT claimed_at, ran FROM clock") or (now, 0)
    claimed, total = (claimed, total + ran) if claimed <= now else (now, 0)
    trusted = claimed if total >= HOUR else None
    tx.run(
        "INSERT INTO clock (id, seen_at, claimed_at, ran) VALUES (1, ?, ?, ?) ON CONFLICT (id) DO UPDATE"
        " SET seen_at = excluded.seen_at, claimed_at = excluded.claimed_at, ran = excluded.ran",
        (now, now, 0) if trusted else (now, claimed, total),
    )
    return trusted


def _last_seen(tx: Tx, seen: float | None) -> float:
    return _latest(tx) if seen is None else max(seen, *(tx.value(sign) or 0 for sign in _SIGNS))


def _latest(tx: Tx) -> float:
    past = [each for each in _COLUMNS if not each.deadline]
    return max(tx.value(f"SELECT MAX({each.name}) FROM {each.table} WHERE {each.rows}") or 0 for each in past)


def _move_back(tx: Tx, now: float, seconds: float) -> None:
    """A time that is only just ahead was written since `now` was read, or by another replica. It stays."""
    setback = 1 + (tx.value("SELECT MAX(setback) FROM moved_times") or 0)
    values = {"setback": setback, "now": now, "ahead": now + SLACK, "seconds": seconds}
    tx.insert(
        "moved_times",
        setback=setback,
        place=_ITSELF,
        name="",
        original=now + seconds,
        moved=now,
        noticed_at=now,
    )
    for column in _COLUMNS:
        ahead, moved = f"{column.name} > :ahead AND {column.rows}", f"{column.name} - :seconds"
        tx.run(
            "INSERT INTO moved_times (setback, place, name, original, moved, noticed_at)"
            f" SELECT :setback, '{column.place}', {column.key_text}, {column.name}, {moved}, :now"
            f" FROM {column.table} WHERE {ahead}",
            values,
        )
        tx.run(f"UPDATE {column.table} SET {column.name} = {moved} WHERE {ahead}", values)
    meters.start_afresh(tx)


def _move_forward(tx: Tx, now: float, leap: float, least: float) -> None:
    """What was written since the setbacks that this leap undoes."""
    undone = _undone(tx, now, leap, least)
    # Between two runs, the rest of the leap is time that has really passed.
    stretch = leap / sum(seconds for _, _, seconds in undone) if undone and not least else 1
    for (setback, since, seconds), column in product(undone, _COLUMNS):
        if not column.deadline:
            tx.run(
                f"UPDATE {column.table} SET {column.name} = {column.name} + :seconds"
                f" WHERE {column.name} BETWEEN :since AND :until AND {column.rows}"
                f" AND NOT EXISTS (SELECT 1 {column.moved_in(setback)})",
                {"seconds": seconds * stretch, "since": since, "until": now - seconds * stretch + SLACK},
            )


def _undone(tx: Tx, now: float, leap: float, least: float) -> list[tuple[int, float, float]]:
    """The latest setbacks, each with its time and size, if they add up to the leap and are recent."""
    setbacks = tx.all(
        "SELECT setback, noticed_at, original - moved FROM moved_times"
        " WHERE place = ? AND original - moved > ? ORDER BY setback DESC",
        (_ITSELF, least),
    )
    for count, total in enumerate(accumulate(seconds for _, _, seconds in setbacks), start=1):
        lasted = now - total - setbacks[count - 1]["noticed_at"]
        if total - SLACK <= leap <= total + max(_NEARLY * total, HOUR) and lasted < max(total, DAY):
            return [tuple(row) for row in setbacks[:count]]
    return []


def _put_back(tx: Tx, now: float, leap: float, least: float) -> None:
    """Those that the clock has leapt all the way to, and that were moved by more than `least`."""
    due = "original <= :now AND original - noticed_at <= :leap AND original - moved > :least"
    values = {"now": now + SLACK, "leap": leap + SLACK, "least": least}
    setbacks = tx.all(f"SELECT DISTINCT setback FROM moved_times WHERE {due} ORDER BY setback DESC", values)
    for (setback,), column in product(setbacks, _COLUMNS):
        own = f"{column.moved_in(setback)} AND {due}"
        restore = f"UPDATE {column.table} SET {column.name} = (SELECT original {own})"
        tx.run(f"{restore} WHERE EXISTS (SELECT 1 {own})", values)
    if setbacks:
        tx.run(f"DELETE FROM moved_times WHERE {due}", values)
        meters.start_afresh(tx)
