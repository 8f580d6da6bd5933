"""`validate = "auto"` is never stricter about an API's native replies than their client is."""

import pytest

from tests.support.sdks import SDKS
from tests.support.upstream import A_CALL, DONE, USAGE, chunk, raw, say
from tests.support.world import AGENT, TOOLS, tool, user

STRICT = {"repair": False, "validate": "schema"}
BROKEN_TOOL = tool("odd", v={"type": "text"})
WORDS = {
    "Chat": {"length": "length", "content_filter": "content_filter"},
    "Responses": {"length": "max_output_tokens", "content_filter": "content_filter"},
    "Messages": {"length": "max_tokens", "content_filter": "refusal"},
    "Gemini": {"length": "MAX_TOKENS", "content_filter": "SAFETY"},
}
# What the model calls, what the request asks, and the rule that lets it through.
SLIPS = [
    ([("reed", {"path": "a"})], {}, "name-not-offered"),
    ([("read", {"path": 5})], {}, "schema-not-met"),
    ([("read", '{"path": "a", "path": "b"}')], {}, "repeated-key"),
    ([(*A_CALL, "same"), (*A_CALL, "same")], {}, "shared-id"),
    ([A_CALL, A_CALL], {"parallel_tool_calls": False}, "several-calls"),
    ([A_CALL], {"tool_choice": "none"}, "tool-choice-not-met"),
    ([], {"tool_choice": "required"}, "tool-choice-not-met"),
]


async def latest(world):
    return (await world.admin("GET", f"/attempts/{(await world.attempts())[-1]['id']}")).json


async def test_a_known_agent_gets_a_whole_batch_with_its_slips_and_a_program_does_not(world, upstream):
    for number, (calls, fields, rule) in enumerate(SLIPS):
        upstream.default = say("So.", calls)
        answer = await world.chat(f"agent {number}", tools=TOOLS, headers=AGENT, **fields)
        assert [name for name, _ in answer.calls] == [name for name, *_ in calls], rule
        assert (await latest(world))["rules"] == [rule]
        assert (await world.chat(f"program {number}", tools=TOOLS, **fields)).code == "invalid_tool_response"
    assert upstream.generations == 2 * len(SLIPS)


async def test_a_known_agent_gets_no_batch_that_is_not_whole(world, upstream):
    for call in [("read", '{"path": "a'), ("read", "[]"), ("read", '"a"'), ("", {"path": "a"})]:
        upstream.default = say(calls=[A_CALL, call])
        answer = await world.chat(str(call), tools=TOOLS, headers=AGENT)
        assert answer.code == "invalid_tool_response"


async def test_emulated_calls_stay_strict_for_a_known_agent(new_world, upstream):
    world = await new_world(tools="hermes", repair=False)
    upstream.default = say('<tool_call>\n{"name": "read", "arguments": {"path": 5}}\n</tool_call>')
    assert (await world.chat(tools=TOOLS, headers=AGENT)).code == "invalid_tool_response"


async def test_calls_leaked_into_the_text_stay_strict_for_a_known_agent(new_world, upstream):
    world = await new_world(decode_text=True, repair=False)
    leaked = '<tool_call>\n{"name": "read", "arguments": {"path": %s}}\n</tool_call>'
    upstream.script(say(leaked % 5), say(leaked % '"a"', finish="content_filter"))
    assert (await world.chat("a", tools=TOOLS, headers=AGENT)).code == "invalid_tool_response"
    assert (await world.chat("b", tools=TOOLS, headers=AGENT)).code == "upstream_failure"


@pytest.mark.parametrize("kind", SDKS)
async def test_a_reply_that_was_cut_or_filtered_ends_so_and_without_its_calls(kind, world, upstream):
    cases = [(s, f, t) for s in (False, True) for f in ("length", "content_filter") for t in ("", "Half")]
    async with kind(world) as sdk:
        for case in cases:
            stream, finish, text = case
            upstream.default = say(text, [A_CALL, ("read", '{"pa')], finish=finish)
            turn = await sdk.ask(str(case), tools=TOOLS, stream=stream)
            word = turn.final.incomplete_details.reason if turn.finish == "incomplete" else turn.finish
            assert (word, turn.text, turn.calls) == (WORDS[kind.__name__][finish], text, []), case
    assert (await latest(world))["rules"] == ["calls-withheld"]
    assert upstream.generations == len(cases)


@pytest.mark.parametrize("kind", SDKS)
async def test_a_blank_reply_is_an_answer_only_after_a_tool_result(kind, world, upstream):
    upstream.default = say("")
    async with kind(world) as sdk:
        for stream in (False, True):
            upstream.script(say(calls=[A_CALL]))
            first = await sdk.ask(f"go {stream}", tools=TOOLS)
            last = await sdk.ask([user(f"go {stream}"), *first.with_results()], tools=TOOLS, stream=stream)
            assert (last.finish, last.text) == (sdk.finishes[0], "")
        assert (await sdk.ask("go", tools=TOOLS)).code == "invalid_tool_response"


