"""Ollama and llama.cpp, simulated. tests/test_local_servers.py has the real ones."""

import json
from contextlib import AsyncExitStack

import pytest

from tests.support.ollama import Ollama
from tests.support.upstream import ANSWER, Upstream, raw, say, status
from tests.support.world import HOLDING, TOOLS, World, openai, tool, user

LONG = "word " * 5000
IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
LLAMACPP = [{"id": "m1", "owned_by": "llamacpp", "meta": {"n_ctx": 2048, "n_ctx_train": 32_768}}]


@pytest.fixture
async def serve(tmp_path):
    async with AsyncExitStack() as stack:

        async def start(server, *, up=True, env=None, **table):
            await server.__aenter__()
            if up:
                stack.push_async_exit(server)
            else:
                await server.__aexit__()
            address = server.origin if table.get("kind") == "anthropic" else server.base_url
            table = {
                "base_url": address,
                **HOLDING,
                **(table if "service" in table else {"kind": "openai"} | table),
            }
            world = await stack.enter_async_context(World(tmp_path, {"p": table}, env=env))
            world.server = server
            return world

        yield start


async def windows(world):
    return {
        each["id"]: each["context_window"] for each in (await world.call("GET", "/v1/models")).json["data"]
    }


@pytest.mark.parametrize(
    "table",
    [
        {"service": "ollama"},
        {},
        {"models": ["m1"]},
        {"kind": "anthropic"},
        {"service": "ollama", "kind": "responses"},
    ],
)
async def test_a_long_history_is_given_the_listed_window_or_is_an_overflow(serve, table):
    world = await serve(Ollama(), **table)
    assert (await world.chat(LONG)).text == ANSWER
    assert {world.server.requests[0]["options"]["num_ctx"]} == {*(await windows(world)).values()} == {32_768}
    assert (await world.chat(LONG * 7, stream=True)).code == "context_length_exceeded"
    assert (world.server.paths, world.server.cut) == (["/api/chat"] * 2, 0)
    assert await world.states() == ["accepted", "refused"]
    assert float((await world.attempts())[0]["cost"]["amount"]) == 0


async def test_an_ollama_that_starts_after_the_bridge_is_asked_before_it_is_sent_anything(serve):
    world = await serve(Ollama(), up=False, models=["m1"])
    assert (await world.chat(LONG)).status == 503
    async with world.server:
        assert (await world.chat(LONG)).text == ANSWER
    assert (world.server.paths, await world.states()) == (["/api/chat"], ["refused", "accepted"])


@pytest.mark.parametrize(
    ("model", "table", "env", "loaded", "window"),
    [
        ({"trained": 8192}, {}, {}, 0, 8192),
        ({}, {}, {}, 4096, 32_768),
        ({}, {}, {}, 65_536, 65_536),
        ({}, {}, {"OLLAMA_CONTEXT_LENGTH": "100000"}, 0, 100_000),
        ({"parameters": 'stop   "x"\nnum_ctx      6000'}, {}, {}, 0, 6000),
        ({}, {"context_window": {"m1": 9000}}, {}, 65_536, 9000),
    ],
)
async def test_the_window_follows_the_users_own_choice(serve, model, table, env, loaded, window):
    world = await serve(Ollama(**model), env=env, **table)
    world.server.loaded = [{"name": "m1:latest", "context_length": loaded}]
    await world.chat()
    assert (await windows(world))["m1:latest"] == world.server.requests[0]["options"]["num_ctx"] == window


