"""What is sent to DeepSeek, checked by the simulator and by DeepSeek's own converter."""

import copy
import json
from importlib.util import find_spec

import aiohttp
import pytest

from onceway._core.messages import Attachment, Call, Tool, ToolChoice
from onceway._providers import deepseek_api
from tests.support.api_adapters import READ, FakeGate, for_deepseek, outcome, prompt, started, user
from tests.support.deepseek_api import KEY
from tests.support.messages import message_of
from tests.support.needs import need
from tests.support.upstream import ANSWER, encode

CLOSED = {**READ.parameters, "required": ["path"], "additionalProperties": False}
STRICT = Tool("find", None, CLOSED, True)
IMAGE = Attachment("image", {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}})


def flash(*messages, **fields):
    return prompt(*messages, model="deepseek-flash", **fields)


def exchange(reasoning=None, result="x = 1"):
    call = Call("c", "read", '{"z": 1, "path": "a"}')
    return user(), message_of("assistant", (), (call,), reasoning), message_of("tool", (result,), call_id="c")


def strict_with(path):
    return Tool("find", None, {**CLOSED, "properties": {"path": path}}, True)


PROMPTS = {
    "plain": flash(stream=False),
    "thinking on": flash(options={"thinking": True}),
    "thinking off": flash(*exchange(), tools=(READ,), options={"thinking": False}),
    "forced call": flash(
        tools=(READ,), tool_choice=ToolChoice("required"), options={"reasoning_effort": "none"}
    ),
    "reasoning kept": flash(*exchange("Hm."), tools=(READ,)),
    "reasoning lost": flash(*exchange(), message_of("assistant", ("Done.",)), user(), tools=(READ,)),
    "reasoning lost, no tools": flash(*exchange()),
    "blank turn": flash(user(), message_of("assistant"), message_of("system", ("Go on.",)), user()),
    "images": flash(*exchange("", IMAGE), message_of("user", ("See:", IMAGE)), tools=(READ,)),
    "lone surrogate": flash(*exchange("\ude00", "clipped \ud83d"), tools=(READ,)),
    "no schema": flash(tools=(Tool("a"), Tool("b", None, {}))),
    "strict": flash(tools=(STRICT,)),
    "partly strict": flash(tools=(STRICT, READ)),
    "strict, but unfit": flash(tools=(strict_with({"type": "string", "minLength": 1}),)),
    "as Harness sends": flash(options={"store": False, "max_completion_tokens": 99, "prompt_cache_key": "s"}),
}


@pytest.fixture
def convert():
    need(find_spec("deepseek_recipe"), "the deepseek-recipe package")
    import deepseek_recipe as recipe

    def convert(data):
        options = recipe.ConversionOptions(reasoning_content_behavior=recipe.ReasoningContentBehavior.Reject)
        converted = recipe.ChatCompletionRequest(data.replace(b"deepseek-flash", b"DeepSeek-V4.1-Flash"))
        converted = converted.convert(options)
        return converted, recipe.DeepseekV41Encoding().render_conversation(converted.conversation).prompt

    convert.errors = (recipe.ConversionError, ValueError)
    return convert


def sent(asked):
    request = for_deepseek(asked)
    return json.loads(request.data), list(request.notes)


@pytest.mark.parametrize("name", PROMPTS)
async def test_the_simulator_and_the_converter_take_what_we_send(api, convert, name):
    gate, before = FakeGate(), copy.deepcopy(PROMPTS[name])
    async with started(deepseek_api, {"DEEPSEEK_API_KEY": KEY}, base_url=api.origin) as provider:
        reply = await outcome(provider, PROMPTS[name], gate)
    assert (api.refused, reply.text, gate.sent) == ([], ANSWER, api.bodies)
    assert api.paths == ["/beta/chat/completions" if name == "strict" else "/chat/completions"]
    assert "Hello" in convert(api.bodies[0])[1]
    assert PROMPTS[name] == before


GOOD = sent(PROMPTS["reasoning kept"])[0]
ASKED, CALLED, ANSWERED = GOOD["messages"]


