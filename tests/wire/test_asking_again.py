"""The bytes of the ask-again ending. tests/recovery shows that the real agents act on them."""

import re

import aiohttp
import pytest

from tests.support.clock import FakeClock
from tests.support.upstream import A_CALL, chunk, cut, event, raw, say, status
from tests.support.world import RECOVERING, TOOLS, World, openai, user

CLAUDE_CODE, CODEX = {"User-Agent": "claude-cli/2.1"}, {"User-Agent": "codex_exec/0.177"}
HARNESS, OPENCODE = {"User-Agent": "deepseek-harness/0.2"}, {"User-Agent": "opencode/1.19"}
BODIES = {
    "/v1/chat/completions": {"messages": [user("hello")], "tools": TOOLS},
    "/v1/responses": {"input": "hello", "tools": [{"type": "function", **TOOLS[0]["function"]}]},
    "/v1/messages": {
        "messages": [user("hello")],
        "max_tokens": 99,
        "tools": [{"name": "read", "input_schema": {"type": "object"}}],
    },
}
CHAT, RESPONSES, MESSAGES = BODIES
CUT = cut("Let me look.", reasoning="Hm.")


@pytest.fixture
async def world(tmp_path, upstream):
    async with World(
        tmp_path, {"work": openai(upstream, **RECOVERING)}, clock=FakeClock(hurry=True)
    ) as world:
        yield world


def body(path):
    return {"model": "m1", "stream": True, **BODIES[path]}


def error_in(answer):
    last = answer.events[-1]
    return last.get("response", last)["error"]


@pytest.mark.parametrize("path", BODIES)
@pytest.mark.parametrize("fault", [CUT, status(503)], ids=["a cut", "busy beyond max_wait"])
async def test_a_program_gets_an_error_event_that_is_retryable(world, upstream, path, fault):
    upstream.default = fault
    answer = await world.call("POST", path, body(path))
    assert (answer.status, error_in(answer)["retryable"]) == (200, True)
    assert "HTTP" not in error_in(answer)["message"]


@pytest.mark.parametrize("agent", [HARNESS, OPENCODE])
@pytest.mark.parametrize(("fault", "words"), [(CUT, "503"), (status(429), "429")])
async def test_an_agent_that_goes_by_words_reads_a_status(world, upstream, agent, fault, words):
    upstream.default = fault
    answer = await world.call("POST", CHAT, body(CHAT), headers=agent)
    assert (answer.status, f"(HTTP {words})" in answer.error["message"]) == (200, True)


@pytest.mark.parametrize(
    "error",
    [
        {"error": {"message": "It fell over."}},
        {"object": "error", "message": "It fell over."},
        {"choices": [{"index": 0, "delta": {}, "error": {"message": "It fell over."}}]},
    ],
)
async def test_the_providers_own_error_event_does_not_come_before_it(world, upstream, error):
    upstream.script(raw([chunk({"content": "Let me"}), event(error)]))
    *before, last = (await world.call("POST", CHAT, body(CHAT), headers=HARNESS)).events
    assert ("Let me" in str(before), "fell over" in str(before), last["error"]["retryable"]) == (
        True,
        False,
        True,
    )


@pytest.mark.parametrize("words", ["Only 400 at a time.", "An invalid request of another's blocks it."])
async def test_a_providers_words_do_not_make_harness_give_up(world, upstream, words):
    upstream.default = status(503, {"error": {"message": words}}, {"Retry-After": "900"})
    assert words[:-1] in (await world.chat()).error["message"]
    message = (await world.chat(headers=HARNESS)).error["message"]
    assert (words[:-1] in message, "`onceway show " in message) == (False, True)


async def test_codex_gets_a_failed_response_with_no_item_done(world, upstream):
    upstream.script(CUT)
    answer = await world.call("POST", RESPONSES, body(RESPONSES), headers=CODEX)
    assert (answer.events[-1]["type"], error_in(answer)["code"]) == ("response.failed", "server_error")
    assert b"Let me" in answer.body
    assert b"output_item.done" not in answer.body


@pytest.mark.parametrize("fault", [CUT, status(503)], ids=["a cut", "busy beyond max_wait"])
async def test_claude_code_gets_a_cut_with_no_block_closed(world, upstream, fault):
    upstream.default, seen = fault, bytearray()

    async def read():
        async with world.open("POST", MESSAGES, body(MESSAGES), headers=CLAUDE_CODE) as response:
            async for data in response.content.iter_any():
                seen.extend(data)

    with pytest.raises(aiohttp.ClientPayloadError):
        await read()
    assert not re.search(rb"content_block_stop|event: error", seen)


@pytest.mark.parametrize(
    ("path", "agent", "closing", "place"),
    [
        (MESSAGES, CLAUDE_CODE, "content_block_stop", "index"),
        (RESPONSES, CODEX, "response.output_item.done", "output_index"),
    ],
)
async def test_a_whole_reply_closes_its_parts_in_order_after_all_its_text(
    world, upstream, path, agent, closing, place
):
    upstream.script(say("Let me look.", [A_CALL], "Hm."))
    events = (await world.call("POST", path, body(path), headers=agent)).events
    closers = [event for event in events if event["type"] == closing]
    assert [event[place] for event in closers] == [0, 1, 2]
    assert "look." in str(events[: events.index(closers[0])])
