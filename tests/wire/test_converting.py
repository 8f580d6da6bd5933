"""What a provider of another wire is sent."""

import json

import pytest

from onceway._core import jsonio
from onceway._core.prompts import Prompt
from onceway._wire import chat, messages, responses
from onceway._wire.fitting import Fitting
from tests.support.world import TOOLS, user
from tests.wire.helpers import read

MARK = {"cache_control": {"type": "ephemeral"}}


def converted(source, target, model="m1", **document):
    request = read(source.WIRE, **{"messages": [user("hi")], **document}).request
    asked = {name: getattr(request, name) for name in ("messages", "tools", "tool_choice", "options")}
    prompt = Prompt(model=model, client_wire=source.WIRE.name, parallel_calls=request.parallel_calls, **asked)
    fitted = Fitting(prompt, target.WIRE.name, target.API, target.API.quirks)
    outgoing = target.API.request_writer(target.API.quirks)(fitted.prompt)
    return json.loads(jsonio.dumps(outgoing.fields)), " ".join([*fitted.notes, *outgoing.notes])


def turn(id, arguments="{}"):
    call = {"id": id, "type": "function", "function": {"name": "read", "arguments": arguments}}
    reply = {"role": "assistant", "reasoning_content": "Hm.", "tool_calls": [call]}
    return [reply, {"role": "tool", "tool_call_id": id, "content": "done"}]


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("claude-sonnet-4-5", {}, {"max_tokens": 64_000}),
        (
            "claude-opus-4-20250514",
            {"temperature": 2, "top_p": 1},
            {"max_tokens": 32_000, "temperature": 1, "top_p": 1},
        ),
        (
            "claude-haiku-4-5",
            {"max_tokens": 9, "temperature": 0, "top_p": 1},
            {"max_tokens": 9, "temperature": 0},
        ),
        (
            "claude-opus-4-7",
            {"max_tokens": 9, "temperature": 0, "stop": "x"},
            {"max_tokens": 9, "stop_sequences": ["x"]},
        ),
        (
            "claude-sonnet-5",
            {"reasoning_effort": "xhigh"},
            {"max_tokens": 128_000, "thinking": {"type": "adaptive"}, "output_config": {"effort": "max"}},
        ),
        (
            "claude-sonnet-4-5",
            {"max_tokens": 6000, "reasoning_effort": "high", "temperature": 0},
            {"max_tokens": 6000, "thinking": {"type": "enabled", "budget_tokens": 3000}},
        ),
        (
            "claude-sonnet-5",
            {"max_tokens": 9, "reasoning_effort": "auto"},
            {"max_tokens": 9, "thinking": {"type": "adaptive"}},
        ),
        (
            "claude-sonnet-4-5",
            {"max_tokens": 60_000, "reasoning_effort": "none", "thinking": True},
            {"max_tokens": 60_000, "thinking": {"type": "enabled", "budget_tokens": 8192}},
        ),
        ("claude-sonnet-4-5", {"max_tokens": 999, "reasoning_effort": "high"}, {"max_tokens": 999}),
        ("other", {"max_tokens": 9, "thinking": False}, {"max_tokens": 9, "thinking": {"type": "disabled"}}),
    ],
)
def test_options_suit_the_generation_of_claude(model, given, expected):
    body, _ = converted(chat, messages, model, **given)
    assert {name: body[name] for name in body.keys() - {"model", "messages", "stream"}} == expected


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        (
            "gpt-5.5",
            {"thinking": {"type": "adaptive"}, "temperature": 0},
            {"reasoning": {"effort": "medium", "summary": "auto"}},
        ),
        (
            "gpt-5.5",
            {"thinking": {"type": "disabled"}, "temperature": 0},
            {"reasoning": {"effort": "none"}, "temperature": 0},
        ),
        ("gpt-4.1", {"output_config": {"effort": "high"}, "max_tokens": 1}, {"max_output_tokens": 16}),
    ],
)
def test_options_suit_openais_model(model, given, expected):
    body, _ = converted(messages, responses, model, **given)
    assert {
        name: body[name] for name in body.keys() - {"model", "input", "stream", "store", "include"}
    } == expected


