import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from onceway._core import keys, limits
from onceway._core.errors import Stop
from onceway._core.messages import Call, ToolChoice
from onceway._core.replies import Piece, Reply, Usage
from onceway._wire.responses import WIRE
from tests.support.messages import flat
from tests.support.world import user
from tests.wire.helpers import PIXEL_URL, events, read, refusal

PATCH = {
    "type": "custom",
    "name": "apply_patch",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: hunk+"},
}
EVENT = TypeAdapter(ResponseStreamEvent)
SEARCH = {"type": "tool_search", "execution": "client", "parameters": {"type": "object"}}


def function(name):
    return {"type": "function", "name": name, "parameters": {"type": "object"}, "strict": False}


def namespace(name, *tools):
    return {"type": "namespace", "name": name, "description": "About.", "tools": list(tools)}


def call(id):
    return {"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"}


def output(id, value="ok"):
    return {"type": "function_call_output", "call_id": id, "output": value}


def request(**document):
    return read(WIRE, **{"input": "hi", **document}).request


def writer(**document):
    return read(WIRE, input="hi", **document).writer("attempt", 0)


def streamed(writer, pieces, reply):
    data = [writer.opening(), *(writer.piece(piece) + writer.keep_alive(opened=True) for piece in pieces)]
    return events(b"".join([*data, writer.ending(reply)]))


def echoed(items, **document):
    """The message that a reply's items come back as."""
    results = [output(item["call_id"]) for item in items if "call_id" in item]
    return request(input=[user("hi"), *items, *results], **document).messages[1]


def test_instructions_and_leading_developer_messages_are_one_system_prompt():
    developer = {"role": "developer", "content": [{"type": "input_text", "text": "Two."}]}
    messages = request(instructions="One.", input=[developer, user("hi"), developer]).messages
    assert [(each.role, each.text) for each in messages] == [
        ("system", "One.\nTwo."),
        ("user", "hi"),
        ("system", "Two."),
    ]


def test_options_take_their_chat_names_and_the_rest_is_dropped_with_a_note():
    form = {"type": "json_schema", "name": "n", "schema": {"type": "object"}, "strict": True}
    asked = request(
        max_output_tokens=9,
        temperature=0,
        reasoning={"effort": "low", "summary": "auto"},
        text={"format": form},
        include=["reasoning.encrypted_content"],
        client_metadata={"turn_id": "1"},
        store=False,
        a_new_field=1,
        tools=[{"type": "web_search"}],
        prompt_cache_key="k",
    )
    assert asked.options.terms == {
        "temperature": 0,
        "max_tokens": 9,
        "reasoning_effort": "low",
        "response_format": {"type": form.pop("type"), "json_schema": form},
    }
    assert (asked.telemetry, asked.session, asked.tools) == ({"prompt_cache_key": "k"}, "k", ())
    assert asked.notes == (
        *(f"dropped `{name}`" for name in ("a_new_field", "client_metadata", "include", "store")),
        "dropped the built-in tool `web_search`",
    )


def test_a_subagent_has_a_session_of_its_own():
    sessions = [request(headers={"session-id": "s", "thread-id": thread}).session for thread in "st"]
    assert sessions == ["s", "s/t"]


def test_notices_and_images_wait_until_every_call_has_its_result():
    seen = [{"type": "input_image", "image_url": PIXEL_URL, "detail": "original"}]
    notice = {"role": "developer", "content": "Approved."}
    items = [user("hi"), call("a"), call("b"), output("a", seen), notice, output("b"), user("next")]
    messages = request(input=items).messages
    assert [each.role for each in messages] == ["user", "assistant", "tool", "tool", "user", "system", "user"]
    assert messages[4].parts[1].part == {"type": "image_url", "image_url": {"url": PIXEL_URL}}


def test_the_reasoning_of_a_stream_that_stopped_is_no_message():
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm."}]}
    assert request(input=[user("hi"), thought]).messages == request().messages


NAMES = st.text("ab_.é", min_size=1, max_size=4) | st.text("ab", min_size=1, max_size=2).map(
    lambda end: "x" * 70 + end
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(NAMES, NAMES), unique=True, min_size=1, max_size=6))
def test_flattened_names_are_valid_and_unique_and_come_back_as_they_were(pairs):
    pairs = [*dict.fromkeys([*pairs, ("a", "b"), ("a__", "b"), ("a", "_b"), ("a_", "b")])]
    tools = [*(namespace(space, function(name)) for space, name in pairs), function("a__b")]
    flat = [tool.name for tool in request(tools=tools).tools]
    assert len(set(flat)) == len(flat)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in flat)
    reply = Reply.of(
        finish="tool_calls", calls=tuple(Call(f"c{n}", name, "{}") for n, name in enumerate(flat))
    )
    items = json.loads(writer(tools=tools).whole(reply))["output"]
    assert [(item.get("namespace"), item["name"]) for item in items] == [*pairs, (None, "a__b")]
    assert keys.mark(echoed(items, tools=tools)) == keys.mark(reply.as_message())


