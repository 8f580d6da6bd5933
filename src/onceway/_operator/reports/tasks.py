"""Tasks, which are client sessions: the latest ones, and the timeline of one."""

from collections import defaultdict
from collections.abc import Collection

from msgspec import Struct

from onceway._core.errors import Problem
from onceway._engine import prefixes
from onceway._operator import holds
from onceway._operator.reports import overview, trends
from onceway._operator.reports.journal import Report
from onceway._operator.reports.trends import Spend
from onceway._store import prefixes as runs
from onceway._store import steps, timelines, totals
from onceway._store.database import Tx
from onceway._store.tasks import members, task_of, title_of
from onceway._store.timelines import END, Extent

_TASKS, _STEPS = 25, 50


class Break(Struct, frozen=True):
    number: int  # of its step
    attempt: Report
    change: str


class Task(Struct, frozen=True):
    name: str  # the id of its first step, since a session's own name may be anything
    session: str
    title: str | None
    steps: int
    began: float
    latest: Report
    spend: Spend  # with that of its subagents and side requests
    breaks: int
    first_break: Break | None


class Tasks(Struct, frozen=True):
    tasks: list[Task]
    earlier: int | None  # where the next page begins


class Moment(Struct, frozen=True):
    """One step of a timeline."""

    number: int
    attempts: list[Report]  # newest first
    aside: bool
    change: str | None


class Timeline(Struct, frozen=True):
    task: Task
    moments: list[Moment]  # newest first
    earlier: int | None


def latest(tx: Tx, before: int, now: float) -> Tasks:
    found = list(runs.recent_sessions(tx, _TASKS + 1, before).items())
    earlier = found[_TASKS - 1][1] if len(found) > _TASKS else None
    own = [session for session, _ in found[:_TASKS] if task_of(tx, session) == session]
    return Tasks(_tasks(tx, own, now), earlier)


def timeline(tx: Tx, name: str, before: int, now: float) -> Timeline:
    """Of the session that has the attempt or step with this id."""
    attempt = holds.named(tx, name)
    if not (session := steps.get(tx, attempt.step).session):
        raise Problem(f"The client named no session for attempt {attempt.id}, so it belongs to no task.")
    (task,) = _tasks(tx, [session], now)
    if not (places := timelines.places(tx, session, _STEPS, before)):
        return Timeline(task, [], None)
    by_step = defaultdict(list)
    for each in overview.listed(tx, timelines.attempts_of(tx, places)):
        by_step[each["step"]].append(each)
    starts = runs.starts(tx, session, places[-1].seq, places[0].seq)
    newest = task.steps if before == END else timelines.number(tx, session, places[0].seq)
    moments = []
    for back, place in enumerate(places):
        start = starts.get(place.step)
        moments.append(
            Moment(newest - back, by_step[place.step], bool(start and start.aside), prefixes.change(start))
        )
    return Timeline(task, moments, places[-1].seq if moments[-1].number > 1 else None)


def _tasks(tx: Tx, sessions: Collection[str], now: float) -> list[Task]:
    extents = {session: timelines.extent(tx, session) for session in sessions}
    start = min((each.first.created_at for each in extents.values()), default=now)
    rows = defaultdict(list)
    for row in totals.grouped(tx, ("session",), start, now + totals.SLOT, None):
        rows[row["session"]].append(row)
    return [
        _task(tx, session, extent, trends.spend(row for each in members(tx, session) for row in rows[each]))
        for session, extent in extents.items()
    ]


def _task(tx: Tx, session: str, extent: Extent, spend: Spend) -> Task:
    first_break = None
    if found := runs.first_break(tx, session):
        place = timelines.place_of(tx, found[0])
        attempt = overview.one(tx, place.attempt)
        first_break = Break(
            timelines.number(tx, session, place.seq), attempt, prefixes.change(found[1]) or ""
        )
    last = overview.one(tx, extent.last.attempt)
    first, breaks = extent.first, runs.breaks(tx, session)
    return Task(
        first.step,
        session,
        title_of(tx, session),
        extent.steps,
        first.created_at,
        last,
        spend,
        breaks,
        first_break,
    )
