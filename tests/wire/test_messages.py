import json
import re
from decimal import Decimal

import pytest
from anthropic.types import RawMessageStreamEvent
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from onceway._core.errors import Stop
from onceway._core.messages import Call, ToolChoice
from onceway._core.replies import Piece, Reply, Usage
from onceway._wire.messages import WIRE, call_ids
from tests.support.messages import flat
from tests.support.world import user
from tests.wire.helpers import PIXEL, PIXEL_URL, events, read, refusal

IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
AN_SDK = {"user-agent": "Anthropic/Python 2.25.0", "x-claude-code-session-id": "s"}
CLAUDE_CODE = AN_SDK | {"user-agent": "claude-cli/2.1.358 (external, cli)"}
EXACT = '{"id":123456789012345678901234567890,"ratio":0.10000000000000000001,"z":[1e2,-0.0],"a":"ü"}'


def text(words):
    return {"type": "text", "text": words}


def tool(name, **more):
    return {"name": name, "input_schema": {"type": "object"}, **more}


def calling(*ids):
    blocks = [{"type": "tool_use", "id": id, "name": "f", "input": {}} for id in ids]
    return {"role": "assistant", "content": blocks}


def result(id, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


def request(**document):
    return read(WIRE, **{"messages": [user("hi")], **document}).request


def writer():
    return read(WIRE, messages=[user("hi")]).writer("attempt", 0)


def test_the_attribution_line_and_cache_marks_change_nothing():
    line = "x-anthropic-billing-header: cc_version=2.1; cch={};"
    marked = {**text("Be brief."), "cache_control": {"type": "ephemeral"}}
    systems = ["Be brief.", [text(line.format(1)), marked], f"{line.format(2)}\n\nBe brief."]
    assert len({repr(flat(request(system=system).messages)) for system in systems}) == 1
    assert request(system=[text(line)]).messages == request().messages


def test_options_take_their_chat_names_and_the_rest_is_dropped_with_a_note():
    asked = request(
        max_tokens=9,
        top_p=0.5,
        stop_sequences=["END"],
        thinking={"type": "adaptive", "display": "updates"},
        output_config={"effort": "high", "format": {"type": "json_schema", "schema": {}}},
        metadata={"user_id": "u"},
        context_management={"edits": []},
        tools=[{"type": "web_search_20250305", "name": "web_search"}],
    )
    assert asked.options.terms == {
        "top_p": 0.5,
        "max_tokens": 9,
        "stop": ["END"],
        "thinking": {"type": "enabled"},
        "reasoning_effort": "high",
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": {}}},
    }
    assert (asked.telemetry, asked.tools) == ({}, ())
    for name in ("metadata", "context_management", "thinking.display", "web_search_20250305", "adaptive"):
        assert f"`{name}`" in " ".join(asked.notes)


def test_thinking_that_is_absent_stays_absent_and_off_is_off():
    off = request(thinking={"type": "disabled"}, output_config={"effort": "high"})
    assert (request().options.terms, off.options.terms) == ({}, {"thinking": {"type": "disabled"}})


def test_a_subagent_has_a_session_of_its_own():
    main = {"x-claude-code-session-id": "s"}
    sessions = [
        request(headers=headers).session for headers in (main, {**main, "x-claude-code-agent-id": "a"})
    ]
    assert sessions == ["s", "s/a"]


def test_results_come_first_and_their_errors_and_images_are_kept():
    results = [text("Note."), result("a", "No such file.", is_error=True), result("b", [IMAGE])]
    notice = {"role": "system", "content": "Notice."}
    _, _, failed, seen, *after = request(
        messages=[user("hi"), calling("a", "b"), notice, user(results)]
    ).messages
    assert (failed.call_id, failed.text, seen.call_id) == ("a", "Error: No such file.", "b")
    assert [each.role for each in after] == ["system", "user", "user"]
    assert (after[1].parts[1].part["image_url"]["url"], after[2].text) == (PIXEL_URL, "Note.")


def test_documents_go_as_text_or_as_files():
    plain = {"type": "document", "title": "Notes", "source": {"type": "text", "data": "Words."}}
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "QQ=="}}
    (message,) = request(messages=[user([plain, pdf])]).messages
    assert message.text == "Notes\nWords."
    assert message.parts[2].part["file"]["file_data"] == "data:application/pdf;base64,QQ=="


def test_a_deferred_tool_is_offered_once_the_history_refers_to_it():
    tools = [tool("f"), *(tool(name, defer_loading=True) for name in ("found", "unfound"))]
    changes = [
        {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "f"}},
        {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": tool("new")}},
    ]
    found = user([result("a", [{"type": "tool_reference", "tool_name": "found"}])])
    history = [user("hi"), calling("a"), found, {"role": "system", "content": changes}]
    search = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
    asked = [request(tools=tools), request(tools=tools, messages=history), request(tools=[*tools, search])]
    offered = [[each.name for each in one.tools] for one in asked]
    assert offered == [["f"], ["found", "new"], ["f", "found", "unfound"]]


def test_a_choice_may_forbid_parallel_calls():
    asked = request(tools=[tool("f")], tool_choice={"type": "any", "disable_parallel_tool_use": True})
    assert (asked.tool_choice, asked.parallel_calls) == (ToolChoice("required"), False)


def test_numbers_pass_both_ways_with_every_digit():
    reply = Reply.of(finish="tool_calls", calls=(Call("a", "f", EXACT),))
    whole, stream = writer().whole(reply), events(writer().ending(reply))
    assert json.loads(whole, parse_float=Decimal)["content"][0]["input"] == json.loads(
        EXACT, parse_float=Decimal
    )
    assert stream[1]["delta"]["partial_json"] == EXACT
    history = json.dumps({"model": "m1", "messages": [user("hi"), calling("a"), user([result("a")])]})
    body = history.replace('"input": {}', f'"input": {EXACT.replace(",", ", ")}').encode()
    assert WIRE.read(body, {}).request.messages[1].calls == reply.calls


