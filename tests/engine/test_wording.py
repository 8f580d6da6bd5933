"""Every stop of the bridge's own, against what makes real clients send again or hide a message."""

import ast
import inspect
import re
import sqlite3
from pathlib import Path

import pytest

import onceway
from onceway._core.events import Refused
from onceway._core.ids import new_id
from onceway._core.states import Purpose, State
from onceway._core.wording import COMPACT, figure, neutral
from onceway._engine import stops
from onceway._providers.sites.codes import CAUSES, TAB_HITCHES
from onceway._store.accounts import Account
from onceway._store.attempts import Attempt
from onceway._store.sqlite import failure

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


def every_stop(provider, words):
    for on_account in (0, 1):
        fields = {"step": "s", "model": "m", "owner": "o", "lease_until": 0, "created_at": 0, "detail": words}
        fields |= {
            "state": State.SENT,
            "purpose": Purpose.ANSWER,
            "reason": "a reason",
            "on_account": on_account,
        }
        for code in (*CAUSES, "context_length_exceeded", "outcome_unknown", "stream_repeated_tool_framing"):
            attempt = Attempt(id=new_id(), provider=provider, code=code, **fields)
            yield stops.refused(attempt, Refused(code, words, 403))
            yield stops.paused(Account(provider, code, attempt.id))
            yield from (stops.rejected(attempt, strikes) for strikes in (1, 3))
        yield from (stops.refused(attempt, Refused(code, words)) for code in (*TAB_HITCHES, "chat_missing"))
        yield from (make(attempt) for make in (stops.unknown, stops.struck_out, stops.calls_outstanding))
        yield stops.not_started(attempt, words)
    for name in ("SQLITE_FULL", "SQLITE_CORRUPT", "SQLITE_BUSY", "SQLITE_IOERR"):
        error = sqlite3.OperationalError(words)
        error.sqlite_errorname = name
        yield from (stops.store_failure(failure(Path("/503"), error), spent=spent) for spent in (True, False))
    yield stops.bridge_fault()


@pytest.mark.parametrize("provider", ["work", "gateway-503"])
@pytest.mark.parametrize("words", ["", "plain words", LOADED])
def test_every_stop_is_neutral_and_names_a_command(provider, words):
    for stop in every_stop(provider, words):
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
