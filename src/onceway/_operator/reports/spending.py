"""Where the money of a period went: the groups of `usage`, the costliest first, with the period's trends."""

from datetime import date
from decimal import Decimal
from itertools import groupby, islice

from msgspec import Struct

from onceway._ledger import usage
from onceway._ledger.usage import Group, Grouping
from onceway._operator.reports import benefits, tasks, trends
from onceway._operator.reports.benefits import Benefits
from onceway._operator.reports.tasks import Name
from onceway._operator.reports.trends import Trends
from onceway._store.database import Tx

_SHOWN, _DAYS_SHOWN = 50, 400  # the first for each currency


class Spending(Struct, frozen=True):
    trends: Trends
    groups: list[Group]
    left_out: int
    names: dict[str, Name]  # of the groups that are tasks
    benefits: Benefits


def spending(tx: Tx, by: Grouping, since: date, until: date) -> Spending:
    groups, found = usage.report(tx, by, since, until).groups, trends.trends(tx, since, until)
    if by == "day":
        shown = sorted(sorted(groups, key=_rank), key=lambda each: each.names[0] or "", reverse=True)[
            :_DAYS_SHOWN
        ]
    else:
        by_currency = groupby(sorted(groups, key=_rank), lambda group: group.figures.currency)
        shown = [group for _, same in by_currency for group in islice(same, _SHOWN)]
    names = tasks.names(tx, (group.names[0] for group in shown if by == "task"))
    done = benefits.between(tx, since, until, found.spend)
    return Spending(found, shown, len(groups) - len(shown), names, done)


def _rank(group: Group) -> tuple[bool, str, Decimal, int]:
    figures = group.figures
    return not figures.currency, figures.currency or "", -Decimal(figures.cost or 0), -figures.attempts
