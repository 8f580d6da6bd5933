"""`onceway.toolcalls`, as a program uses it."""

import copy
from dataclasses import replace

import pytest

from onceway import toolcalls
from onceway.toolcalls import Accepted, Decoder, Delta, Rejected
from tests.corpus.load import CASES, FUNCTIONS, typed
from tests.toolcalls.helpers import chunks
from tests.toolcalls.writers import WRITERS

TOOLS = list(FUNCTIONS.values())
GOAL = "<tool_call>get_goal</tool_call>"


def test_every_public_name_is_documented():
    assert all(getattr(toolcalls, name).__doc__ for name in toolcalls.__all__)


def without_ids(verdict):
    return replace(verdict, calls=[(call.name, call.arguments) for call in verdict.calls], rest=None)


def test_every_case_is_the_same_whole_and_streamed():
    for case in CASES:
        decoder = Decoder([FUNCTIONS[n] for n in case["tools"]], tool_choice=case.get("tool_choice", "auto"))
        whole, stream = decoder.decode(case["text"], case["finish"]), decoder.stream()
        deltas = [stream.feed(chunk) for chunk in chunks(case["text"], 5)]
        streamed = stream.finish(case["finish"])
        if isinstance(whole, Rejected):
            assert case["expect"]["kind"] == "reject" or case.get("either")
            assert streamed.reason == whole.reason
            continue
        assert without_ids(streamed) == without_ids(whole)
        assert [call.name for call in whole.calls] == [c["name"] for c in case["expect"].get("calls", ())]
        assert "".join(delta.text for delta in [*deltas, streamed.rest]) == whole.text
        assert "".join(delta.reasoning for delta in [*deltas, streamed.rest]) == whole.reasoning


def test_a_loop_is_flagged_and_rejected():
    stream = Decoder(TOOLS).stream()
    assert (stream.feed("So. <tool_call>bash"), stream.looping) == (Delta("So. "), False)
    assert {stream.feed("<arg_key>a</arg_key><arg_value>b</arg_value>") for _ in range(9)} == {Delta()}
    assert (stream.looping, "repeating" in stream.finish().reason) == (True, True)


def test_tools_come_in_any_usual_form_and_stay_as_they_are():
    schema = {"properties": {"a": {"type": "integer", "description": None}}}
    tools = [
        {"name": "one", "parameters": schema},
        {"name": "two", "input_schema": schema},
        {"name": "three"},
    ]
    before = copy.deepcopy(tools)
    found = Decoder(iter(tools)).decode(WRITERS["glm"]([("one", {"a": 1}), ("two", {"a": 2}), ("three", {})]))
    assert [call.arguments for call in found.calls] == ['{"a":1}', '{"a":2}', "{}"]
    assert (len({call.id for call in found.calls}), typed(tools)) == (3, typed(before))


def test_the_terms_of_the_request_hold():
    assert isinstance(Decoder(TOOLS, tool_choice={"name": "get_goal"}).decode(GOAL), Accepted)
    assert isinstance(Decoder(TOOLS, tool_choice={"name": "bash"}).decode(GOAL), Rejected)
    assert isinstance(Decoder(TOOLS, parallel_calls=False).decode(GOAL * 2), Rejected)
    assert isinstance(Decoder(TOOLS).decode(GOAL, "content_filter"), Rejected)
    assert Decoder(TOOLS, json_output=True).decode("[get_goal()]").text == "[get_goal()]"


@pytest.mark.parametrize(
    ("tools", "choice", "said"),
    [
        (["read"], "auto", "needs a name"),
        ([{"name": "a"}, {"name": "a"}], "auto", "the same name"),
        ([{"name": "a", "parameters": "{}"}], "auto", "not a dict"),
        ([{"name": "a", "parameters": {"type": "text"}}], "auto", "the tool 'a' is wrong"),
        ([{"name": "a", "parameters": {"enum": {1}}}], "auto", "not JSON"),
        (TOOLS, "any", "tool_choice"),
        (TOOLS, {"name": "zsh"}, "tool_choice"),
    ],
)
def test_what_cannot_be_used_is_named(tools, choice, said):
    with pytest.raises(ValueError, match=said):
        Decoder(tools, tool_choice=choice)