@pytest.mark.parametrize("stream", [False, True])
async def test_calls_reasoning_images_and_limits_reach_ollama_in_its_own_words(serve, stream):
    world = await serve(Ollama(capabilities=["completion", "tools", "thinking", "vision"]))
    world.server.script(say("Looking é.", [("read", {"path": "a.py"})], "Hm."))
    history = [user([{"type": "text", "text": "See."}, IMAGE])]
    first = await world.chat(history, tools=TOOLS, stream=stream)
    assert (first.text, first.calls, first.finish) == (
        "Looking é.",
        [("read", {"path": "a.py"})],
        "tool_calls",
    )
    fields = {"max_completion_tokens": 9, "reasoning_effort": "xhigh", "stop": "END", "store": False}
    await world.chat([*history, *first.with_results()], tools=TOOLS, **fields)
    sent = world.server.requests[1]
    assert sent["messages"] == [
        {"role": "user", "content": "See.", "images": ["aGk="]},
        {
            "role": "assistant",
            "content": "Looking é.",
            "thinking": "Hm.",
            "tool_calls": [{"id": "call_1", "function": {"name": "read", "arguments": {"path": "a.py"}}}],
        },
        {"role": "tool", "content": "done", "tool_call_id": "call_1", "tool_name": "read"},
    ]
    assert (sent["think"], sent["options"]) == (
        "high",
        {"num_predict": 9, "stop": ["END"], "num_ctx": 32_768},
    )
    assert (await world.attempts())[0]["usage"]["input_tokens"] == 10


async def test_reasoning_under_ollamas_own_name_goes_back_too(serve):
    world = await serve(Ollama())
    await world.chat(
        [user("Go."), {"role": "assistant", "content": "Gone.", "reasoning": "Hm."}, user("Again.")]
    )
    assert world.server.requests[0]["messages"][1]["thinking"] == "Hm."


async def test_a_model_is_not_asked_for_what_it_lacks(serve):
    world = await serve(Ollama())
    world.server.models.append({"id": "embed:latest"})
    world.server.shown["embed:latest"] = {"capabilities": ["embedding"]}
    assert (await world.chat([user([IMAGE])], reasoning_effort="high")).text == ANSWER
    assert "think" not in world.server.requests[0]
    assert "image omitted" in world.server.requests[0]["messages"][0]["content"]
    assert [*await windows(world)] == ["m1:latest", "p/m1:latest"]


async def test_an_id_without_its_tag_yields_to_another_providers_own(serve, upstream):
    world = await serve(Ollama())
    world.configure({"p": {"service": "ollama", "base_url": world.server.base_url}, "work": openai(upstream)})
    assert (await world.chat()).headers["x-onceway-target"] == "work/m1"


async def test_a_killed_runner_is_an_unknown_outcome(serve):
    world = await serve(Ollama())
    world.server.script(raw(['{"message": {"content": "Hal"}}\n{"message": {}, "done": false}\n']))
    assert (await world.chat()).code == "outcome_unknown"


async def test_another_server_is_asked_once_and_spoken_to_as_it_was_set_up(serve):
    world = await serve(Upstream(), models=["m1"])
    for text in "ab":
        await world.chat(text)
        world.clock.advance(61)
    assert (world.server.lookups, world.server.paths) == (
        ["/v1/models", "/api/version"],
        ["/v1/chat/completions"] * 2,
    )
    assert (await world.attempts())[0]["cost"] is None


async def test_llamacpp_gets_nothing_that_it_would_refuse(serve):
    class TextOnly(Upstream):
        def lookup(self, request):
            props = status(200, {"modalities": {"vision": False, "audio": False}})
            return props if request.path == "/props" else super().lookup(request)

    world = await serve(TextOnly(LLAMACPP), models=["m1"])
    broken = {"id": "c", "type": "function", "function": {"name": "read", "arguments": '{"pa'}}
    history = [
        user([IMAGE]),
        {"role": "assistant", "tool_calls": [broken]},
        {"role": "tool", "tool_call_id": "c", "content": "Bad arguments."},
        {"role": "system", "content": "Take care."},
    ]
    find = tool("find", pattern={"type": "string", "pattern": "a+"})
    world.server.script(say(calls=[("find", {"pattern": "a"})]))
    choice = {"type": "function", "function": {"name": "find"}}
    assert (await world.chat(history, tools=[*TOOLS, find], tool_choice=choice, thinking=False)).calls
    sent = world.server.requests[0]
    assert "image omitted" in sent["messages"][0]["content"]
    assert json.loads(sent["messages"][1]["tool_calls"][0]["function"]["arguments"])
    assert sent["messages"][3]["role"] == "user"
    assert (sent["tools"], sent["tool_choice"]) == ([tool("find", pattern={"type": "string"})], "required")
    assert sent["chat_template_kwargs"] == {"enable_thinking": False}
    assert (await windows(world))["m1"] == 2048
    assert float((await world.attempts())[0]["cost"]["amount"]) == 0