def test_a_lone_surrogate_is_ordinary_in_a_call():
    reply = Reply.of(finish="tool_calls", text="\ud83d", calls=(Call("a", "f", '{"a":"\ud83d","b":0.5}'),))
    echo = {"role": "assistant", "content": json.loads(writer().whole(reply))["content"]}
    back = request(messages=[user("hi"), echo, user([result("a")])]).messages[1]
    assert (back.text, json.loads(back.calls[0].arguments)) == ("\ud83d", {"a": "\ud83d", "b": 0.5})


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.text(min_size=1) | st.sampled_from(["call_0", "f.read:0", "toolu_ow1_61", "\ud83d"])))
def test_any_ids_are_valid_and_unique_for_the_client_and_come_back_as_they_were(ids):
    used = set()
    for id in ids:
        shown = call_ids.outward(id, used)
        assert re.fullmatch(r"[A-Za-z0-9_-]+", shown)
        assert (shown in used, call_ids.inward(shown)) == (False, id)
        used.add(shown)


def test_a_stream_that_goes_back_and_forth_is_well_formed():
    answer, pieces = writer(), [Piece("One.", True), Piece("Let "), Piece("me."), Piece("Two.", True)]
    reply = Reply.of(finish="tool_calls", calls=(Call("a", "f", "{}"),), usage=Usage(10, 8, 3, 2))
    sent = events(b"".join([answer.opening(), *map(answer.piece, pieces), answer.ending(reply)]))
    TypeAdapter(list[RawMessageStreamEvent]).validate_python(sent)
    edges = [(event["type"], event["index"]) for event in sent[1:-2] if "delta" not in event]
    assert edges == [(f"content_block_{edge}", index) for index in range(4) for edge in ("start", "stop")]


@pytest.mark.parametrize(
    ("usage", "expected"),
    [(None, (None, None, None)), (Usage(10, None, 3), (10, None, 3)), (Usage(10, 8, 3), (2, 8, 3))],
)
def test_input_tokens_leave_out_the_cache_hits_and_unknown_is_null(usage, expected):
    counts = json.loads(writer().whole(Reply.of(finish="stop", text="a", usage=usage)))["usage"]
    assert (counts["input_tokens"], counts["cache_read_input_tokens"], counts["output_tokens"]) == expected


@pytest.mark.parametrize(
    ("stop", "plain", "for_claude_code"),
    [
        (Stop("outcome_unknown", "No."), "invalid_request_error", "policy_blocked"),
        (Stop("local_prompt_too_large", "No."), "invalid_request_error", "invalid_request_error"),
        (Stop("provider_busy", "No.", status=503), "overloaded_error", "overloaded_error"),
        (Stop("forbidden", "No.", status=403), "permission_error", "permission_error"),
    ],
)
def test_an_error_has_the_type_that_its_client_acts_on(stop, plain, for_claude_code):
    bodies = [json.loads(WIRE.error(stop, headers)) for headers in (AN_SDK, CLAUDE_CODE)]
    assert [(body["type"], body["error"]["type"]) for body in bodies] == [
        ("error", plain),
        ("error", for_claude_code),
    ]


@pytest.mark.parametrize(
    ("document", "field"),
    [
        ({"system": "Be brief.", "messages": []}, "messages"),
        ({"messages": [{"role": "tool", "content": "x"}]}, "messages[0].role"),
        ({"messages": [user([{"type": "video"}])]}, "messages[0].content[0].type"),
        ({"system": "Be brief.", "messages": [user([result("a")])]}, "messages[0].content[0].tool_use_id"),
        ({"messages": [user("hi"), calling("a"), user("so?")]}, "messages[1].content[0]"),
        ({"tools": [tool("f"), tool("f")]}, "tools[1].name"),
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "tools[0]"),
        ({"tool_choice": {"type": "tool", "name": "f"}}, "tool_choice"),
        ({"max_tokens": "9"}, "max_tokens"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_what_cannot_be_served_is_refused_by_its_name(document, field):
    stop = refusal(WIRE, **{"messages": [user("hi")], **document})
    assert (stop.code, stop.param) == ("invalid_request_error", field)


@pytest.mark.parametrize(
    ("headers", "before"), [(AN_SDK, []), (CLAUDE_CODE, ["content_block_start", "content_block_stop"])]
)
def test_only_claude_code_gets_a_block_before_a_stop_and_may_rewrite_its_calls(headers, before):
    reading = read(WIRE, headers, messages=[user("go")])
    sent = events(reading.writer("abc", 0).failure(Stop("outcome_unknown", "No.")))
    assert [event["type"] for event in sent] == [*before, "error"]
    assert bool(reading.request.echo) == (headers is CLAUDE_CODE)


def test_assistant_messages_in_a_row_are_paragraphs_and_the_blocks_of_one_are_not():
    replies = [{"role": "assistant", "content": each} for each in ([text("Fir"), text("st.")], "Second.")]
    request = read(WIRE, messages=[user("go"), *replies, user([]), user("more")]).request
    assert [message.text for message in request.messages] == ["go", "First.\n\nSecond.", "more"]
    assert request.notes == ("dropped a message that has no content",)


@pytest.mark.parametrize(("field", "value"), [("n", 2), ("temperature", "hot"), ("top_k", True)])
def test_a_bad_option_is_named(field, value):
    assert refusal(WIRE, messages=[user("go")], **{field: value}).param == field
