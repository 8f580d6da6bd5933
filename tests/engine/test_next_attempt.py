"""The rules for a further attempt, with a row for each."""

import math

import pytest
from msgspec import structs

from onceway._core.states import Purpose
from onceway._engine.next_attempt import End, Ending, Further, History, Hold, Outcome, Policy, next_attempt

ANSWER, RESEND, FALLBACK = Purpose.ANSWER, Purpose.RESEND, Purpose.FALLBACK
REPAIR, CONTINUATION, REBUILD = Purpose.REPAIR, Purpose.CONTINUATION, Purpose.REBUILD
STOP, ASK_AGAIN = End.STOP, End.ASK_AGAIN

API = Policy(recovers=True, max_wait=60, repair=True, unknown_hold=0)
HOLDING = Policy(repair=True)
ACCOUNT = Policy(unknown_hold=math.inf, exhausted_hold=math.inf)


def api(**changes):
    return structs.replace(API, **changes)


def ended(ending, target="a", purpose=ANSWER, *, ago=0, **fields):
    return Outcome(ending=Ending[ending], target=target, purpose=purpose, at=-ago, **fields)


def row(name, *outcomes, then, policy=API, targets="a", **history):
    """`counted` is by default the outcomes that may have been billed."""
    billed = sum(each.ending.value >= Ending.UNKNOWN.value for each in outcomes)
    history = History(targets=list(targets), earlier=outcomes[:-1], **{"counted": billed} | history)
    return pytest.param(history, outcomes[-1], policy, then, id=name)


BUSY, UNKNOWN, INVALID, CUT = map(ended, ("BUSY", "UNKNOWN", "INVALID", "CUT_CALL"))
BUSY_REPAIR = ended("BUSY", purpose=REPAIR)
CONTINUING = api(max_continuations=1)
ROLLING = structs.replace(ACCOUNT, rollover=True, repair=True, max_continuations=1)

