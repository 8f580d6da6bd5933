"""Bad input gets a quick error that names the cause, sends nothing, and leaves the server well."""

import asyncio
import gc
import json

import pytest

from onceway._core import limits
from onceway._core.wording import is_neutral
from onceway._engine.routed import RoutedRequest
from onceway._system.clock import SystemClock
from tests.support.clock import until
from tests.support.upstream import ANSWER, Upstream, held, say, status
from tests.support.world import AGENT, TOOLS, World, openai, tool, user

CHAT = "/v1/chat/completions"
CALLING = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "read", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "c", "content": "r"}


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def with_schema(schema):
    return {"tools": [{"type": "function", "function": {"name": "t", "parameters": schema}}]}


BAD = {
    "not valid JSON": b'{"model": "m1", ',
    "not UTF-8": '{"model": "é"}'.encode("latin-1"),
    "must be a JSON object": b"[]",
    "nested too deeply": b"[" * 100_000,
    "JSON cannot express": b'{"model": "m1", "temperature": NaN}',
    "nested more than 128": {"extra": nested(128)},
    "`model`": {"model": None},
    "`messages` must hold": {"messages": []},
    "`messages` has more": {"messages": [user("x")] * 20_001},
    "`messages[0].role`": {"messages": [{"role": ["user"], "content": "x"}]},
    "`messages[0].content`": {"messages": [user(7)]},
    "`messages[0].content[0].type`": {"messages": [user([{"type": 7}])]},
    "`messages[five-zero-three]`": {"messages": [user("x")] * 503 + [7]},
    "orphan tool result": {"messages": [user("x"), RESULT]},
    "`messages[3].tool_call_id`": {"messages": [user("x"), CALLING, RESULT, RESULT]},
    "unanswered call": {"messages": [user("x"), CALLING, user("y")]},
    "`tools` has more": {"tools": [tool(f"t{n}") for n in range(513)]},
    "`tools[1].function.name`": {"tools": [tool("t"), tool("t")]},
    "`tools[0].function.parameters` is not": with_schema({"type": "text"}),
    "not a valid JSON Schema": with_schema({"properties": {"a": {"pattern": "("}}}),
    "`tool_choice` names": {"tools": TOOLS, "tool_choice": {"type": "function", "function": {"name": "x"}}},
    "`tool_choice` requires": {"tool_choice": "required"},
    "`n`": {"n": 2},
    "`max_tokens`": {"max_tokens": -1},
    "`stream`": {"stream": "yes"},
}


@pytest.mark.parametrize("cause", BAD)
async def test_bad_input_is_named(new_world, upstream, cause):
    world = await new_world(validate="schema")
    body = BAD[cause] if isinstance(BAD[cause], bytes) else {**world.body("hi"), **BAD[cause]}
    answer = await world.call("POST", CHAT, body)
    assert (answer.status, answer.code, answer.headers["x-should-retry"]) == (
        400,
        "invalid_request_error",
        "false",
    )
    assert cause in answer.error["message"]
    assert is_neutral(answer.error["message"])
    assert (upstream.generations, await world.attempts()) == (0, [])
    assert (await world.chat()).text == ANSWER


async def test_a_remote_ref_is_never_fetched(world, upstream):
    answer = await world.chat(**with_schema({"$ref": f"{upstream.base_url}/schema.json"}))
    assert (answer.text, "/v1/schema.json" in upstream.lookups) == (ANSWER, False)


@pytest.mark.parametrize(
    "fields",
    [
        {"extra": nested(127)},
        {"messages": [user("x")] * 20_000},
        {"tools": [tool(f"t{n}") for n in range(512)]},
    ],
    ids=["nesting", "messages", "tools"],
)
async def test_a_request_at_a_limit_is_served(world, fields):
    assert (await world.chat(**fields)).text == ANSWER


@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize(("over", "status"), [(0, 200), (1, 413)])
@pytest.mark.parametrize("chunked", [False, True])
async def test_a_body_may_have_32_mib(world, upstream, over, status, chunked):
    body = json.dumps(world.body("hi")).encode().ljust(limits.REQUEST_BYTES + over)
    headers = {"Authorization": f"Bearer {world.bridge.token}"}
    async with world.http.post(
        world.origin + CHAT, data=body, headers=headers, chunked=chunked or None
    ) as response:
        assert (response.status, upstream.generations) == (status, 1 - over)


async def test_a_reply_over_its_limit_is_a_stop(world, upstream):
    upstream.script(say("x" * (limits.REPLY_BYTES + 1)))
    assert (await world.chat()).status == 400


async def test_requests_in_flight_are_bounded(world, upstream, monkeypatch):
    monkeypatch.setattr(limits, "IN_FLIGHT", 3)
    upstream.default = hold = held(say(ANSWER))
    asking = asyncio.gather(*(world.chat(str(n)) for n in range(3)))
    await until(lambda: upstream.generations == 3)
    assert (await world.chat("one more")).code == "bridge_full"
    hold.release()
    await asking
    assert (await world.chat("one more")).text == ANSWER


@pytest.mark.soak
async def test_the_real_number_of_requests_in_flight_is_served(world, upstream):
    from onceway._app.process import allow_many_sockets

    allow_many_sockets()
    upstream.default = hold = held(say(ANSWER))
    asking = asyncio.gather(*(world.chat(headers=AGENT) for _ in range(limits.IN_FLIGHT)))
    await until(lambda: world.subscribers() == limits.IN_FLIGHT, patience=120)
    assert (await world.chat()).code == "bridge_full"
    hold.release()
    assert ({answer.text for answer in await asking}, upstream.generations) == ({ANSWER}, 1)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("tools", ["native", "dsml"])
