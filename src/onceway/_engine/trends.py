"""The ledger by day and model at once, as charts need it."""

from datetime import date, timedelta

from msgspec import Struct

from onceway._engine import usage
from onceway._ledger.report import Figures
from onceway._store.database import Tx


class Series(Struct, frozen=True):
    """One model in one currency."""

    name: str
    total: Figures
    days: list[Figures | None]  # None on a day without an attempt


class Trends(Struct, frozen=True):
    days: list[date]
    series: list[Series]  # the busiest first
    totals: list[Figures]  # one for each currency


def trends(tx: Tx, count: int, now: float) -> Trends:
    """For this many days up to today, in the machine's zone."""
    days = [usage.day_of(now) - timedelta(days=back) for back in reversed(range(count))]
    daily = [usage.report(tx, "model", day, day) for day in days]
    cells = [{_key(group): group.figures for group in report.groups} for report in daily]
    whole = usage.report(tx, "model", days[0], days[-1])
    series = [
        Series("/".join(filter(None, group.names)), group.figures, [day.get(_key(group)) for day in cells])
        for group in sorted(whole.groups, key=lambda group: -group.figures.attempts)
    ]
    return Trends(days, series, whole.totals)


def today(tx: Tx, now: float) -> list[Figures]:
    return usage.report(tx, "model", usage.day_of(now), usage.day_of(now)).totals


def _key(group: usage.Group) -> tuple[str | None, ...]:
    return (*group.names, group.figures.currency)