ROWS = [
    # A busy provider.
    row("it is waited for", BUSY, then=Further(RESEND, "a", 0.5)),
    row("the wait doubles", BUSY, BUSY, BUSY, then=Further(RESEND, "a", 2)),
    row("up to a ceiling", *[BUSY] * 40, then=Further(RESEND, "a", 8)),
    row("with jitter", ended("BUSY", jitter=1), then=Further(RESEND, "a", 0.75)),
    row("Retry-After is obeyed", ended("BUSY", retry_after=7), then=Further(RESEND, "a", 7)),
    row("a longer one is passed on", ended("BUSY", retry_after=61), then=ASK_AGAIN),
    row("so is one past what is left", ended("BUSY", ago=55), ended("BUSY", retry_after=7), then=ASK_AGAIN),
    row("the last wait is cut short", ended("BUSY", ago=59.75), BUSY, then=Further(RESEND, "a", 0.25)),
    row("max_wait ends it", ended("BUSY", ago=60), BUSY, then=ASK_AGAIN),
    row("0 turns it off", BUSY, policy=api(max_wait=0), then=ASK_AGAIN),
    row("nobody waits for a client that left", BUSY, wanted=False, then=ASK_AGAIN),
    row("no connection is waited for", ended("UNREACHABLE"), then=Further(RESEND, "a", 0.5)),
    row("but not as long", ended("UNREACHABLE", ago=10), ended("UNREACHABLE"), then=ASK_AGAIN),
    row("a fault starts the wait anew", ended("BUSY", ago=99), UNKNOWN, BUSY, then=Further(RESEND, "a", 0.5)),
    # Refusals that waiting does not mend.
    row("a bad key", ended("UNAVAILABLE"), then=STOP),
    row("a malformed request", ended("REFUSED"), targets="ab", then=STOP),
    # Faults.
    row("an unknown outcome is resent", UNKNOWN, then=Further(RESEND, "a", 1)),
    row("so is a passing fault", ended("FAULT"), then=Further(RESEND, "a", 1)),
    row("the second time after longer", UNKNOWN, UNKNOWN, then=Further(RESEND, "a", 15)),
    row("or after max_wait", UNKNOWN, UNKNOWN, policy=api(max_wait=2), then=Further(RESEND, "a", 2)),
    row("after output the client asks", UNKNOWN, shown=True, then=ASK_AGAIN),
    row("as it does at a shutdown", UNKNOWN, wanted=False, then=ASK_AGAIN),
    row("and where a generation acts", UNKNOWN, acts_remotely=True, then=ASK_AGAIN),
    row(
        "a repair that is lost starts over",
        INVALID,
        ended("UNKNOWN", purpose=REPAIR),
        then=Further(RESEND, "a", 15),
    ),
    row("under hold it holds", UNKNOWN, policy=HOLDING, targets="ab", then=Hold(120)),
    row("under hold a fault stops", ended("FAULT"), policy=HOLDING, then=STOP),
    row("an account holds for good", UNKNOWN, policy=ACCOUNT, then=Hold(math.inf)),
    # The bound.
    row("three attempts are all", UNKNOWN, UNKNOWN, UNKNOWN, then=Hold(600, exhausted=True)),
    row("whoever asked for them", UNKNOWN, counted=3, shown=True, then=Hold(600, exhausted=True)),
    row("no repair passes it", INVALID, counted=3, then=Hold(600, exhausted=True)),
    row("nor a fallback", UNKNOWN, counted=3, targets="ab", then=Hold(600, exhausted=True)),
    row("it is a setting", UNKNOWN, policy=api(max_attempts=1), then=Hold(600, exhausted=True)),
    # Bad replies.
    row("one is repaired", INVALID, then=Further(REPAIR, "a")),
    row("once", INVALID, ended("INVALID", purpose=REPAIR), then=STOP),
    row(
        "then an agent asks again",
        INVALID,
        ended("INVALID", purpose=REPAIR),
        known_agent=True,
        then=ASK_AGAIN,
    ),
    row(
        "but not under hold",
        INVALID,
        ended("INVALID", purpose=REPAIR),
        known_agent=True,
        policy=HOLDING,
        then=STOP,
    ),
    row("repair can be off", INVALID, policy=api(repair=False), then=STOP),
    row("none for a client that left", INVALID, wanted=False, then=STOP),
    row("none where a generation acts", INVALID, acts_remotely=True, then=STOP),
    row("none in a rebuild", ended("INVALID", purpose=REBUILD), policy=ROLLING, then=STOP),
    row("none where it cannot help", ended("WITHHELD"), known_agent=True, then=STOP),
    row(
        "a busy repair waits for its target",
        INVALID,
        BUSY_REPAIR,
        targets="ab",
        then=Further(REPAIR, "a", 0.5),
    ),
    row("and is passed on", INVALID, BUSY_REPAIR, policy=api(max_wait=0), then=ASK_AGAIN),
    row("or under hold stops", INVALID, BUSY_REPAIR, policy=HOLDING, then=STOP),
    row("a refused repair stops", INVALID, ended("UNAVAILABLE", purpose=REPAIR), targets="ab", then=STOP),
    # Continuations and rollover.
    row("a cut call stops", CUT, then=STOP),
    row("or goes on", CUT, policy=CONTINUING, counted=3, then=Further(CONTINUATION, "a")),
    row("as often as allowed", CUT, ended("CUT_CALL", purpose=CONTINUATION), policy=CONTINUING, then=STOP),
    row("not in a rebuild", ended("CUT_CALL", purpose=REBUILD), policy=ROLLING, then=STOP),
    row("a full conversation stops", ended("FULL"), policy=ACCOUNT, then=STOP),
    row("or rolls over", ended("FULL"), policy=ROLLING, then=Further(REBUILD, "a")),
    row("at the first attempt only", INVALID, ended("FULL", purpose=REPAIR), policy=ROLLING, then=STOP),
    row("a closed attempt stops", ended("CLOSED"), targets="ab", then=STOP),
    # Fallback.
    row("from a busy target at once", BUSY, targets="abc", then=Further(FALLBACK, "b")),
    row("from one that will not serve", ended("UNAVAILABLE"), targets="ab", then=Further(FALLBACK, "b")),
    row("after an unknown outcome", UNKNOWN, targets="ab", then=Further(FALLBACK, "b")),
    row("in order", BUSY, ended("BUSY", "b"), targets="abc", then=Further(FALLBACK, "c")),
    row(
        "then the busy one is waited for",
        BUSY,
        ended("UNAVAILABLE", "b"),
        targets="ab",
        then=Further(FALLBACK, "a", 0.5),
    ),
    row(
        "the soonest of them",
        ended("BUSY", retry_after=9),
        ended("BUSY", "b"),
        targets="ab",
        then=Further(RESEND, "b", 0.5),
    ),
    row(
        "and at last passed on",
        BUSY,
        ended("UNAVAILABLE", "b"),
        targets="ab",
        policy=api(max_wait=0),
        then=ASK_AGAIN,
    ),
    row("none will serve", ended("UNAVAILABLE"), ended("UNAVAILABLE", "b"), targets="ab", then=STOP),
    # A client's repeat.
    row(
        "it waits as a resend does",
        ended("UNKNOWN", ago=5),
        counted=2,
        repeat=True,
        then=Further(RESEND, "a", 10),
    ),
    row("and falls back", UNKNOWN, repeat=True, targets="ab", then=Further(FALLBACK, "b")),
    row("after a refusal it does not wait", ended("REFUSED"), repeat=True, then=Further(RESEND, "a")),
    row("it meets the hold", ended("UNKNOWN", ago=119), policy=HOLDING, repeat=True, then=Hold(1)),
    row(
        "until that lapses", ended("UNKNOWN", ago=120), policy=HOLDING, repeat=True, then=Further(RESEND, "a")
    ),
    row(
        "it meets the bound", ended("WITHHELD", ago=599), counted=3, repeat=True, then=Hold(1, exhausted=True)
    ),
    row(
        "until that lapses too",
        ended("WITHHELD", ago=600),
        counted=3,
        repeat=True,
        then=Further(RESEND, "a", afresh=True),
    ),
    row(
        "never on an account",
        ended("WITHHELD", ago=1e9),
        counted=3,
        repeat=True,
        policy=ACCOUNT,
        then=Hold(math.inf, True),
    ),
    # One attempt, as a request can ask.
    row("no wait", BUSY, policy=API.one_attempt(), then=ASK_AGAIN),
    row("no resend", UNKNOWN, policy=API.one_attempt(), then=Hold(120)),
    row("no repair", INVALID, policy=API.one_attempt(), known_agent=True, then=STOP),
]


@pytest.mark.parametrize(("history", "outcome", "policy", "then"), ROWS)
def test_what_follows(history, outcome, policy, then):
    assert next_attempt(history, outcome, policy, 0) == then