async def test_a_lone_surrogate_is_ordinary_input(new_world, upstream, stream, tools):
    world = await new_world(tools=tools, repair=False)
    half = "cut \ud83d"
    upstream.script(say(half), status(400, {"error": {"message": half}}))
    fields = {
        "tools": [tool("t", **{half: {"enum": [half]}})],
        "prompt_cache_key": half,
        half: half,
        "stream": stream,
    }
    assert (await world.chat(half, **fields)).text == half
    assert half in upstream.requests[0]["messages"][-1]["content"]
    stop = await world.chat(half + "!", **fields)
    assert stop.code == "upstream_failure"
    assert (
        (await world.cli("show", stop.attempt)).code
        == (await world.cli("usage", "--by", "session")).code
        == 0
    )


async def test_a_stray_notice_follows_the_results_and_the_rest_is_as_given(world, upstream):
    parts = [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]
    answer = await world.chat([{"role": "developer", "content": parts}, CALLING, user("notice"), RESULT])
    sent = upstream.requests[0]["messages"]
    assert [each["role"] for each in sent] == ["developer", "assistant", "tool", "user"]
    assert sent[0]["content"] == parts
    assert len((await world.cli("show", answer.attempt, "--json")).json["receipt"]["notes"]) == 1


@pytest.mark.parametrize("images", [True, False])
async def test_an_image_goes_to_a_model_that_takes_it_or_becomes_a_placeholder(new_world, upstream, images):
    world = await new_world(images=images)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    answer = await world.chat([user([{"type": "text", "text": "See:"}, image])])
    content = upstream.requests[0]["messages"][0]["content"]
    assert content[1] == image if images else "[image omitted" in content
    notes = (await world.cli("show", answer.attempt, "--json")).json["receipt"]["notes"]
    assert notes == ([] if images else ["put a placeholder for each image (1)"])


async def test_a_shared_id_needs_the_long_form(tmp_path, upstream):
    async with Upstream() as other:
        providers = {"a": openai(upstream, models=["m1", "org/m2"]), "b": openai(other)}
        async with World(tmp_path, providers) as world:
            listed = [each["id"] for each in (await world.call("GET", "/v1/models")).json["data"]]
            assert listed == ["org/m2", "a/m1", "a/org/m2", "b/m1"]
            shared, unknown = await world.chat(model="m1"), await world.chat(model="m3")
            assert [(each.status, each.code) for each in (shared, unknown)] == [(404, "model_not_found")] * 2
            assert "a/m1, b/m1" in shared.error["message"]
            for name in listed:
                assert (await world.chat(model=name)).headers["x-onceway-target"].endswith(name)
        assert [each["model"] for each in upstream.requests] == ["org/m2", "m1", "org/m2"]
        assert other.generations == 1


async def test_proxy_variables_never_divert_a_request(new_world, upstream, monkeypatch):
    async with Upstream() as proxy:
        variables = {
            name: proxy.origin for base in ("http_proxy", "all_proxy") for name in (base, base.upper())
        }
        for name, value in {**variables, "no_proxy": "", "NO_PROXY": ""}.items():
            monkeypatch.setenv(name, value)
        world = await new_world(env=variables)
        assert (await world.chat()).text == (await world.cli("ask", "hi")).out.splitlines()[0] == ANSWER
        assert (proxy.generations, proxy.lookups, upstream.generations) == (0, [], 2)


async def test_a_stream_opens_after_ten_seconds_and_then_ends_with_an_error_event(world, upstream):
    upstream.script(hold := held(status(500)))
    opening = asyncio.ensure_future(world.open("POST", CHAT, world.body("hi", stream=True)))
    await hold.reached.wait()
    world.clock.advance(9.9)
    await world.attempts()
    assert not opening.done()
    world.clock.advance(0.1)
    async with await opening as response:
        assert (response.status, len(response.headers["x-onceway-attempt"])) == (200, 14)
        await response.content.readuntil(b": keep-alive\n\n")
        world.clock.advance(10)
        await response.content.readuntil(b": keep-alive\n\n")
        hold.release()
        assert b'"code":"outcome_unknown"' in await response.content.read()


@pytest.mark.parametrize("stream", [False, True])
async def test_a_request_is_freed_without_the_garbage_collector(tmp_path, upstream, stream):
    """The bridge collects rarely, so a cycle would hold on to megabytes."""
    async with World(tmp_path, {"work": openai(upstream)}, clock=SystemClock()) as world:
        gc.collect()
        gc.disable()
        try:
            await world.chat(tools=TOOLS, stream=stream)
            await world.attempts()
            await world.attempts()
            assert not in_memory(world)
        finally:
            gc.enable()


def in_memory(world):
    """How many of its requests."""
    requests = [each for each in gc.get_objects() if type(each) is RoutedRequest]
    return sum(each.first.provider.adapter is provider_of(world) for each in requests)


def provider_of(world):
    return world.bridge.engine.router.providers["work"].adapter


async def test_a_history_that_is_turned_away_again_and_again_is_not_held_each_time(world):
    unknown = {"role": "user", "content": [{"type": "hologram"}]}
    messages = [unknown, *[user(f"{n} " * 500) for n in range(8)]]
    body = world.body(messages, max_tokens=9)
    assert [(await world.call("POST", "/v1/messages", body)).status for _ in range(8)] == [400] * 8
    gc.collect()
    assert in_memory(world) <= 1
