"""Both parsers, through `reread`, which has no I/O."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core.events import Finished, Lost, Refused
from onceway._core.prompts import Cursor
from onceway._providers import gemini_cli
from onceway._providers.account import Sent
from onceway._providers.protocol import Context
from tests.support.clock import FakeClock
from tests.support.gemini_cli.agy import USAGE, result, step


def outcome(program, *events, parent=None):
    table = gemini_cli.Settings(kind="gemini-cli", command=program, models=("m",))
    adapter = gemini_cli.build(table, Context(name="g", home=Path("unused"), env={}, clock=FakeClock()))
    recorded = "".join(json.dumps(event) + "\n" for event in events).encode()
    try:
        *earlier, last = adapter.reread(recorded, Sent("m", "", parent, None))
    except Lost:
        return "unknown"
    assert not any(isinstance(event, Finished | Refused) for event in earlier)
    return last.raw if isinstance(last, Finished) else last


def named(found):
    return getattr(found, "finish", None) or getattr(found, "code", found)


def update(kind, text="", **more):
    fields = {"sessionUpdate": kind, "content": {"type": "text", "text": text}, **more}
    return {"method": "session/update", "params": {"update": fields}}


def ended(reason="end_turn", **more):
    return {"id": 3, "result": {"stopReason": reason, **more}}


def failed(code, message=""):
    return {"id": 3, "error": {"code": code, "message": message}}


SAID, COUNTED = update("agent_message_chunk", "Hi"), update("usage_update")


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([SAID, COUNTED, ended()], "stop"),
        ([SAID, ended(), {"onceway_ending": {"finish": "stop"}}], "stop"),
        ([SAID, ended()], "unknown"),
        ([SAID, COUNTED], "unknown"),
        ([SAID, ended("cancelled")], "unknown"),
        ([SAID, update("agent_thought_chunk", _meta={"retry": True}), SAID, COUNTED, ended()], "unknown"),
        ([SAID, COUNTED, ended(_meta={"quota": {"model_usage": [{"model": "n"}]}})], "other_model"),
        ([update("tool_call"), SAID, COUNTED, ended()], "own_tool"),
        ([{"id": 3, "method": "session/request_permission"}], "own_tool"),
        ([ended("max_tokens")], "conversation_context_exceeded"),
        ([failed(400, "The input token count (9) exceeds the maximum")], "conversation_context_exceeded"),
        ([failed(400, "API key not valid.")], "access_denied"),
        ([failed(401)], "access_denied"),
        ([failed(404)], "upstream_failure"),
        ([failed(504)], "unknown"),
        ([SAID, failed(429)], "unknown"),
    ],
)
def test_each_way_that_gemini_ends_a_turn_has_its_outcome(events, expected):
    assert named(outcome("gemini", *events)) == expected


def test_usage_that_was_not_told_stays_unknown():
    assert outcome("gemini", SAID, COUNTED, ended(usage={"inputTokens": 0, "outputTokens": 0})).usage is None
    total = result(response="Hi", usage=USAGE)
    assert outcome("agy", total).usage.input_tokens == 11
    assert outcome("agy", total, parent=Cursor("c", "1")).usage is None


def test_a_reply_that_agy_began_again_holds_only_its_second_start():
    first, second = (step("agent_response", text_delta=text) for text in ("Hel", "Good day"))
    assert outcome("agy", first, step("error_message"), second, result()).text == "Good day"


_WORDS = st.sampled_from(
    [
        *("event", "result", "step_update", "status", "SUCCESS", "response", "error", "usage", "code"),
        *("step_type", "agent_response", "text_delta", "id", "stopReason", "end_turn", "onceway_ending"),
    ]
)
_VALUES = st.recursive(
    _WORDS | st.sampled_from([None, True, 3, 429, 10**30, 1.5, []]),
    lambda inner: st.dictionaries(_WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.dictionaries(_WORDS, _VALUES, max_size=4), st.dictionaries(_WORDS, _VALUES, max_size=2))
def test_odd_shapes_end_in_one_outcome_and_never_in_a_fault(body, other):
    agy = [{"event": "step_update", "step_update": body}, other, {"event": "result", "result": body}]
    assert named(outcome("agy", *agy))
    assert named(outcome("gemini", other, {"id": 3, "result": body, **other}))
