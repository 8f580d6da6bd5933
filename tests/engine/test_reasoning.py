"""DeepSeek's API through the bridge: reasoning goes back whole, and the prefix stays as it was."""

import json
import logging
from unittest import mock

import pytest

from onceway._engine import origins
from tests.support.deepseek_api import KEY, DeepSeekApi, echo_key, no_balance, overflow
from tests.support.upstream import say, status
from tests.support.world import TOOLS, World, user

pytestmark = pytest.mark.both_stores

THINKING = {"type": "enabled"}


@pytest.fixture
async def api(monkeypatch):
    async with DeepSeekApi() as api:
        monkeypatch.setattr("onceway._providers.deepseek_api.DEFAULT_ORIGIN", api.origin)
        yield api


@pytest.fixture
async def world(tmp_path, api):
    """No config: only the key. Each request asks for one attempt."""
    env, headers = {"DEEPSEEK_API_KEY": KEY}, {"x-onceway-recover": "off"}
    async with World(tmp_path, env=env, model="deepseek-flash", headers=headers) as world:
        yield world


def without_reasoning(messages):
    return [{key: value for key, value in each.items() if key != "reasoning_content"} for each in messages]


async def test_dropped_reasoning_is_restored_and_each_step_begins_with_the_one_before(world, api):
    history = [user("Do the task.")]
    for step in range(30):
        ends_a_turn = step % 10 == 9
        calls = [] if ends_a_turn else [("read", {"path": f"{step}.py"})]
        api.script(say("Done." if ends_a_turn else "", calls=calls, reasoning=f"Thought {step}."))
        answer = await world.chat(history, tools=TOOLS, thinking=THINKING, stream=bool(step % 2))
        history += without_reasoning(answer.with_results()) + [user("More.")] * ends_a_turn
        if step % 7 == 6:
            await world.restart()
    sent = [each["reasoning_content"] for each in api.requests[-1]["messages"] if each["role"] == "assistant"]
    assert (sent, api.refused) == ([f"Thought {step}." for step in range(29)], [])
    for before, after in zip(api.bodies, api.bodies[1:], strict=False):
        assert after.startswith(before[: before.index(b'],"tools":')])


async def test_a_reply_that_comes_back_is_known_without_the_store_until_it_is_edited(world, api):
    history = [user("Do the task.")]
    with mock.patch.object(origins, "look_up", side_effect=origins.look_up) as look_up:
        for step in range(4):
            api.script(say(calls=[("read", {"path": f"{step}.py"})], reasoning=f"Thought {step}."))
            history += without_reasoning((await world.chat(history, tools=TOOLS)).with_results())
    assert (api.requests[-1]["messages"][1]["reasoning_content"], look_up.call_count) == ("Thought 0.", 0)
    history[1]["tool_calls"][0]["function"]["arguments"] = '{"path": "other.py"}'
    await world.chat(history, tools=TOOLS)
    assert [each.get("reasoning_content") for each in api.requests[-1]["messages"][1:4:2]] == [
        "",
        "Thought 1.",
    ]


async def test_reasoning_is_restored_after_compaction(world, api):
    api.script(say(calls=[("read", {"path": "a"})], reasoning="The original."))
    first = await world.chat(tools=TOOLS)
    await world.chat([user("A summary."), *without_reasoning(first.with_results())], tools=TOOLS)
    assert api.requests[1]["messages"][1]["reasoning_content"] == "The original."


async def test_reasoning_that_the_store_lacks_is_sent_empty_and_noted(world, api):
    answer = await world.chat([user("a"), {"role": "assistant", "content": "b"}, user("c")], tools=TOOLS)
    assert api.requests[0]["messages"][1]["reasoning_content"] == ""
    assert "thinking" not in api.requests[0]
    assert "reasoning_content" in " ".join(
        (await world.cli("show", answer.attempt, "--json")).json["receipt"]["notes"]
    )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("behaviour", "http", "code", "state"),
    [
        (say("Hal", finish="insufficient_system_resource"), 400, "upstream_failure", "rejected"),
        (say("Hal", finish="aborted"), 400, "upstream_failure", "rejected"),
        (say(""), 400, "invalid_tool_response", "rejected"),
        (status(401), 400, "upstream_failure", "refused"),
        (no_balance(), 400, "upstream_failure", "refused"),
        (status(429), 429, "provider_busy", "refused"),
        (status(503), 503, "provider_busy", "refused"),
        (overflow(), 400, "context_length_exceeded", "refused"),
    ],
)
async def test_each_ending_has_its_code_and_state(world, api, stream, behaviour, http, code, state):
    api.script(behaviour)
    answer = await world.chat(stream=stream)
    assert (answer.code, await world.states(), api.generations) == (code, [state], 1)
    assert answer.streamed or answer.status == http
    assert (await world.cli("status", "--json")).json["pauses"] == []


@pytest.mark.parametrize("clipped", [None, 12])
@pytest.mark.parametrize("code", [401, 500])
async def test_an_echoed_key_reaches_no_output_log_or_file(world, api, caplog, code, clipped):
    caplog.set_level(logging.DEBUG)
    api.script(
        status(code, {"error": {"message": f"Your key is {KEY[:clipped]}"}}),
        echo_key(),
        say(f"Bad key {KEY}", finish="error"),
    )
    answers = [await world.chat(text) for text in "abc"]
    shown = [(await world.cli("show", answer.attempt)).out for answer in answers]
    files = [path.read_bytes().decode("latin-1") for path in world.home.iterdir() if path.is_file()]
    assert "Your key is" in shown[0]
    assert KEY[:10] not in json.dumps([[answer.json for answer in answers], shown, files, caplog.text])
