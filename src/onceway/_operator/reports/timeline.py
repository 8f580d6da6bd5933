"""One task step by step: what each called and cost, which stand out, and where the cache prefix broke."""

import heapq
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.messages import Call
from onceway._core.replies import Reply
from onceway._engine import prefixes
from onceway._operator import holds
from onceway._operator.reports import benefits, journal, tasks, trends
from onceway._operator.reports.benefits import Tally
from onceway._operator.reports.journal import Report
from onceway._operator.reports.tasks import Name, Part, Summary
from onceway._operator.reports.trends import Spend
from onceway._pricing import money
from onceway._store import attempts, bodies, breaks, ledger, timelines, totals, troubles
from onceway._store.database import Tx
from onceway._store.prefixes import APART
from onceway._store.timelines import Place

PAGE = 50
_COSTLY, _TIMES_THE_OTHERS = 5, 2  # the most steps that stand out, and by how much


class Moment(Struct, frozen=True):
    """One step."""

    number: int
    place: Place
    attempts: list[Report]  # oldest first
    spend: Spend
    calls: tuple[Call, ...] | None  # None: there were some, and the store no longer keeps them
    aside: bool
    change: str | None  # what broke the cache prefix


class Prefix(Struct, frozen=True):
    state: Literal["broken", "unbroken", "unknown"]
    breaks: Tally
    first: Moment | None


class Timeline(Struct, frozen=True):
    task: Summary
    part: Part | None  # the one session that is shown, if not all are
    moments: list[Moment]  # a page of them, oldest first
    asked: int  # the number of the step that the address names
    pages: dict[str, str]  # the step that "first", "previous", "next" and "last" begin with, if they differ
    costly: list[Moment]  # of all its steps, the costliest first
    stopped: Moment | None  # the latest step that its work has not got past
    prefix: Prefix
    extra: Tally
    newer: Name | None
    older: Name | None


def timeline(tx: Tx, name: str, *, alone: bool = False) -> Timeline:
    """The page with this attempt or step: of its task, or of its session `alone`."""
    attempt = holds.named(tx, name)
    if not (place := timelines.place_of(tx, attempt.step)).session:
        raise Problem(f"The client named no session for attempt {attempt.id}, so it belongs to no task.")
    (task,) = tasks.summaries(tx, [group := tasks.group_of(tx, place.session)])
    part = next(each for each in task.parts if each.extent.session == place.session) if alone else None
    sessions = [each.extent.session for each in ([part] if part else task.parts)]
    seqs = timelines.steps_of(tx, sessions)
    start = (asked := bisect_left(seqs, place.seq)) // PAGE * PAGE
    last = (len(seqs) - 1) // PAGE * PAGE
    pages = {"first": 0, "previous": max(start - PAGE, 0), "next": min(start + PAGE, last), "last": last}
    stopped = troubles.last_standing(tx, sessions) if task.outcome == "stopped" else None
    return Timeline(
        task=task,
        part=part,
        moments=_moments(tx, seqs, seqs[start : start + PAGE]),
        asked=asked + 1,
        pages={key: timelines.places(tx, [seqs[to]])[0].step for key, to in pages.items() if to != start},
        costly=[_moments(tx, seqs, [seq])[0] for seq in _costly(tx, sessions)],
        stopped=None if stopped is None else _moments(tx, seqs, [stopped])[0],
        prefix=_prefix(tx, sessions, seqs),
        extra=benefits.extra_generations((part or task).spend),
        newer=tasks.beside(tx, group, older=False),
        older=tasks.beside(tx, group, older=True),
    )


def _moments(tx: Tx, seqs: Sequence[int], wanted: Sequence[int]) -> list[Moment]:
    places = timelines.places(tx, wanted)
    ids = timelines.attempts_of(tx, places)
    made, rows = defaultdict(list), defaultdict(list)
    for each in journal.listing(tx, [attempts.get(tx, each) for each in ids]):
        made[each["step"]].append(each)
    for row in totals.of_steps(tx, ids):
        rows[row["step"]].append(row)
    starts = breaks.starts(tx, {place.session for place in places}, wanted[0], wanted[-1])
    return [
        Moment(
            number=bisect_left(seqs, place.seq) + 1,
            place=place,
            attempts=made[place.step],
            spend=trends.spend(rows[place.step]),
            calls=_calls(tx, place.attempt),
            aside=place.seq in starts and starts[place.seq].aside == APART,
            change=prefixes.change(starts.get(place.seq)),
        )
        for place in places
    ]


def _calls(tx: Tx, attempt: str) -> tuple[Call, ...] | None:
    if reply := bodies.reply(tx, attempt):
        return jsonio.load(reply, Reply).calls
    return None if (line := ledger.find(tx, attempt)) and line.calls else ()


def _costly(tx: Tx, sessions: Sequence[str]) -> list[int]:
    """The `seq` of each. A step is held against the others of its currency."""
    costs: dict[str, Counter[int]] = defaultdict(Counter)
    for seq, currency, micro, pico in timelines.step_costs(tx, sessions):
        costs[currency][seq] += micro * money.MILLION + pico
    found = []
    for same in costs.values():
        total, others = same.total(), len(same) - 1
        for seq, cost in same.most_common(_COSTLY):
            if others and cost and cost * others >= _TIMES_THE_OTHERS * (total - cost):
                found.append((cost * len(same) / total, seq))
    return list(dict.fromkeys(seq for _, seq in heapq.nlargest(_COSTLY, found)))


def _prefix(tx: Tx, sessions: Sequence[str], seqs: Sequence[int]) -> Prefix:
    compared = breaks.comparisons(tx, sessions).values()
    tally = benefits.cost_of_breaks(breaks.of_sessions(tx, sessions))
    if firsts := [each.first_break for each in compared if each.first_break is not None]:
        return Prefix("broken", tally, *_moments(tx, seqs, [min(firsts)]))
    known = any(each.followed for each in compared) and not any(each.blind for each in compared)
    return Prefix("unbroken" if known else "unknown", tally, None)
