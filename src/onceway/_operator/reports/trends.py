"""The ledger's sums as the dashboard needs them: by currency, and by day and model at once."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, timedelta

from msgspec import Struct

from onceway._ledger.usage import day_of, span
from onceway._pricing.report import Figures, Sums, add, figures
from onceway._store import totals
from onceway._store.database import Row, Tx

_SUMS = slice(-len(Sums._fields), None)  # of a row of `totals.grouped`
_MOST_DAYS = 92  # a longer period goes by months


class Spend(Struct, frozen=True):
    """Currencies are never added together, so `whole` has every figure but a cost."""

    whole: Figures
    currencies: list[Figures]


class Series(Struct, frozen=True):
    """One model in one currency."""

    name: str
    total: Figures
    days: dict[date, Figures]  # only those with an attempt


class Trends(Struct, frozen=True):
    days: list[date]
    monthly: bool  # each of the days stands for its month
    series: list[Series]  # the busiest first
    spend: Spend


def trends(tx: Tx, since: date, until: date) -> Trends:
    """In the machine's zone."""
    monthly = (until - since).days >= _MOST_DAYS
    cells: dict[tuple[str, str], dict[date, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in totals.grouped(tx, ("slot", "provider", "model"), *span(since, until), None):
        day = day_of(row["slot"] * totals.SLOT)
        cell = cells[f"{row['provider']}/{row['model']}", row["currency"]]
        cell[day.replace(day=1) if monthly else day].append(row)
    series, by_currency = [], defaultdict(list)
    for (name, currency), cell in cells.items():
        sums = {day: _added(rows) for day, rows in cell.items()}
        by_currency[currency].append(total := add(sums.values()))
        days = {day: figures(each, currency) for day, each in sums.items()}
        series.append(Series(name, figures(total, currency), days))
    series.sort(key=lambda each: -each.total.attempts)
    used = [day for each in series for day in each.days]
    first, last = (min(used, default=until), max(used, default=until)) if monthly else (since, until)
    every = (first + timedelta(days=count) for count in range((last - first).days + 1))
    shown = [day for day in every if day.day == 1 or not monthly]
    return Trends(shown, monthly, series, _spend({name: add(same) for name, same in by_currency.items()}))


def over(tx: Tx, since: date, until: date) -> Spend:
    return spend(totals.grouped(tx, (), *span(since, until), None))


def spend(rows: Iterable[Row]) -> Spend:
    """Of rows from `totals.grouped`."""
    by_currency = defaultdict(list)
    for row in rows:
        by_currency[row["currency"]].append(row)
    return _spend({currency: _added(same) for currency, same in by_currency.items()})


def _spend(sums: dict[str, Sums]) -> Spend:
    whole = figures(add([[0] * len(Sums._fields), *sums.values()]), "")
    every = [figures(each, currency) for currency, each in sorted(sums.items())]
    # A provider that only refused, as before a fallback, adds no second currency to a bill.
    return Spend(whole, [each for each in every if each.attempts > each.refused] or every)


def _added(rows: Iterable[Row]) -> Sums:
    return add(row[_SUMS] for row in rows)
