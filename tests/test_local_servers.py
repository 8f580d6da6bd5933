"""The real llama.cpp and Ollama, through the bridge. Neither is named in the config: each is recognised."""

import json

import pytest

from onceway._system.clock import SystemClock
from tests.support import model_servers
from tests.support.harness import Harness, rows_by_hand
from tests.support.sdks import SDKS
from tests.support.world import API_TOKEN, TEXT, World, tool, user

WINDOWS = {"llamacpp": 2048, "ollama": 32_768}
WEATHER = tool("get_weather", ["city"], city=TEXT)
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

pytestmark = [pytest.mark.soak, pytest.mark.xdist_group("model servers")]


@pytest.fixture(scope="module", params=WINDOWS)
def server(request, tmp_path_factory):
    name, folder = request.param, tmp_path_factory.mktemp(request.param)
    with (
        model_servers.ollama(folder)
        if name == "ollama"
        else model_servers.llamacpp(folder, WINDOWS[name]) as url
    ):
        yield name, url


@pytest.fixture
async def world(server, tmp_path):
    table = {"kind": "openai", "base_url": server[1]}
    async with World(tmp_path / "home", {"p": table}, clock=SystemClock(), model="granite") as world:
        yield world


@pytest.mark.parametrize("sdk", SDKS, ids=lambda sdk: sdk.__name__)
async def test_a_client_of_each_wire_has_a_call_made_and_its_result_used(world, sdk):
    history = [user("What is the weather in Oslo?")]
    async with sdk(world) as client:
        first = await client.ask(history, tools=[WEATHER], stream=True)
        assert first.calls == [("get_weather", {"city": "Oslo"})]
        second = await client.ask([*history, *first.with_results("17 degrees")], tools=[WEATHER])
    assert "17" in second.text
    for attempt in await world.attempts():
        assert attempt["usage"]["input_tokens"] > 50
        assert (attempt["state"], float(attempt["cost"]["amount"])) == ("accepted", 0)


@pytest.mark.parametrize("sdk", SDKS, ids=lambda sdk: sdk.__name__)
async def test_a_history_beyond_the_listed_window_is_an_overflow(world, server, sdk):
    [window] = {each["context_window"] for each in (await world.call("GET", "/v1/models")).json["data"]}
    assert window == WINDOWS[server[0]]
    old = [user("apple " * window), {"role": "assistant", "content": "Noted."}]
    async with sdk(world) as client:
        assert (await client.ask([*old, user("Say hello.")])).code == "context_length_exceeded"
    assert await world.states() == ["refused"]


async def test_what_the_server_would_refuse_or_ignore_is_answered_within_its_limit(world):
    broken = {"id": "c", "type": "function", "function": {"name": "find", "arguments": '{"pa'}}
    history = [
        user([{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}]),
        {"role": "assistant", "tool_calls": [broken]},
        {"role": "tool", "tool_call_id": "c", "content": "Bad arguments."},
        {"role": "system", "content": "Take care."},
        user("Write a long story."),
    ]
    odd = {"a": True, "b": {"type": "any"}, "c": {"$ref": "#"}, "d": {"anyOf": [True], "items": True}}
    find = tool("find", text={"type": "string", "pattern": "a+"}, **odd)
    answer = await world.chat(history, tools=[find], max_completion_tokens=3, reasoning_effort="xhigh")
    assert not answer.code, (await world.cli("show", answer.attempt, "--full")).out
    assert (answer.finish, answer.json["usage"]["completion_tokens"]) == ("length", 3)


async def test_an_output_schema_is_enforced(world):
    schema = {"type": "object", "properties": {"word": {"enum": ["kelp"]}}, "required": ["word"]}
    form = {"type": "json_schema", "name": "answer", "schema": schema | {"additionalProperties": False}}
    answer = await world.call(
        "POST", "/v1/responses", {"model": "granite", "input": "Hi.", "text": {"format": form}}
    )
    assert json.loads(answer.json["output"][-1]["content"][0]["text"]) == {"word": "kelp"}


@pytest.mark.parametrize("server", ["ollama"], indirect=True)
async def test_ollama_takes_every_effort_and_reads_earlier_reasoning(world):
    async def tokens_read(effort, reasoning=""):
        earlier = {"role": "assistant", "content": "Hi.", "reasoning_content": reasoning}
        history = [user("Hi."), earlier, user("Go on.")]
        answer = await world.chat(history, model="thinker", max_tokens=1, reasoning_effort=effort)
        assert not answer.code, answer.error
        return answer.json["usage"]["prompt_tokens"]

    [plain] = {await tokens_read(effort) for effort in ("none", "minimal", "medium", "xhigh")}
    assert await tokens_read("high", "kelp " * 20) >= plain + 20
    listed = {
        each["id"]: each["reasoning_levels"] for each in (await world.call("GET", "/v1/models")).json["data"]
    }
    assert (listed["granite:latest"], "high" in listed["thinker:latest"]) == ([], True)


@pytest.mark.parametrize("server", ["ollama"], indirect=True)
async def test_a_default_ollama_reads_the_whole_of_harnesss_first_request(world, tmp_path):
    rows = rows_by_hand(world.base_url, world.model, window=WINDOWS["ollama"])
    rows[0]["config"]["providers"]["onceway"]["models"][0]["maxTokens"] = 2
    await Harness(tmp_path / "harness", rows, token=API_TOKEN).run("Say hello.", patience=1200)
    first = (await world.attempts())[0]
    assert first["state"] == "accepted"
    assert first["usage"]["input_tokens"] > 4096
