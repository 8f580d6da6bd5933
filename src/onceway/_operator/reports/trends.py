"""The ledger by day and model at once, as charts need it."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta

from msgspec import Struct

from onceway._ledger.usage import day_of
from onceway._pricing.report import Figures, Sums, add, figures
from onceway._store import totals
from onceway._store.database import Row, Tx

_SUMS = slice(-len(Sums._fields), None)  # of a row of `totals.grouped`


class Spend(Struct, frozen=True):
    """Currencies are never added together, so `whole` has every figure but a cost."""

    whole: Figures
    currencies: list[Figures]


class Series(Struct, frozen=True):
    """One model in one currency."""

    name: str
    total: Figures
    days: list[Figures | None]  # None on a day without an attempt


class Trends(Struct, frozen=True):
    days: list[date]
    series: list[Series]  # the busiest first
    spend: Spend


def trends(tx: Tx, count: int, now: float) -> Trends:
    """For this many days up to today, in the machine's zone."""
    days = [day_of(now) - timedelta(days=back) for back in reversed(range(count))]
    cells: dict[tuple[str, str], dict[date, Row]] = defaultdict(dict)
    for day in days:
        for row in _rows(tx, day):
            cells[f"{row['provider']}/{row['model']}", row["currency"]][day] = row
    series = [
        Series(
            name,
            _figures(rows.values(), currency),
            [_figures([rows[day]], currency) if day in rows else None for day in days],
        )
        for (name, currency), rows in cells.items()
    ]
    series.sort(key=lambda each: -each.total.attempts)
    return Trends(days, series, spend(row for rows in cells.values() for row in rows.values()))


def today(tx: Tx, now: float) -> Spend:
    return spend(_rows(tx, day_of(now)))


def spend(rows: Iterable[Row]) -> Spend:
    """Of rows from `totals.grouped`."""
    by_currency = defaultdict(list)
    for row in rows:
        by_currency[row["currency"]].append(row)
    whole = _figures([row for same in by_currency.values() for row in same], "")
    return Spend(whole, [_figures(same, currency) for currency, same in sorted(by_currency.items())])


def _rows(tx: Tx, day: date) -> list[Row]:
    start, end = (datetime.combine(each, time()).timestamp() for each in (day, day + timedelta(days=1)))
    return totals.grouped(tx, ("provider", "model"), start, end, None)


def _figures(rows: Iterable[Row], currency: str) -> Figures:
    return figures(add([[0] * len(Sums._fields), *(row[_SUMS] for row in rows)]), currency)
