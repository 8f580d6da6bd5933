"""The journal at a glance: what waits for the user, what is running, and the latest attempts."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.clock import DAY
from onceway._core.replies import RawReply
from onceway._core.settings import ProviderSettings
from onceway._core.states import State
from onceway._engine import prefixes, receipts, toolsets
from onceway._engine.verdicts import StoredReply, verdict
from onceway._operator import holds, remedies
from onceway._operator.reports import budgets, journal
from onceway._operator.reports.budgets import AccountBudget, ApiBudget
from onceway._operator.reports.journal import Report
from onceway._store import attempts, bodies, steps, timelines
from onceway._store import prefixes as runs
from onceway._store.attempts import Attempt
from onceway._store.database import Tx
from onceway._toolcalls.judge import Rejected

PAGE = 50
_LATEST, _STOPS, _STOPS_LOOKED_AT = 8, 6, 50


class Waiting(Struct, frozen=True):
    """A stop that has not been got past."""

    kind: str  # "paused", "held" or "stopped"
    attempt: Report
    code: str
    message: str


class Overview(Struct, frozen=True):
    waiting: list[Waiting]
    more_waiting: int
    providers: dict[str, ApiBudget | AccountBudget]
    pauses: dict[str, Report]
    running: int
    attempts: list[Report]  # those that are running, and then the latest
    evidence_full: bool


class Page(Struct, frozen=True):
    attempts: list[Report]
    earlier: int | None  # where the next page begins


class Receipt(Struct, frozen=True):
    attempt: Report
    text: str
    raw: RawReply | None  # None if the store keeps no reply
    faulty_call: int | None  # which of the reply's native calls, counting from one
    change: str | None  # what broke the cache prefix at its step


def overview(tx: Tx, providers: Mapping[str, ProviderSettings], now: float) -> Overview:
    status = journal.status(tx, providers, now)
    pauses = {each["provider"]: each for each in status["pauses"]}
    causes = {each["attempt"] for each in pauses.values()}
    held = [each for each in status["held"][::-1] if each["attempt"] not in causes]
    stops = [*(("paused", each) for each in pauses.values()), *(("held", each) for each in held[:_STOPS])]
    waiting = [Waiting(kind, one(tx, each["attempt"]), each["code"], each["message"]) for kind, each in stops]
    taken = causes | {each["attempt"] for each in held}
    waiting += islice(_stopped(tx, taken, pauses, providers, now), max(_STOPS - len(waiting), 0))
    return Overview(
        waiting=waiting,
        more_waiting=max(len(held) - _STOPS, 0),
        providers=budgets.report(tx, providers, now).providers,
        pauses=pauses,
        running=len(status["open"]),
        attempts=listed(tx, dict.fromkeys([*status["open"][::-1][:PAGE], *timelines.newest(tx, _LATEST)])),
        evidence_full=status["evidence"]["full"],
    )


def page(tx: Tx, before: int, *, stopped: bool) -> Page:
    found = list(timelines.newest(tx, PAGE + 1, before, stopped=stopped).items())
    earlier = found[PAGE - 1][1] if len(found) > PAGE else None
    return Page(listed(tx, dict(found[:PAGE])), earlier)


def receipt(tx: Tx, name: str) -> Receipt:
    attempt = holds.named(tx, name)
    body, seq = bodies.body(tx, attempt.id), timelines.place_of(tx, attempt.step).seq
    held = jsonio.load(body.raw, StoredReply) if body else None
    found = journal.details(tx, attempt)
    start = runs.starts(tx, found["session"] or "", seq, seq).get(attempt.step)
    return Receipt(
        {**found, "stop": _is_a_stop(tx, found)},
        held.text if held else "",
        held.raw if held else None,
        _faulty_call(tx, attempt, held.raw) if held else None,
        prefixes.change(start),
    )


def listed(tx: Tx, ids: Iterable[str]) -> list[Report]:
    found = journal.listing(tx, [attempts.get(tx, each) for each in ids])
    return [{**each, "stop": _is_a_stop(tx, each)} for each in found]


def one(tx: Tx, name: str) -> Report:
    return listed(tx, [name])[0]


def _faulty_call(tx: Tx, attempt: Attempt, raw: RawReply) -> int | None:
    """The one that was cut, or else the first that is rejected for the same reason when it stands alone."""
    if attempt.code != "invalid_tool_response" or attempt.fault_at is not None or not raw.calls:
        return None
    if raw.finish == "length":
        return len(raw.calls)
    try:
        sent = receipts.of(attempt)
        catalogue = toolsets.stored(bodies.catalogue(tx, sent.catalogue) or b"")
    except ValueError:
        return None
    for number, call in enumerate(raw.calls, start=1):
        found = verdict(
            StoredReply(RawReply.of(finish="tool_calls", calls=(call,))), sent.contract, catalogue, attempt.id
        )
        if isinstance(found, Rejected) and found.reason == attempt.reason:
            return number
    return None


def _is_a_stop(tx: Tx, attempt: Report) -> bool:
    """Whether it failed, and its step has had no attempt since."""
    return bool(attempt["code"]) and steps.get(tx, attempt["step"]).attempt == attempt["id"]


def _stopped(
    tx: Tx, taken: set[str], pauses: Mapping[str, Report], providers: remedies.Providers, now: float
) -> Iterator[Waiting]:
    """The last day's other stops that still stand: one for each task, or for each provider without one."""
    told = set()
    for name in timelines.newest(tx, _STOPS_LOOKED_AT, stopped=True):
        attempt = attempts.get(tx, name)
        step = steps.get(tx, attempt.step)
        if (attempt.ended_at or now) < now - DAY or (who := (step.session, step.provider)) in told:
            continue
        told.add(who)
        if name in taken or step.attempt != name or step.offered_until or attempt.provider in pauses:
            continue
        if timelines.answered_after(tx, step, timelines.place_of(tx, step.id).seq):
            continue
        remedy = remedies.remedy(tx, attempt, providers, now)
        # A rejected reply may be recoverable. Anything else that has no way on needs nobody.
        if remedy.actions or remedy.blocked or attempt.state is State.REJECTED or _refused(attempt):
            yield Waiting("stopped", one(tx, name), remedy.code or "", remedy.message)


def _refused(attempt: Attempt) -> bool:
    """An account's refusal has paused it, and is over once it is resumed."""
    return attempt.state is State.REFUSED and not attempt.on_account
