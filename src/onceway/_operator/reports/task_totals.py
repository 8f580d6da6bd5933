"""A task with its subagents and side requests: for `tasks`, the status line and the end of a launch."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal

from msgspec import Struct

from onceway._core.states import OPEN, Purpose, State
from onceway._operator import remedies
from onceway._operator.chat_text import counted
from onceway._operator.reports import trends
from onceway._pricing.report import Figures
from onceway._store import attempts, sessions, tasks, totals
from onceway._store.database import Row, Tx

_NOTICEABLE_SECONDS = 1


class Cost(Struct, frozen=True):
    amount: str
    currency: str


class Task(Struct, frozen=True, kw_only=True):
    session: str
    title: str | None
    steps: int
    cost: Cost | None  # None if none is known, or if it is in several currencies
    cost_unknown: int  # generations
    sessions: list[str]  # its own, its subagents' and its side requests'
    began_at: datetime
    latest_at: datetime
    cache_hit_rate: float | None
    costs: list[Figures]  # by currency


def listing(tx: Tx, search: str | None, limit: int | None, now: float) -> list[Task]:
    titles, wanted = tasks.titles(tx), " ".join((search or "").split()).casefold()
    members = defaultdict(list)
    for each in tasks.extents(tx):
        if wanted in titles.get(each.task, "").casefold():
            members[each.task].append(each)
    chosen = list(members.items())[:limit]
    began = min((each.began for _, group in chosen for each in group), default=now)
    rows = _by_session(tx, began, now)
    return [_task(name, titles.get(name), group, rows) for name, group in chosen]


def status_line(tx: Tx, session: str, providers: remedies.Providers, now: float) -> str:
    if not (group := tasks.extents(tx, tasks.task_of(tx, session))):
        return "no step yet"
    task = _task(session, None, group, _by_session(tx, min(each.began for each in group), now))
    cached = None if task.cache_hit_rate is None else f"{task.cache_hit_rate:.0%} cached"
    hitch = next(
        filter(None, (_hitch(tx, name, providers, now) for name in (session, task.sessions[0]))), None
    )
    return ", ".join(filter(None, (counted(task.steps, "step"), cost_words(task.costs), cached, hitch)))


def after_launch(tx: Tx, launch: str) -> str:
    """A session that was resumed counts only from there on."""
    steps, faults = tasks.launched(tx, launch)
    spend = trends.spend(totals.of_launch(tx, launch))
    return f"{counted(steps, 'step')}, {cost_words(spend.currencies)}, {counted(faults, 'fault')} survived"


def cost_words(figures: Sequence[Figures]) -> str:
    known = [
        f"{'about ' if each.cost_estimated else ''}{_rounded(each.cost)} {each.currency}"
        for each in figures
        if each.cost
    ]
    unknown = sum(each.cost_unknown for each in figures)
    if not known:
        return "cost unknown" if unknown else "no cost"
    return " + ".join(known) + (f" + {unknown:,} of unknown cost" if unknown else "")


def _rounded(amount: str) -> str:
    """To a cent, or to two digits where it is less."""
    value = Decimal(amount)
    return f"{value:.{max(2, 1 - value.adjusted()) if value else 2}f}"


def _by_session(tx: Tx, start: float, now: float) -> dict[str, list[Row]]:
    rows = defaultdict(list)
    for row in totals.grouped(tx, ("session",), start, now + totals.SLOT, None):
        rows[row["session"]].append(row)
    return rows


def _task(name: str, title: str | None, group: Sequence[tasks.Extent], rows: dict[str, list[Row]]) -> Task:
    spend = trends.spend(row for each in group for row in rows[each.session])
    known = [Cost(each.cost, each.currency) for each in spend.currencies if each.cost and each.currency]
    return Task(
        session=name,
        title=title,
        steps=sum(each.steps for each in group),
        cost=known[0] if len(known) == 1 else None,
        cost_unknown=spend.whole.cost_unknown,
        sessions=[each.session for each in group],
        began_at=datetime.fromtimestamp(min(each.began for each in group), UTC),
        latest_at=datetime.fromtimestamp(max(each.latest for each in group), UTC),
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
        waits = attempt.state is State.RESERVED and (again or now - attempt.created_at >= _NOTICEABLE_SECONDS)
        return f"waiting for {attempt.provider} ({now - step.created_at:.0f} s)" if waits else None
    if not (stopped := remedies.in_question(tx, None, session, now)):
        return None
    stop = remedies.stop_of(tx, stopped, providers, now)
    return f"last step failed ({stop.code})" if stop.retryable else f"stopped ({stop.code}): onceway continue"