def test_a_call_keeps_its_flat_name_when_its_tool_is_no_longer_offered():
    item = {**call("c"), "namespace": "mcp__files__", "name": "read"}
    assert echoed([item]).calls[0].name == "mcp__files__read"


def test_a_custom_tool_is_a_function_of_one_string_that_states_its_grammar():
    (tool,) = request(tools=[PATCH]).tools
    assert (tool.parameters["required"], tool.description.endswith("start: hunk+")) == (["input"], True)


def test_a_tool_that_a_search_found_is_on_offer():
    search = {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {"query": "f"}}
    found = {"type": "tool_search_output", "call_id": "s", "tools": [namespace("n", function("f"))]}
    asked = request(tools=[SEARCH], input=[user("hi"), search, found])
    assert [tool.name for tool in asked.tools] == ["tool_search", "n__f"]
    assert "n__f" in asked.messages[-1].text


def test_a_choice_names_tools_as_the_client_knows_them():
    tools = [function("f"), namespace("n", function("g"), PATCH)]
    named = request(tools=tools, tool_choice={"type": "custom", "name": "apply_patch", "namespace": "n"})
    assert named.tool_choice == ToolChoice("named", "n__apply_patch")
    allowed = {"type": "allowed_tools", "mode": "required", "tools": [{"type": "function", "name": "f"}]}
    some = request(tools=tools, tool_choice=allowed)
    assert (some.tool_choice.mode, [tool.name for tool in some.tools]) == ("required", ["f"])


@pytest.mark.parametrize("summary", [None, "auto"])
def test_a_stream_that_goes_back_and_forth_is_well_formed_and_reads_back_as_its_reply(summary):
    tools = [function("f"), PATCH, SEARCH]
    calls = (
        Call("a", "f", '{"n": 12345678901234567890123}'),
        Call("b", "apply_patch", '{ "input" : "\\u00fc\\n\\"" }'),
        Call("c", "tool_search", '{"query": "x"}'),
    )
    reply = Reply.of(finish="tool_calls", text="Let me look.", reasoning="One.Two.", calls=calls)
    pieces = [Piece("One.", True), Piece("Let "), Piece("me lo"), Piece("Two.", True), Piece("ok.")]
    sent = streamed(writer(tools=tools, reasoning={"summary": summary}), pieces, reply)
    for event in sent:
        EVENT.validate_python(event)
    assert [event["sequence_number"] for event in sent] == list(range(len(sent)))
    items = [event["item"] for event in sent if event["type"] == "response.output_item.done"]
    assert items == sent[-1]["response"]["output"]
    assert len({item["id"] for item in items}) == 7
    assert ("response.reasoning_summary_text.delta" in str(sent)) == bool(summary)
    back = echoed(items, tools=tools)
    assert (keys.mark(back), back.reasoning, back.calls[0].plain) == (
        keys.mark(reply.as_message()),
        "One.Two.",
        calls[0].plain,
    )


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        (None, None),
        (Usage(output_tokens=3), None),
        (Usage(10, None, 3), (10, 0, 3, 0, 13)),
        (Usage(10, 8, 3, 2), (10, 8, 3, 2, 13)),
    ],
)
def test_usage_is_whole_or_null(usage, expected):
    counts = Response.model_validate_json(
        writer().whole(Reply.of(finish="stop", text="a", usage=usage))
    ).usage
    assert expected == (
        counts
        and (
            *(counts.input_tokens, counts.input_tokens_details.cached_tokens),
            *(counts.output_tokens, counts.output_tokens_details.reasoning_tokens, counts.total_tokens),
        )
    )


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        (Stop("outcome_unknown", "No."), "invalid_prompt"),
        (Stop("local_prompt_too_large", "No."), "context_length_exceeded"),
        (Stop("provider_busy", "No.", status=503), "server_error"),
    ],
)
def test_a_stop_within_a_stream_has_the_code_that_codex_acts_on(stop, code):
    (failed,) = events(writer().failure(stop))
    assert (failed["response"]["error"]["code"], failed["response"]["error"]["type"]) == (code, stop.code)