@pytest.mark.parametrize(
    "change",
    [
        {"messages": [ASKED, {**CALLED, "reasoning_content": None}, ANSWERED]},
        {"messages": [ASKED, CALLED, ASKED]},
        {"messages": [ASKED, ANSWERED]},
        {"messages": [{**ASKED, "role": "developer"}]},
        {"messages": [{**ASKED, "content": "\ud83d"}]},
        {"messages": [ASKED, {"role": "assistant", "content": None, "reasoning_content": ""}, ASKED]},
        {"thinking": True},
        {"reasoning_effort": "lots"},
        {"tool_choice": "required"},
        {"n": 2},
        {"max_tokens": 400_000},
        {"stream": False},
        {"tools": GOOD["tools"] * 2},
        {"tools": [{"type": "function", "function": {"name": "a.b"}}]},
        {"tools": [{"type": "function", "function": {"name": "a", "parameters": {}}}]},
        {"tools": [*GOOD["tools"], {"type": "function", "function": {"name": "a", "strict": True}}]},
    ],
)
async def test_the_simulator_refuses_what_the_converter_refuses(api, convert, change):
    data = encode({**GOOD, **change})
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {KEY}"}) as session:
        response = await session.post(f"{api.origin}/chat/completions", data=data)
    assert (response.status, len(api.refused)) == (400, 1)
    with pytest.raises(convert.errors):
        convert(data)


def test_the_models_own_prompt_grows_only_at_its_end_and_holds_the_reasoning(convert):
    history = (*exchange("First."), message_of("assistant", ("Done.",), reasoning="Second."), user("More"))
    steps = [convert(for_deepseek(flash(*history[:end], tools=(READ,))).data)[1] for end in (1, 3, 5)]
    assert steps[1].startswith(steps[0] + "First.")
    assert steps[2].startswith(steps[1] + "Second.")


@pytest.mark.parametrize(
    "options",
    [{}, {"thinking": None}, {"thinking": {"type": "disabled"}}, {"reasoning_effort": "max", "top_p": 0.5}],
)
def test_thinking_goes_as_given_and_absent_stays_absent(options):
    body = {"model": "deepseek-flash", "messages": [ASKED], **options, "stream": False}
    assert sent(flash(options=options, stream=False)) == (body, [])


@pytest.mark.parametrize(
    ("options", "limit"),
    [
        ({"max_completion_tokens": 9}, 9),
        ({"max_completion_tokens": 9, "max_tokens": None}, 9),
        ({"max_completion_tokens": 9, "max_tokens": 5}, 5),
    ],
)
def test_the_output_limit_goes_under_the_name_that_counts(convert, options, limit):
    request = for_deepseek(flash(options=options))
    assert convert(request.data)[0].resolve_max_tokens(10, 1_000_000) == limit
    assert len(request.notes) == 1


def test_missing_reasoning_goes_as_empty_only_where_it_is_needed():
    lost, empty = (for_deepseek(flash(*exchange(each), tools=(READ,))) for each in (None, ""))
    assert lost.data == empty.data
    assert (len(lost.notes), len(empty.notes)) == (1, 0)
    for asked in (PROMPTS["thinking off"], flash(*exchange(), user())):
        assert b"reasoning_content" not in for_deepseek(asked).data


def test_only_lone_surrogates_are_replaced():
    body, notes = sent(flash(user("\ud83d \\\ude00 \ud83d\ude00 😀 \\ud83d")))
    assert body["messages"][0]["content"] == "\ufffd \\\ufffd 😀 😀 \\ud83d"
    assert len(notes) == 1
    assert sent(flash(user("\\ud83d")))[1] == []


@pytest.mark.parametrize(
    ("path", "fits"),
    [
        ({"type": "string", "enum": ["minLength"]}, True),
        ({**CLOSED, "properties": {"maxItems": {"type": "integer"}}, "required": ["maxItems"]}, True),
        ({"type": "array", "items": CLOSED}, True),
        ({"type": "array", "items": READ.parameters}, False),
        ({"anyOf": [{"type": "null"}, {"type": "array", "maxItems": 3}]}, False),
        ({**CLOSED, "required": []}, False),
        ({"type": ["object", "null"]}, False),
    ],
)
def test_strict_mode_is_asked_for_only_with_schemas_that_it_takes(path, fits):
    request = for_deepseek(flash(tools=(strict_with(path),)))
    assert (request.url.startswith("/beta"), b'"strict"' in request.data, not request.notes) == (fits,) * 3