@pytest.mark.parametrize("stream", [False, True])
async def test_no_arguments_are_an_empty_object_and_no_call_is_a_plain_stop(world, upstream, stream):
    upstream.script(say(calls=[("ls", ""), ("ls", " null")]), say("Done.", finish="tool_calls"))
    assert (await world.chat("a", tools=[tool("ls")], stream=stream)).calls == [("ls", {})] * 2
    answer = await world.chat("b", tools=TOOLS, stream=stream)
    assert (answer.finish, answer.text) == ("stop", "Done.")


async def test_a_schema_that_does_not_compile_blocks_no_other_tool(world, upstream):
    upstream.script(say(calls=[("odd", {"v": 1})]), say(calls=[("read", {"path": 5})]))
    assert (await world.chat("a", tools=[*TOOLS, BROKEN_TOOL])).calls == [("odd", {"v": 1})]
    assert any("`odd`" in note for note in (await latest(world))["receipt"]["notes"])
    assert (await world.chat("b", tools=[*TOOLS, BROKEN_TOOL])).code == "invalid_tool_response"


@pytest.mark.parametrize("kind", SDKS)
@pytest.mark.parametrize("service", [None, "groq"])
async def test_it_is_loosened_for_a_service_that_would_refuse_it(kind, service, new_world, upstream):
    world = await new_world(**({"service": service} if service else {}), env={"GROQ_API_KEY": "key"})
    untyped = tool("untyped", v={"type": "string"})
    del untyped["function"]["parameters"]["type"]
    async with kind(world) as sdk:
        assert (await sdk.ask(tools=[TOOLS[0], BROKEN_TOOL, untyped])).code is None
    sent = [each["function"]["parameters"] for each in upstream.requests[0]["tools"]]
    given = [each["function"]["parameters"] for each in (TOOLS[0], BROKEN_TOOL, untyped)]
    mended = [given[0], given[1] | {"properties": {"v": {}}}, given[2] | {"type": "object"}]
    assert sent == (mended if service else given)
    assert any("loosened" in note for note in (await latest(world))["receipt"]["notes"]) == bool(service)


@pytest.mark.parametrize("kind", SDKS)
@pytest.mark.parametrize("validate", ["auto", "schema"])
async def test_an_unanswered_call_and_an_orphan_result_are_mended(kind, validate, new_world, upstream):
    world = await new_world(validate=validate)
    upstream.script(say(calls=[A_CALL]))
    async with kind(world) as sdk:
        first = await sdk.ask("go", tools=TOOLS)
        for history in ([*first.echo, user("never mind")], first.results(["lost"], "found")):
            turn = await sdk.ask([user("go"), *history], tools=TOOLS)
            assert turn.code == (None if validate == "auto" else "invalid_request_error")
    roles = [[message["role"] for message in body["messages"]] for body in upstream.requests[1:]]
    assert roles == ([["user", "assistant", "tool", "user"], ["user", "user"]] if validate == "auto" else [])


@pytest.mark.parametrize("validate", ["auto", "schema"])
async def test_done_without_a_finish_reason_is_an_end_only_if_usage_came(validate, new_world, upstream):
    world = await new_world(validate=validate)
    upstream.script(
        raw([chunk({"content": "Yes."}), chunk(usage=USAGE), DONE]), raw([chunk({"content": "Ye"}), DONE])
    )
    counted = await world.chat("a", stream=True)
    assert counted.finish == "stop" if validate == "auto" else counted.code == "outcome_unknown"
    assert (await world.chat("b", stream=True)).code == "outcome_unknown"


async def test_reasoning_under_disabled_thinking_is_delivered(world, upstream):
    upstream.default = say("Yes.", reasoning="Hm.")
    answer = await world.chat(thinking={"type": "disabled"}, stream=True)
    assert (answer.text, answer.message["reasoning_content"]) == ("Yes.", "Hm.")


async def test_validate_schema_allows_none_of_it(new_world, upstream):
    world = await new_world(**STRICT)
    replies = {
        "invalid_tool_response": [
            *(say(calls=calls) for calls, fields, _ in SLIPS if not fields),
            say(calls=[("ls", "null")]),
            say(calls=[A_CALL], finish="length"),
            say(finish="length"),
            say("Done.", finish="tool_calls"),
        ],
        "upstream_failure": [say("Half", finish="content_filter")],
    }
    for code, each in replies.items():
        for upstream.default in each:
            answer = await world.chat(str(upstream.default), tools=[*TOOLS, tool("ls")], headers=AGENT)
            assert answer.code == code, upstream.default
    sent = upstream.generations
    refused = await world.chat(tools=[BROKEN_TOOL])
    assert (refused.code, upstream.generations) == ("invalid_request_error", sent)
    assert "tools[0].function.parameters" in refused.error["message"]
