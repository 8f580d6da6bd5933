"""Requests that agents really send, and that a provider would refuse as they are."""

import gzip
import json
import sys

import pytest

from onceway._core import limits
from tests.support.sdks import SDKS
from tests.support.upstream import A_CALL, say
from tests.support.world import TOOLS, user

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PATCH = '*** Begin Patch\n+say "hi"\n*** End Patch\n'
VERDICT = {"type": "object", "properties": {"verdict": {"enum": ["pass", "fail"]}}, "required": ["verdict"]}


async def post(world, route, **fields):
    return await world.call("POST", f"/v1/{route}", {"model": world.model, **fields})


async def notes(world, answer):
    return " ".join((await world.admin("GET", f"/attempts/{answer.attempt}")).json["receipt"]["notes"])


@pytest.mark.parametrize("kind", SDKS)
async def test_an_unanswered_call_gets_a_result_and_an_orphan_result_is_text(strict, api, kind):
    api.script(say(calls=[A_CALL, A_CALL]))
    async with kind(strict) as sdk:
        turn = await sdk.ask(tools=TOOLS)
        results = sdk.results([turn.ids[1], "gone"], "Three failed.")
        await sdk.ask([user("hello"), *turn.echo, *results, user("Stop.")], tools=TOOLS)
    *_, second, first, orphan, last = api.requests[1]["messages"]
    assert (api.refused, second["content"], last) == ([], "Three failed.", user("Stop."))
    assert (first["tool_call_id"], first["content"][:9]) == (turn.ids[0], "No result")
    assert (orphan["role"], orphan["content"].endswith("Three failed.")) == ("user", True)


async def test_an_output_that_names_no_call_is_the_users(strict, api):
    timer = {"type": "function_call_output", "name": "automation_update", "output": "Look again."}
    await post(strict, "responses", input=[user("Watch."), timer])
    assert (api.refused, api.requests[0]["messages"][1]["content"].endswith("Look again.")) == ([], True)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("flat", [False, True])
async def test_a_custom_tool_on_the_chat_route_gets_its_raw_text(strict, api, flat, stream):
    tool = {"type": "custom", **({"name": "patch"} if flat else {"custom": {"name": "patch"}})}
    api.script(say(calls=[("patch", {"input": PATCH})]))
    answer = await strict.chat("Go.", tools=[*TOOLS, tool], stream=stream)
    holder = answer.events[-2]["choices"][0]["delta"] if stream else answer.message
    (call,) = holder["tool_calls"]
    assert (call["function"]["arguments"] if flat else call["custom"]["input"]) == PATCH
    result = {"role": "tool", "tool_call_id": call["id"], "content": "ok"}
    await strict.chat(
        [user("Go."), {"role": "assistant", "tool_calls": [call]}, result], tools=[*TOOLS, tool]
    )
    sent = api.requests[1]["messages"][1]["tool_calls"][0]["function"]["arguments"]
    assert (api.refused, json.loads(sent)) == ([], {"input": PATCH})


async def test_a_file_that_the_model_does_not_take_is_a_placeholder(strict, api):
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBE"}}
    answer = await post(strict, "messages", messages=[user([pdf, {"type": "text", "text": "Sum up."}])])
    assert api.requests[0]["messages"] == [user("[file omitted: this model does not take it]\nSum up.")]
    assert "placeholder" in await notes(strict, answer)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("bad", ['{"verdict": "maybe"}', "It passes."])
async def test_a_schema_that_the_service_cannot_enforce_is_in_the_prompt_and_checked(
    strict, api, bad, stream
):
    api.script(say(bad), say('{"verdict": "pass"}'))
    form = {"type": "json_schema", "json_schema": {"name": "review", "schema": VERDICT}}
    answer = await strict.chat("Review.", response_format=form, stream=stream)
    assert (answer.text, api.generations, api.refused) == ('{"verdict": "pass"}', 2, [])
    assert api.requests[0]["response_format"] == {"type": "json_object"}
    assert '"enum":["pass","fail"]' in api.requests[0]["messages"][0]["content"]
    assert "output schema" in await notes(strict, answer)


@pytest.mark.parametrize("kind", SDKS)
async def test_no_schema_that_the_service_refuses_blocks_another_tool(strict, api, kind):
    inner = [{"type": None}, {"type": ["string", None]}, {"type": "any"}, {"$ref": "#/$defs/gone"}]
    flawed = [
        *({"type": "object", "properties": {"v": each}} for each in inner),
        {"type": "object", "$defs": {"unused": inner[-1]}},
        *({"type": each} for each in (None, "array", ["object", "null"])),
    ]
    tools = [
        {"type": "function", "function": {"name": f"t{at}", "description": "A tool.", "parameters": each}}
        for at, each in enumerate(flawed)
    ]
    api.script(say(calls=[A_CALL]))
    async with kind(strict) as sdk:
        assert (await sdk.ask(tools=[*tools, *TOOLS])).calls == [A_CALL]
    assert [each["function"]["parameters"] for each in api.requests[0]["tools"][: len(flawed)]] == [
        *[{"type": "object", "properties": {"v": {}}}] * 4,
        {"type": "object", "$defs": {"unused": {}}},
        *[{"type": "object"}] * 3,
    ]


async def test_a_pdf_is_a_file_even_where_it_stands_for_an_image(strict, api):
    await strict.chat(
        [user([{"type": "image_url", "image_url": {"url": "data:application/pdf;base64,JVBE"}}])]
    )
    assert "JVBE" not in str(api.requests[0])


async def test_json_mode_gets_the_word_that_it_needs(strict, api):
    await strict.chat("List them.", response_format={"type": "json_object"})
    assert api.requests[0]["messages"] == [
        {"role": "system", "content": "Answer in JSON."},
        user("List them."),
    ]


async def test_a_forced_call_turns_thinking_off_unless_the_client_asked_for_it(strict, api):
    api.script(say(calls=[A_CALL]))
    assert (await strict.chat(tools=TOOLS, tool_choice="required")).calls == [A_CALL]
    asked = await strict.chat(tools=TOOLS, tool_choice="required", reasoning_effort="high")
    assert (asked.code, len(api.refused)) == ("upstream_failure", 1)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_name_that_the_service_refuses_is_mapped_there_and_back(strict, api, stream):
    api.script(lambda body: say(calls=[(body["tools"][0]["function"]["name"], {})]))
    tools = [{"type": "function", "function": {"name": "files.read all"}}]
    answer = await strict.chat("Go.", tools=tools, stream=stream)
    await strict.chat([user("Go."), *answer.with_results()], tools=tools, stream_options={}, stream=False)
    assert (answer.calls, api.refused) == ([("files.read all", {})], [])


async def test_a_system_message_in_mid_history_is_marked_text_across_wires(world, upstream):
    await post(
        world, "messages", system="One.", messages=[user("Hi."), {"role": "system", "content": "Two."}]
    )
    assert upstream.requests[0]["messages"][1:] == [
        user("Hi."),
        user("<system-message>\nTwo.\n</system-message>"),
    ]


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("zstd", zstd.compress)])
async def test_a_compressed_body_is_ordinary_input_within_the_limit(world, upstream, encoding, pack):
    async def send(text):
        body = pack(json.dumps({"model": "m1", "input": text}).encode(), 1)
        return await world.call("POST", "/v1/responses", body, headers={"Content-Encoding": encoding})

    assert ((await send("Hi.")).status, upstream.requests[0]["messages"]) == (200, [user("Hi.")])
    assert (await send("x" * limits.REQUEST_BYTES)).code == "request_too_large"
