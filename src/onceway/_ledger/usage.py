"""The ledger's report: attempts in groups, with a total for each currency."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any, Literal

from msgspec import Struct

from onceway._pricing.report import Figures, Sums, add, figures
from onceway._store import totals
from onceway._store.database import Tx

Grouping = Literal["day", "model", "provider", "token", "task", "session", "turn"]

DAYS = 30  # that a report covers unless it is told otherwise
EARLIEST, LATEST = date(1971, 1, 1), date(2999, 1, 1)  # times that every platform can convert

# The names of a group. They are made from the columns of those names, but for `_COLUMNS`.
NAMES: dict[Grouping, tuple[str, ...]] = {
    "day": ("day",),
    "model": ("provider", "model"),
    "provider": ("provider",),
    "token": ("token",),
    "task": ("task", "title"),
    "session": ("session",),
    "turn": ("session", "turn"),
}
_COLUMNS = {"day": "slot", "token": "client"}


class Group(Struct, frozen=True):
    """Currencies are never added together, so a name has a group for each that it used."""

    names: tuple[str | None, ...]
    began: float
    figures: Figures


class Report(Struct, frozen=True):
    groups: list[Group]  # oldest first
    totals: list[Figures]


def report(
    tx: Tx,
    by: Grouping,
    since: date,
    until: date,
    *,
    provider: str | None = None,
    token: str | None = None,
    zone: tzinfo | None = None,
) -> Report:
    """From the start of `since` to the end of `until`, in `zone` or else the machine's own."""
    start, end = span(since, until, zone)
    keys = [_COLUMNS.get(name, name) for name in NAMES[by]]
    rows: list[Sequence[Any]] = [tuple(row) for row in totals.grouped(tx, keys, start, end, provider, token)]
    width = len(keys)  # after the keys come the currency, the first time and the sums
    if by == "day":
        days = _gather(rows, lambda row: (day_of(row[2], zone).isoformat(), row[1]))
        rows = [(*key, parts[0][2], *add(part[3:] for part in parts)) for key, parts in days.items()]
    groups = [
        Group(
            tuple(name or None for name in row[:width]),
            row[width + 1],
            figures(Sums._make(row[width + 2 :]), row[width]),
        )
        for row in rows
    ]
    currencies = sorted(_gather(rows, lambda row: row[width]).items())
    return Report(
        groups, [figures(add(part[width + 2 :] for part in parts), name) for name, parts in currencies]
    )


def day_of(moment: float, zone: tzinfo | None = None) -> date:
    return datetime.fromtimestamp(moment, UTC).astimezone(zone).date()


def span(since: date, until: date, zone: tzinfo | None = None) -> tuple[float, float]:
    """From the start of the one day to the end of the other."""
    start, end = (datetime.combine(day, time(), zone) for day in (since, until + timedelta(days=1)))
    return start.timestamp(), end.timestamp()


def bounded(day: date) -> date:
    return min(max(day, EARLIEST), LATEST)


def _gather(
    rows: Iterable[Sequence[Any]], key: Callable[[Sequence[Any]], Any]
) -> dict[Any, list[Sequence[Any]]]:
    gathered = defaultdict(list)
    for row in rows:
        gathered[key(row)].append(row)
    return gathered
