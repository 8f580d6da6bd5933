"""Every stop of the bridge's own, against what makes real clients send again or hide a message."""

import ast
import inspect
import itertools
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest

import onceway
from onceway._accounts import pauses
from onceway._accounts import stops as account_stops
from onceway._core.events import Cause, Refused
from onceway._core.ids import new_id
from onceway._core.states import Purpose, State
from onceway._core.wording import COMPACT, figure, neutral
from onceway._engine import stops
from onceway._engine.next_attempt import Policy
from onceway._providers.sites.codes import CAUSES, TAB_HITCHES
from onceway._store import accounts, attempts, steps
from onceway._store.attempts import Attempt
from onceway._store.database import Database
from onceway._store.sqlite import failure
from onceway._store.steps import Step

# Written apart from the bridge's own pattern, from how each client is known to behave.
CUES = {
    "Harness": r"\b(401|403|429|5\d\d)\b|rate.?limit|insufficient.(quota|balance|credits)|timed?.?out"
    r"|(quota|usage.limit).(exceeded|exhausted|reached)|exceed\w*.*quota|out of (credits|budget)"
    r"|stream ended (before|without)|\b(network|connection|socket|fetch|terminated)\b|premature close",
    "OpenCode": r"429|50[0234]|524|overload|unavailable|too many requests|server.error|internal.error"
    r"|connection|try again|exhausted",
    "compaction": r"context.length|prompt (is )?too long|too many tokens"
    r"|token limit exceeded|exceeds the limit of",
}
LOADED = "HTTP 503 connection timeout: rate limit, try again"


def cues_in(text):
    return [
        client for client, cue in CUES.items() if re.search(cue, text.replace(COMPACT, ""), re.IGNORECASE)
    ]


@pytest.fixture
def tx(tmp_path):
    with closing(Database(tmp_path / "onceway.db")) as database, database.transaction() as tx:
        yield tx


def journalled(tx, provider, state, code, reason, words, strikes):
    """The last attempt of a step of its own."""
    step, who = new_id(), {"provider": provider, "model": "m", "created_at": 0}
    ending = {"state": state, "code": code, "reason": reason, "detail": words, "ended_at": 0}
    attempt = Attempt(
        id=new_id(), step=step, purpose=Purpose.ANSWER, owner="o", lease_until=0, **who, **ending
    )
    named = dict.fromkeys(
        ("client", "session", "request_key", "idempotency_key", "history", "catalogue"), step
    )
    steps.insert(tx, Step(id=step, messages=1, attempt=attempt.id, strikes=strikes, **named, **who))
    attempts.insert(tx, attempt)
    return attempt


def every_stop(tx, provider, words):
    any_attempt = journalled(tx, provider, State.UNKNOWN, "outcome_unknown", "a reason", words, 0)
    refusals = [Refused(code, words, 403) for code in ("upstream_failure", "context_length_exceeded")]
    refusals += [Refused("upstream_failure", words, cause=cause) for cause in get_args(Cause)]
    yield from (stops.refused(any_attempt, refusal) for refusal in refusals)
    yield from (stops.calls_outstanding(any_attempt), stops.not_started(any_attempt, words))
    endings = [(State.UNKNOWN, "outcome_unknown", "a reason"), (State.ABANDONED, "cancelled", "a reason")]
    endings += [(State.REJECTED, code, "a reason") for code in ("invalid_tool_response", pauses.LOOPED)]
    for ending, strikes in itertools.product(endings, (1, 3)):
        yield stops.of(tx, journalled(tx, provider, *ending, words, strikes), Policy(), 0)
    for code in (*CAUSES, *TAB_HITCHES, "chat_missing"):
        stop = account_stops.refused(any_attempt, refusal := Refused(code, words, until=1e9), 0)
        endings += [] if stop.retryable else [(State.REFUSED, stop.code, stop.told)]
        endings += [(State.REJECTED, code, account_stops.broken_off(refusal, 0))] * (code in CAUSES)
    for ending in endings:
        attempt = journalled(tx, provider, *ending, words, 0)
        accounts.update(tx, provider, pause_code=None, pause_attempt=None)
        paused = pauses.on_refusal(tx, attempt, Refused(attempt.code), 0)
        yield account_stops.of(tx, attempt, Policy(), 0)
        if paused:
            yield account_stops.of_pause(tx, accounts.get(tx, provider), Policy(), 0)
    for name in ("SQLITE_FULL", "SQLITE_CORRUPT", "SQLITE_BUSY", "SQLITE_IOERR"):
        error = sqlite3.OperationalError(words)
        error.sqlite_errorname = name
        yield from (stops.store_failure(failure(Path("/503"), error), spent=spent) for spent in (True, False))
    yield stops.bridge_fault()


@pytest.mark.parametrize("provider", ["work", "gateway-503"])
@pytest.mark.parametrize("words", ["", "plain words", LOADED])
def test_every_stop_is_neutral_and_names_a_command(tx, provider, words):
    for stop in every_stop(tx, provider, words):
        if not stop.retryable:
            assert (stop.status, cues_in(str(stop))) == (400, []), stop
            assert re.search(r"`onceway [a-z]", str(stop)), stop
            assert str(stop).isprintable()


def written_in_stops():
    """The fixed words of each function that makes a Stop or a Lost, wherever in the source it is."""
    for path in Path(inspect.getfile(onceway)).parent.rglob("*.py"):
        if {"_cli", "_app"} & set(path.parts):  # speaks to a person, not to a client
            continue
        for call in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            name = (
                getattr(call.func, "id", getattr(call.func, "attr", "")) if isinstance(call, ast.Call) else ""
            )
            if name in ("Stop", "Lost", "invalid", "Fault") and "status" not in [
                each.arg for each in call.keywords
            ]:
                for argument in call.args[1:] if name in ("Stop", "invalid") else call.args[:1]:
                    strings = [each.value for each in ast.walk(argument) if isinstance(each, ast.Constant)]
                    yield from ((path.name, text) for text in strings if isinstance(text, str))


def test_no_message_in_the_source_holds_a_cue():
    written = list(written_in_stops())
    assert len(written) > 100
    assert [(name, text) for name, text in written if cues_in(text)] == []


def test_ids_and_numbers_never_spell_a_cue():
    assert all(re.fullmatch("[a-z]+", new_id()) for _ in range(1000))
    assert [number for number in range(6000) if cues_in(figure(number))] == []


def test_loaded_words_are_left_out_and_never_defused():
    assert (neutral(LOADED), neutral("bad \x1b[2J key")) == ("", r"bad \x1b[2J key")
