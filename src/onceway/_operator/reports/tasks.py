"""Tasks: client sessions with their subagents and side requests, for `tasks` and the dashboard alike."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from functools import cache, partial
from itertools import islice
from typing import Literal

from msgspec import Struct

from onceway._core.clients import OWNER
from onceway._core.wording import printable
from onceway._ledger.usage import EARLIEST, LATEST, bounded, span
from onceway._operator.reports import trends
from onceway._operator.reports.trends import Spend
from onceway._store import attempts, breaks, steps, tasks, timelines, totals, troubles
from onceway._store.database import Tx
from onceway._store.tasks import About, Extent

Outcome = Literal["running", "stopped", "interrupted", "recovered", "answered"]
Group = list[Extent]  # a task's sessions, the latest first

_BATCH, _READ_AHEAD = 500, 30  # tasks that are looked up together
_LATEST = 100
_ACCENT = re.compile("[\u0300-\u036f]")


class Filter(Struct, frozen=True, kw_only=True):
    search: str = ""  # in the title
    since: date | None = None  # it had a step on one of these days, which may come in either order
    until: date | None = None
    model: str = ""  # a `provider/id` that it used
    outcome: Outcome | None = None


class Name(Struct, frozen=True):
    """What a person knows a task by."""

    session: str
    about: About
    token: str | None  # a named one
    began: float
    step: str  # its first, which stands for it in an address


class Part(Struct, frozen=True):
    """One session of a task."""

    kind: Literal["main", "subagent", "side"]
    number: int  # among those of its kind
    extent: Extent
    steps: int
    spend: Spend


class Summary(Struct, frozen=True):
    name: Name
    latest: float
    outcome: Outcome
    steps: int
    spend: Spend
    faults_survived: int
    breaks: int
    sessions: list[str]  # the latest first
    parts: list[Part]  # oldest first


def groups(tx: Tx, wanted: Filter) -> Iterator[Group]:
    """The tasks that pass the filter, the latest first. Only as many are read as are taken."""
    found = _once_each(task for _, task in tasks.runs(tx))
    running, stopped = (_running(tx), troubles.stopped(tx)) if wanted.outcome else (set(), set())
    if allowed := list(_allowed(tx, wanted, running, stopped)):
        passing = set.intersection(*allowed)
        found = islice(filter(passing.__contains__, found), len(passing))
    if finished := wanted.outcome in ("answered", "recovered"):
        found = _by_recovery(tx, found, recovered=wanted.outcome == "recovered")
    hitch = None if finished else wanted.outcome
    while batch := list(islice(found, _READ_AHEAD)):
        by_task: dict[str, Group] = {task: [] for task in batch}
        for each in tasks.extents(tx, batch):
            by_task.get(each.task, []).append(each)
        for group in by_task.values():
            if group and (not wanted.outcome or _hitch(group, running, stopped) == hitch):
                yield group


def beside(tx: Tx, group: Group, *, older: bool) -> Name | None:
    """The task that comes after or before this one in the list."""
    read = cache(partial(group_of, tx))
    for seq, task in tasks.runs(tx, group[0].seq, backwards=older):
        if (other := read(task)) and other[0].seq == seq:
            return _name(other, tasks.about(tx, [other[0].task]))
    return None


def summaries(tx: Tx, found: Sequence[Group]) -> list[Summary]:
    running, batches = _running(tx), range(0, len(found), _BATCH)
    return [each for start in batches for each in _summaries(tx, found[start : start + _BATCH], running)]


def group_of(tx: Tx, session: str) -> Group:
    """Empty if its task has no step."""
    return tasks.extents(tx, [tasks.task_of(tx, session)])


def names(tx: Tx, sessions: Iterable[str | None]) -> dict[str, Name]:
    """For each session, that of its task."""
    found = {each: group for each in set(sessions) if each and (group := group_of(tx, each))}
    known = tasks.about(tx, {group[0].task for group in found.values()})
    return {session: _name(group, known) for session, group in found.items()}


def _allowed(tx: Tx, wanted: Filter, running: set[str], stopped: set[str]) -> Iterator[set[str]]:
    """For each part of the filter, the tasks that may pass it."""
    if wanted.search.strip():
        yield _titled(tx, wanted.search)
    if wanted.since or wanted.until:
        ends = bounded(wanted.since or EARLIEST), bounded(wanted.until or LATEST)
        days = span(min(ends), max(ends))
        # A task for which nothing was sent is not in the ledger.
        yield tasks.tasks_of(tx, totals.sessions_between(tx, *days) | tasks.begun_between(tx, *days))
    if wanted.model:
        yield tasks.tasks_of(tx, totals.sessions_on(tx, wanted.model) if wanted.model.isprintable() else ())
    match wanted.outcome:
        case "running":
            yield tasks.tasks_of(tx, running)
        case "stopped":
            yield tasks.tasks_of(tx, stopped)
        case "interrupted":
            yield tasks.tasks_of(tx, troubles.unanswered(tx))


def _titled(tx: Tx, search: str) -> set[str]:
    """The tasks that have this in their title, or else those that have all of its words."""
    words = _plain(printable(" ".join(search.split()))).split()
    titles = {task: _plain(title) for task, title in tasks.titles(tx).items()}
    found = {task for task, title in titles.items() if all(word in title for word in words)}
    return {task for task in found if " ".join(words) in titles[task]} or found


def _plain(text: str) -> str:
    """Without case and accents, however it was composed."""
    return _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())


def _by_recovery(tx: Tx, found: Iterator[str], *, recovered: bool) -> Iterator[str]:
    """Those that have survived a fault, or the others. The latest often fill a page, and are read first."""
    if not (latest := list(islice(found, _LATEST))):
        return
    met = troubles.by_session(tx, [each.session for each in tasks.extents(tx, latest)])
    survivors = tasks.tasks_of(tx, (session for session, each in met.items() if each.survived))
    yield from (task for task in latest if (task in survivors) == recovered)
    survivors = tasks.tasks_of(tx, troubles.recovered(tx))
    yield from (task for task in found if (task in survivors) == recovered)


def _once_each(found: Iterable[str]) -> Iterator[str]:
    seen = set()
    for each in found:
        if each not in seen:
            seen.add(each)
            yield each


def _summaries(tx: Tx, found: Sequence[Group], running: set[str]) -> Iterator[Summary]:
    sessions = [each.session for group in found for each in group]
    known, counts = tasks.about(tx, [group[0].task for group in found]), timelines.step_counts(tx, sessions)
    met, compared = troubles.by_session(tx, sessions), breaks.comparisons(tx, sessions)
    stopped, rows = {session for session, each in met.items() if each.standing}, defaultdict(list)
    for row in totals.of_sessions(tx, sessions):
        rows[row["session"]].append(row)
    for group in found:
        own, parts = [each.session for each in group], list[Part]()
        numbers = dict.fromkeys(("main", "subagent", "side"), 0)
        for each in sorted(group, key=lambda each: each.began):
            numbers[kind := _kind(each)] += 1
            parts.append(
                Part(kind, numbers[kind], each, counts[each.session], trends.spend(rows[each.session]))
            )
        survived = sum(met[each].survived for each in own if each in met)
        yield Summary(
            name=_name(group, known),
            latest=max(each.latest for each in group),
            outcome=_hitch(group, running, stopped) or ("recovered" if survived else "answered"),
            steps=sum(counts[each] for each in own),
            spend=trends.spend(row for each in own for row in rows[each]),
            faults_survived=survived,
            breaks=sum(compared[each].breaks for each in own if each in compared),
            sessions=own,
            parts=parts,
        )


def _kind(extent: Extent) -> Literal["main", "subagent", "side"]:
    return "main" if extent.session == extent.task else "side" if extent.side else "subagent"


def _name(group: Group, known: Mapping[str, About]) -> Name:
    first = min(reversed(group), key=lambda each: each.began)
    token = None if first.client == OWNER else first.client
    return Name(first.task, known.get(first.task, About()), token, first.began, first.first_step)


def _hitch(group: Group, running: set[str], stopped: set[str]) -> Outcome | None:
    """None if the task has had its answer."""
    if any(each.session in running for each in group):
        return "running"
    if any(each.session in stopped for each in group):
        return "stopped"
    return None if group[0].answered else "interrupted"  # its client left


def _running(tx: Tx) -> set[str]:
    return {steps.get(tx, each.step).session for each in attempts.still_open(tx)}
