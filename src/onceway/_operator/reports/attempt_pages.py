"""The journal a page at a time, and one attempt in full."""

from bisect import bisect_left

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.replies import RawReply
from onceway._engine import prefixes
from onceway._engine.verdicts import StoredReply
from onceway._operator import holds
from onceway._operator.reports import faults, journal, tasks
from onceway._operator.reports.faults import Spot
from onceway._operator.reports.journal import Report
from onceway._operator.reports.tasks import Name
from onceway._store import attempts, bodies, breaks, timelines
from onceway._store.database import Tx

PAGE = 50


class Page(Struct, frozen=True):
    attempts: list[Report]
    names: dict[str, Name]  # by session
    earlier: int | None  # where the next page begins


class Receipt(Struct, frozen=True):
    attempt: Report
    text: str
    raw: RawReply | None  # None if the store keeps no reply
    spot: Spot | None
    change: str | None  # what broke the cache prefix at its step
    task: Name | None
    number: int  # of its step in that task
    around: dict[str, str]  # the "previous" and the "next" step, where there is one


def page(tx: Tx, before: int, *, stopped: bool) -> Page:
    found = list(timelines.newest(tx, PAGE + 1, before, stopped=stopped).items())
    listed = journal.listing(tx, [attempts.get(tx, name) for name, _ in found[:PAGE]])
    names = tasks.names(tx, (each["session"] for each in listed))
    return Page(listed, names, found[PAGE - 1][1] if len(found) > PAGE else None)


def receipt(tx: Tx, name: str) -> Receipt:
    attempt = holds.named(tx, name)
    body, place = bodies.body(tx, attempt.id), timelines.place_of(tx, attempt.step)
    held = jsonio.load(body.raw, StoredReply) if body else None
    seqs = timelines.steps_of(tx, [each.session for each in tasks.group_of(tx, place.session)])
    at = bisect_left(seqs, place.seq)
    around = {key: seqs[to] for key, to in (("previous", at - 1), ("next", at + 1)) if 0 <= to < len(seqs)}
    return Receipt(
        attempt=journal.details(tx, attempt),
        text=held.text if held else "",
        raw=held.raw if held else None,
        spot=faults.in_calls(tx, attempt, held.raw) if held else None,
        change=prefixes.change(breaks.starts(tx, [place.session], place.seq, place.seq).get(place.seq)),
        task=tasks.names(tx, [place.session]).get(place.session),
        number=at + 1,
        around={key: timelines.places(tx, [seq])[0].step for key, seq in around.items()},
    )