@pytest.mark.parametrize(
    ("document", "field"),
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id"),
        ({"conversation": {"id": "conv_1"}}, "conversation"),
        ({"background": True}, "background"),
        ({"prompt": {"id": "pmpt_1"}}, "prompt"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}]}, "input[0]"),
        ({"input": [{"id": "msg_1"}]}, "input[0]"),
        ({"input": None}, "input"),
        ({"input": [{"type": "local_shell_call"}]}, "input[0].type"),
        ({"input": [user([{"type": "input_image", "file_id": "f"}])]}, "input[0].content[0].file_id"),
        ({"n": 2}, "n"),
        ({"top_p": "1"}, "top_p"),
        ({"instructions": "Be brief.", "input": [user("hi"), output("a")]}, "input[1].call_id"),
        ({"input": [user("hi"), {"role": "assistant", "content": "So."}, call("a")]}, "input[2]"),
        ({"input": [user("hi")] * (limits.MESSAGES + 1)}, "input"),
        ({"tools": [function("f"), function("f")]}, "tools[1].name"),
        ({"tools": [namespace(n, *(function(f"f{i}") for i in range(300))) for n in "ab"]}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"max_output_tokens": 0}, "max_output_tokens"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_what_cannot_be_served_is_refused_by_its_name(document, field):
    stop = refusal(WIRE, **{"input": "hi", **document})
    assert (stop.code, stop.param) == ("invalid_request_error", field)


def test_a_notice_between_the_calls_of_one_batch_follows_their_results():
    calls = [{"type": "function_call", "call_id": id, "name": "f", "arguments": "{}"} for id in "ab"]
    outputs = [{"type": "function_call_output", "call_id": id, "output": id} for id in "ab"]
    notice = {"role": "developer", "content": "notice"}
    history = read(WIRE, input=[user("go"), calls[0], notice, calls[1], *outputs]).request.messages
    assert [(each.text, len(each.calls)) for each in history[1:]] == [
        ("", 2),
        ("a", 0),
        ("b", 0),
        ("notice", 0),
    ]
    answer = {"role": "assistant", "content": "Noted."}
    assert refusal(WIRE, input=[user("go"), calls[0], notice, answer, outputs[0]]).param == "input[1]"


def test_assistant_messages_in_a_row_are_paragraphs():
    replies = [{"role": "assistant", "content": each} for each in ("First.", "", "Second.")]
    assert read(WIRE, input=[user("go"), *replies]).request.messages[1].text == "First.\n\nSecond."


@pytest.mark.parametrize("kept", ["content", "summary", "encrypted_content"])
def test_any_one_form_of_a_reasoning_item_brings_it_back(kept):
    asking = {"input": "go", "include": ["reasoning.encrypted_content"], "reasoning": {"summary": "auto"}}
    reply = Reply.of(finish="stop", text="So.", reasoning="Hm, \ud83d ü.")
    thought, answer = json.loads(read(WIRE, **asking).writer("abc", 0).whole(reply))["output"]
    blank = {"content": [{"type": "reasoning_text", "text": ""}], "encrypted_content": "another server's"}
    echoed = {"type": "reasoning", **blank, kept: thought[kept]}
    assert flat(read(WIRE, input=[user("go"), echoed, answer]).request.messages[1:]) == flat(
        [reply.as_message()]
    )


@pytest.mark.parametrize(("originator", "is_codex"), [("codex_exec", True), ("opencode", False)])
def test_only_codex_gets_its_own_forms(originator, is_codex):
    reading = read(WIRE, {"originator": originator}, input="go", include=["reasoning.encrypted_content"])
    whole = reading.writer("abc", 0).whole(Reply.of(finish="stop", text="So.", reasoning="Hm."))
    assert (bool(reading.in_stream), b"encrypted_content" in whole) == (is_codex, not is_codex)


REQUIRED = (
    "id object created_at completed_at status incomplete_details error model previous_response_id "
    "instructions output usage tools tool_choice parallel_tool_calls truncation text reasoning temperature "
    "top_p presence_penalty frequency_penalty top_logprobs max_output_tokens max_tool_calls store background "
    "service_tier metadata safety_identifier prompt_cache_key"
)


def test_every_response_has_the_fields_that_open_responses_requires():
    asked = {"tools": [{"type": "function", "name": "f"}], "reasoning": {"effort": "low"}}
    reply, stream, failing = Reply.of(finish="stop", text="Hi"), writer(**asked), writer(**asked)
    told = events(stream.opening() + stream.ending(reply)) + events(failing.failure(Stop("code", "No.")))
    assert all("sequence_number" in each for each in told)
    for response in (json.loads(writer(**asked).whole(reply)), *(each["response"] for each in told)):
        assert response.keys() == set(REQUIRED.split())
        assert response["tools"][0].keys() == {"type", "name", "description", "parameters", "strict"}
        assert (response["text"], response["reasoning"]) == (
            {"format": {"type": "text"}},
            {"effort": "low", "summary": None},
        )
