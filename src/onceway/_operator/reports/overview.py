"""The bridge at a glance: what was spent, what waits for the user, what is running, and the latest work."""

from itertools import islice

from msgspec import Struct

from onceway._core import limits
from onceway._ledger.usage import day_of
from onceway._operator.remedies import Providers
from onceway._operator.reports import benefits, budgets, journal, open_stops, tasks, trends, waits
from onceway._operator.reports.benefits import Benefits
from onceway._operator.reports.budgets import AccountBudget, ApiBudget
from onceway._operator.reports.journal import Report
from onceway._operator.reports.open_stops import OpenStop, Sites
from onceway._operator.reports.tasks import Filter, Name, Summary
from onceway._operator.reports.trends import Spend
from onceway._operator.reports.waits import Waits
from onceway._store import accounts, attempts, bodies
from onceway._store.database import Tx

STOPS = 25  # on a page
_LATEST = 5


class Stops(Struct, frozen=True):
    stops: list[OpenStop]
    more: bool
    names: dict[str, Name]  # by session


class Overview(Struct, frozen=True):
    today: Spend
    month: Spend
    stops: Stops
    waits: Waits
    names: dict[str, Name]  # of the running attempts' tasks, by session
    tasks: list[Summary]
    attempts: list[Report]  # the latest, if they belong to no task
    benefits: Benefits  # today's
    providers: dict[str, ApiBudget | AccountBudget]
    paused: set[str]
    evidence_full: bool


def overview(tx: Tx, providers: Providers, sites: Sites, now: float) -> Overview:
    day = day_of(now)
    today, running = trends.over(tx, day, day), waits.under_way(tx, providers, now)
    latest = journal.listing(tx, attempts.newest(tx, _LATEST))
    return Overview(
        today=today,
        month=trends.over(tx, day.replace(day=1), day),
        stops=stops(tx, providers, sites, now),
        waits=running,
        names=tasks.names(tx, (each.session for each in running.oldest)),
        tasks=tasks.summaries(tx, list(islice(tasks.groups(tx, Filter()), _LATEST))),
        attempts=[each for each in latest if not each["session"]],
        benefits=benefits.between(tx, day, day, today),
        providers=budgets.report(tx, providers, now).providers,
        paused={each.provider for each in accounts.paused(tx)},
        evidence_full=bodies.evidence_bytes(tx) >= limits.EVIDENCE_TOTAL_BYTES,
    )


def stops(tx: Tx, providers: Providers, sites: Sites, now: float, page: int = 1) -> Stops:
    found = list(islice(open_stops.every(tx, providers, sites, now), (page - 1) * STOPS, page * STOPS + 1))
    return Stops(found[:STOPS], len(found) > STOPS, tasks.names(tx, (each.session for each in found)))