def test_cache_points_are_added_only_where_the_client_set_none():
    history = [{"role": "system", "content": "Be brief."}, user("hi"), *turn("a"), *turn("b")]
    body, _ = converted(chat, messages, messages=history)
    marked = ["cache_control" in each["content"][-1] for each in body["messages"]]
    assert ("cache_control" in body["system"][-1], marked) == (True, [False, False, True, False, True])
    own, _ = converted(chat, messages, messages=[user([{"type": "text", "text": "hi", **MARK}]), *turn("a")])
    assert (str(own).count("cache_control"), own["messages"][0]["content"][0]) == (
        1,
        {"type": "text", "text": "hi", **MARK},
    )


def test_ids_become_valid_and_unique_and_stay_so_as_the_history_grows():
    history = [user("hi"), *turn("functions.read:0"), *turn("a"), *turn("a", '{"path": ')]
    shorter, longer = (converted(chat, messages, messages=history[:end])[0]["messages"] for end in (5, 7))
    calls, results = ([each["content"][0] for each in longer[start::2]] for start in (1, 2))
    ids = [call["id"] for call in calls]
    assert (ids, len(set(ids)), all(map(str.isalnum, ids))) == (
        [each["tool_use_id"] for each in results],
        3,
        True,
    )
    assert (shorter[1::2], calls[2]["input"]) == (longer[1:5:2], {"invalid_arguments": '{"path": '})


def test_a_tool_is_not_strict_unless_the_client_says_so():
    body, _ = converted(chat, responses, tools=TOOLS, tool_choice=TOOLS[0], parallel_tool_calls=False)
    assert [tool["strict"] for tool in body["tools"]] == [False, False]
    assert (body["tool_choice"], body["parallel_tool_calls"]) == ({"type": "function", "name": "read"}, False)


def test_a_file_goes_inline_or_by_address_where_the_wire_has_that():
    sources = [
        {"type": "base64", "media_type": "application/pdf", "data": "JVBE"},
        {"type": "url", "url": "https://a.test/b"},
    ]
    history = [user([{"type": "document", "source": source} for source in sources])]
    inline, linked = converted(messages, responses, messages=history)[0]["input"][0]["content"]
    assert (inline["file_data"], linked["file_url"]) == (
        "data:application/pdf;base64,JVBE",
        "https://a.test/b",
    )
    back, _ = converted(responses, messages, input=[user([inline, linked])])
    assert [block["source"] for block in back["messages"][0]["content"]] == sources
    body, notes = converted(messages, chat, messages=history)
    assert ([part["type"] for part in body["messages"][0]["content"]], "placeholder" in notes) == (
        ["file", "text"],
        True,
    )


def test_what_has_no_counterpart_is_named():
    history = [user([{"type": "text", "text": "hi", **MARK}]), *turn("a")]
    _, notes = converted(chat, responses, messages=history, seed=1, logit_bias={"1": 1})
    assert all(word in notes for word in ("`seed`", "`logit_bias`", "`cache_control`", "reasoning"))


def test_a_claude_that_takes_no_prefill_is_asked_to_go_on_in_the_same_place_each_time():
    history = [user("hi"), *[{"role": "assistant", "content": text} for text in "ab"], user("more")]

    def sent(model, end):
        body, notes = converted(chat, messages, model, messages=history[:end])
        return [each["content"][0]["text"] for each in body["messages"]], "go on" in notes

    assert sent("claude-sonnet-4-5", 2) == (["hi", "a"], False)
    assert sent("claude-sonnet-4-6", 2) == (["hi", "a", "Go on."], True)
    assert sent("claude-sonnet-4-6", 4) == (["hi", "a", "Go on.", "b", "more"], True)
