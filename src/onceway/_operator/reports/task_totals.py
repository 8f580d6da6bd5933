"""A task with its subagents and side requests: for `tasks`, the status line and the end of a launch."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from msgspec import Struct

from onceway._core.states import OPEN, Purpose, State
from onceway._operator import remedies
from onceway._operator.chat_text import counted
from onceway._operator.reports import tasks, trends
from onceway._operator.reports.tasks import Filter, Outcome, Summary
from onceway._operator.reports.waits import NOTICEABLE_SECONDS
from onceway._pricing import money
from onceway._pricing.report import Figures
from onceway._store import attempts, sessions, timelines, totals
from onceway._store.database import Tx
from onceway._store.tasks import launched


class Cost(Struct, frozen=True):
    amount: str
    currency: str


class Task(Struct, frozen=True, kw_only=True):
    session: str
    title: str | None
    folder: str | None
    client: str | None  # the known agent
    outcome: Outcome
    steps: int
    faults_survived: int
    cost: Cost | None  # None if none is known, or if it is in several currencies
    cost_unknown: int  # generations
    sessions: list[str]  # its own, its subagents' and its side requests'
    began_at: datetime
    latest_at: datetime
    cache_hit_rate: float | None
    costs: list[Figures]  # by currency


def listing(tx: Tx, search: str | None, limit: int | None) -> list[Task]:
    found = list(islice(tasks.groups(tx, Filter(search=search or "")), limit and min(limit, sys.maxsize)))
    return [_task(each) for each in tasks.summaries(tx, found)]


def status_line(tx: Tx, session: str, providers: remedies.Providers, now: float) -> str:
    if not (own := [each.session for each in tasks.group_of(tx, session)]):
        return "no step yet"
    steps, spend = sum(timelines.step_counts(tx, own).values()), trends.spend(totals.of_sessions(tx, own))
    cached = None if spend.whole.cache_hit_rate is None else f"{spend.whole.cache_hit_rate:.0%} cached"
    hitch = next(filter(None, (_hitch(tx, name, providers, now) for name in (session, own[0]))), None)
    return ", ".join(filter(None, (counted(steps, "step"), cost_words(spend.currencies), cached, hitch)))


def after_launch(tx: Tx, launch: str) -> str:
    """A session that was resumed counts only from there on."""
    steps, faults = launched(tx, launch)
    spend = trends.spend(totals.of_launch(tx, launch))
    return f"{counted(steps, 'step')}, {cost_words(spend.currencies)}, {counted(faults, 'fault')} survived"


def cost_words(figures: Sequence[Figures]) -> str:
    known = [
        f"{'about ' if each.cost_estimated else ''}{money.rounded(each.cost)} {each.currency}"
        for each in figures
        if each.cost
    ]
    unknown = sum(each.cost_unknown for each in figures)
    if not known:
        return "cost unknown" if unknown else "no cost"
    return " + ".join(known) + (f" + {unknown:,} of unknown cost" if unknown else "")


def _task(summary: Summary) -> Task:
    name, spend = summary.name, summary.spend
    known = [Cost(each.cost, each.currency) for each in spend.currencies if each.cost and each.currency]
    return Task(
        session=name.session,
        title=name.about.title,
        folder=name.about.folder,
        client=name.about.agent,
        outcome=summary.outcome,
        steps=summary.steps,
        faults_survived=summary.faults_survived,
        cost=known[0] if len(known) == 1 else None,
        cost_unknown=spend.whole.cost_unknown,
        sessions=summary.sessions,
        began_at=datetime.fromtimestamp(name.began, UTC),
        latest_at=datetime.fromtimestamp(summary.latest, UTC),
        cache_hit_rate=spend.whole.cache_hit_rate,
        costs=spend.currencies,
    )


def _hitch(tx: Tx, session: str, providers: remedies.Providers, now: float) -> str | None:
    """What a session waits for, or what has stopped it."""
    if not (step := sessions.last_step(tx, session)):
        return None
    attempt = attempts.get(tx, step.attempt)
    if attempt.state in OPEN:
        again = attempt.purpose is not Purpose.ANSWER or attempts.failed(tx, step.id)
        waits = attempt.state is State.RESERVED and (again or now - attempt.created_at >= NOTICEABLE_SECONDS)
        return f"waiting for {attempt.provider} ({now - step.created_at:.0f} s)" if waits else None
    if not (stopped := remedies.in_question(tx, None, session, now)):
        return None
    stop = remedies.stop_of(tx, stopped, providers, now)
    return f"last step failed ({stop.code})" if stop.retryable else f"stopped ({stop.code}): onceway continue"
