"""Real models, through the bridge. The first run downloads them into the user's cache folder."""

import asyncio
import os
import subprocess
import sys
from pathlib import Path

import jsonschema_rs
import pytest

from onceway._providers import local
from onceway._system.clock import SystemClock
from tests.support.needs import need
from tests.support.world import API_TOKEN, TEXT, World, tool, user

ROOT = Path(__file__).resolve().parents[1]
SAMPLE = ROOT / "examples" / "lighthouse.txt"
WEATHER = tool("get_weather", ["city"], city=TEXT, unit={"enum": ["celsius", "fahrenheit"]})
ADD = tool("add", ["a", "b"], a={"type": "integer"}, b={"type": "integer"})
SCHEMAS = {each["function"]["name"]: each["function"]["parameters"] for each in (WEATHER, ADD)}

pytestmark = pytest.mark.timeout(1800)  # a slow line may take that long over the download


def world_of(home, model="granite-4.0-350m", owner="ibm-granite"):
    need(local.installed(), "the extra `local`")
    env = {name: value for name, value in os.environ.items() if not name.startswith("ONCEWAY_HOME")}
    table = {"kind": "local", "model": f"{owner}/{model}"}
    return World(
        home, {"local": table}, env=env | {"ONCEWAY_API_TOKEN": API_TOKEN}, clock=SystemClock(), model=model
    )


@pytest.mark.soak
def test_the_demo_ends_with_a_card_whose_excerpt_is_in_the_source(tmp_path):
    need(local.installed(), "the extra `local`")
    env = {**os.environ, "ONCEWAY_VENV": sys.prefix}
    demo = subprocess.run(
        ["bash", ROOT / "scripts" / "demo"], cwd=tmp_path, env=env, capture_output=True, text=True
    )
    assert demo.returncode == 0, demo.stderr
    card, _, journal = demo.stdout.partition("\nCard: ")[2].partition("\nChecked: ")
    excerpt = [line.removeprefix("  ") for line in card.splitlines()[1:]]
    assert excerpt
    assert "\n".join(excerpt) in SAMPLE.read_text(encoding="utf-8")
    assert "accepted" in journal


async def test_the_default_model_calls_a_tool_uses_its_result_and_serves_ask_and_the_example(tmp_path):
    async with world_of(tmp_path) as world:
        history = [user("What is the weather in Oslo?")]
        called = await world.chat(history, tools=[WEATHER, ADD], stream=True, max_tokens=64)
        assert [(name, arguments["city"]) for name, arguments in called.calls] == [("get_weather", "Oslo")]
        history += called.with_results("Snow, 17 degrees below zero.")
        assert "17" in (await world.chat(history, tools=[WEATHER, ADD], max_tokens=64)).text
        asked = await world.cli("ask", "What is the capital of France? Answer in one word.")
        assert (asked.code, "Paris" in asked.out) == (0, True)

        command = [sys.executable, ROOT / "examples" / "tool_loop.py"]
        env = world.env | {"ONCEWAY_HOME": str(tmp_path)}
        printed = await asyncio.to_thread(subprocess.check_output, command, env=env, text=True)
    assert "-> 12" in printed


@pytest.mark.soak
async def test_the_default_model_finds_most_passages(tmp_path):
    facts = {
        "Where is the spare key?": "blue cupboard",
        "On which day does the boat come?": "Tuesdays",
        "Where does water come from?": "rain tank",
        "When do I sound the horn?": "harbour wall",
        "What is the cat called?": "Admiral",
    }
    async with world_of(tmp_path) as world:
        cards = {
            fact: (await world.cli("excerpt", SAMPLE, ask, "--json")).json["card"]
            for ask, fact in facts.items()
        }
    assert sum(fact in card["excerpt"] for fact, card in cards.items() if card) >= 4


@pytest.mark.soak
async def test_a_weak_model_gets_a_valid_call_or_a_clean_error_every_time(tmp_path):
    named = {"type": "function", "function": {"name": "add"}}
    cases = [
        ("auto", 0),
        ("required", 0),
        (named, 0),
        ("none", 0),
        ("auto", 1),
        ("required", 1),
        (named, 1.5),
    ]
    calls = []
    async with world_of(tmp_path, "SmolLM2-135M-Instruct", "HuggingFaceTB") as world:
        assert "Paris" in (await world.chat("What is the capital of France?", max_tokens=24)).text
        for seed, (choice, temperature) in enumerate(cases):
            fields = {
                "tool_choice": choice,
                "temperature": temperature,
                "seed": seed,
                "stream": seed % 2 == 0,
            }
            answer = await world.chat(
                "Use a tool to add 2 and 3.", tools=[WEATHER, ADD], max_tokens=48, **fields
            )
            if answer.error:
                assert answer.code in ("invalid_tool_response", "stream_repeated_tool_framing")
                assert b'"tool_calls"' not in answer.body
            else:
                assert choice == "auto" or bool(answer.calls) == (choice != "none")
                calls += answer.calls
        assert set(await world.states()) <= {"accepted", "rejected"}
    assert calls
    for name, arguments in calls:
        jsonschema_rs.validate(SCHEMAS[name], arguments)
