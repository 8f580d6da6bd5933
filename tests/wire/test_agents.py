"""The real Codex, Claude Code and OpenCode, with their retries at their defaults."""

import asyncio
import base64
import json

import pytest

from onceway._server.delivery import BEAT
from tests.support import sites
from tests.support.agents import ClaudeCode, Codex, OpenCode
from tests.support.deepseek_api import overflow, usage
from tests.support.process import ServedWorld
from tests.support.upstream import ANSWER, drop, held, say
from tests.support.world import API_TOKEN, openai
from tests.wire.helpers import PIXEL, dsml

AGENTS = [Codex, ClaudeCode, OpenCode]
BAD_CALL = [("no_such_tool", {})]
SUMMARY = "<summary>So far: greetings.</summary>"
PATCH = '*** Begin Patch\n*** Add File: new.txt\n+"quoted" \\ ü\n*** End Patch\n'


def start(kind, tmp_path, world, model=None, **settings):
    return kind(tmp_path).by_hand(world.base_url, API_TOKEN, model or world.model, **settings)


async def after_a_silence(world, silence, running, beats=2, pause=0.05):
    """The stream has begun by the time that the provider goes on."""
    task = asyncio.create_task(running)
    await asyncio.wait([task, asyncio.create_task(silence.reached.wait())], return_when="FIRST_COMPLETED")
    for _ in range(beats):
        world.clock.advance(BEAT)
        await asyncio.sleep(pause)
    silence.release()
    return await task


def extends(later, earlier):
    return later["messages"][: len(earlier["messages"])] == earlier["messages"]


def with_role(request, role):
    return [message for message in request["messages"] if message["role"] == role]


@pytest.mark.parametrize("kind", [Codex, ClaudeCode, pytest.param(OpenCode, marks=pytest.mark.soak)])
async def test_a_stop_is_shown_and_never_resent(kind, tmp_path, world, upstream, asked):
    agent = start(kind, tmp_path, world)
    upstream.script(drop(), late := held(drop()))
    runs = [
        await agent.run("at once"),
        await after_a_silence(world, late, agent.run("after a silence", resume=True)),
    ]
    assert [bool(run.code) and "`onceway " in run.error for run in runs] == [True] * 2, runs
    assert (len(asked), upstream.generations) == (2, 2)


@pytest.mark.parametrize(
    ("kind", "late"),
    [
        *((kind, True) for kind in AGENTS),
        (Codex, False),
        (ClaudeCode, False),
        pytest.param(OpenCode, False, marks=pytest.mark.soak),
    ],
)
async def test_an_overflow_makes_the_client_compact_and_go_on(kind, late, tmp_path, world, upstream):
    agent = start(kind, tmp_path, world)
    (agent.workspace / "a.txt").write_text("the text of a")
    reading = {
        Codex: ("exec_command", {"cmd": "cat a.txt"}),
        ClaudeCode: ("Read", {"file_path": str(agent.workspace / "a.txt")}),
        OpenCode: ("read", {"filePath": "a.txt"}),
    }
    upstream.script(say("An early reply.", [reading[kind]]), say(calls=[reading[kind]]))
    upstream.script(full := held(overflow()), say(SUMMARY))
    run = await after_a_silence(world, full, agent.run("read it"), beats=int(late))
    if kind is Codex:  # it ends the turn, and compacts before the next
        assert "ran out of room" in run.error
        run = await agent.run("go on", resume=True)
    assert (run.answer, upstream.generations) == (ANSWER, 5)
    last = json.dumps(upstream.requests[-1]["messages"])
    assert "So far: greetings." in last
    assert "An early reply." not in last


@pytest.mark.parametrize(("kind", "words"), [(Codex, "ran out of room"), (ClaudeCode, "Prompt is too long")])
async def test_an_accounts_own_size_limit_is_known_for_an_overflow(kind, words, tmp_path, account, site):
    run = await start(kind, tmp_path, account).run("word " * 30_000)
    assert words in run.error
    assert ({each["code"] for each in await account.attempts()}, site.generations) == (
        {"local_prompt_too_large"},
        [],
    )


async def test_codex_patches_sees_and_calls_into_a_namespace(tmp_path, new_world, upstream, asked):
    world = await new_world(
        models=["gpt-5.5"]
    )  # for this name Codex offers `apply_patch` and its tool search
    codex = start(Codex, tmp_path, world, "gpt-5.5")
    (codex.workspace / "dot.png").write_bytes(base64.b64decode(PIXEL))
    batch = [("apply_patch", {"input": PATCH}), ("view_image", {"path": "dot.png"})]
    upstream.script(say("Both.", [*batch, ("tool_search", {"query": "get_goal"})], "Plan it."))
    upstream.script(say(calls=[("goals__get_goal", {})]), say("Done.", usage=usage(70, 30, 9, 4)))
    run = await codex.run("go")
    assert (run.answer, upstream.generations) == ("Done.", 3), run
    assert (codex.workspace / "new.txt").read_text(encoding="utf-8") == '"quoted" \\ ü\n'
    first, second, third = upstream.requests
    assert extends(second, first)
    assert extends(third, second)
    reply = with_role(third, "assistant")[0]
    assert (reply["reasoning_content"], reply["content"], len(reply["tool_calls"])) == (
        "Plan it.",
        "Both.",
        3,
    )
    assert json.loads(reply["tool_calls"][0]["function"]["arguments"]) == {"input": PATCH}
    assert second["messages"][-1]["content"][-1]["type"] == "image_url"
    assert "goal" in json.loads(third["messages"][-1]["content"])
    assert [item["namespace"] for item in asked[-1]["input"] if item.get("name") == "get_goal"] == ["goals"]
    counted = run.events[-1]["usage"]
    assert (counted["input_tokens"], counted["cached_input_tokens"], counted["output_tokens"]) == (
        120,
        70,
        19,
    )


async def test_claude_code_reads_sees_and_loads_a_deferred_tool(tmp_path, strict, api):
    claude = start(ClaudeCode, tmp_path, strict)
    (claude.workspace / "dot.png").write_bytes(base64.b64decode(PIXEL))
    files = [("Read", {"file_path": str(claude.workspace / name)}) for name in ("dot.png", "missing.txt")]
    numbered = [(*call, f"functions.Read:{index}") for index, call in enumerate(files)]
    api.script(say("Both.", numbered, "Plan it."))
    api.script(
        say(calls=[("ToolSearch", {"query": "select:CronList"}, "functions.Read:0")], reasoning="Load.")
    )
    api.script(say(calls=[("CronList", {})], reasoning="Call."), say("Done.", reasoning="So."))
    run = await claude.run("go")
    assert (run.answer, api.generations, api.refused) == ("Done.", 4, []), run
    assert all(map(extends, api.requests[1:], api.requests))
    replies, results = with_role(api.requests[-1], "assistant"), with_role(api.requests[-1], "tool")
    assert [reply["reasoning_content"] for reply in replies] == ["Plan it.", "Load.", "Call."]
    assert sorted(each["tool_call_id"] for each in results[:3]) == [f"functions.Read:{n}" for n in (0, 0, 1)]
    assert sum(each["content"].startswith("Error:") for each in results) == 1
    assert b"image_url" in api.bodies[1]
    assert b"x-anthropic" not in api.bodies[0]
    counted = run.events[-1]["usage"]
    assert (
        counted["cache_read_input_tokens"] == sum(each["prompt_cache_hit_tokens"] for each in api.usages) > 0
    )
    assert counted["input_tokens"] == sum(each["prompt_cache_miss_tokens"] for each in api.usages)


async def test_a_codex_subagent_gets_its_task_in_a_session_of_its_own(tmp_path, world, upstream):
    def answer(body):
        if body["messages"][-1]["content"].endswith("Payload:\n\nThe subtask."):
            return say("The finding.")
        if "The finding." in json.dumps(body["messages"]):
            return say("Done.")
        verb, arguments = ("spawn_agent", task) if upstream.generations == 1 else ("wait_agent", {})
        names = [tool["function"]["name"] for tool in body["tools"]]
        return say(calls=[(next(name for name in names if name.endswith(verb)), arguments)])

    task, upstream.default = {"task_name": "t", "message": "The subtask."}, answer
    run = await start(Codex, tmp_path, world, features={"multi_agent_v2": True}).run("go", patience=30)
    assert run.answer == "Done.", run
    main, subagent = sorted({attempt["session"] for attempt in await world.attempts()})
    assert subagent.startswith(f"{main}/")


async def test_a_strict_provider_takes_what_codex_sends(tmp_path, strict, api):
    api.script(say(calls=[("goals__get_goal", {})], reasoning="Look."), say("Done.", usage=None))
    run = await start(Codex, tmp_path, strict, model_reasoning_effort="high").run("go")
    assert (run.answer, api.generations, api.refused) == ("Done.", 2, []), run
    assert api.requests[1]["reasoning_effort"] == "high"
    assert with_role(api.requests[1], "assistant")[0]["reasoning_content"] == "Look."


@pytest.mark.parametrize("kind", [Codex, ClaudeCode])
async def test_an_account_keeps_one_conversation_across_turns_and_a_stop(kind, tmp_path, account, site):
    agent = start(kind, tmp_path, account)
    call = ("exec_command", {"cmd": "echo hi"}) if kind is Codex else ("Bash", {"command": "echo hi"})
    site.script(f"Running it.\n{dsml(call)}", "It said hi.")
    site.script(bad := sites.held(sites.reply(dsml(*BAD_CALL), "Some thought.")), "Still here.")
    assert (await agent.run("go")).answer == "It said hi."
    assert "withheld" in (await after_a_silence(account, bad, agent.run("more", resume=True))).error
    assert (await agent.run("go on", resume=True)).answer == "Still here."
    assert [each.conversation for each in site.generations] == [site.generations[0].conversation] * 4
    assert all(len(each.prompt) < len(site.generations[0].prompt) / 4 for each in site.generations[1:])


async def test_keep_alives_hold_codex_through_a_silence_longer_than_its_patience(tmp_path, world, upstream):
    codex = start(Codex, tmp_path, world, provider={"stream_idle_timeout_ms": 1500, "stream_max_retries": 0})
    upstream.script(silence := held(say("At last.")))
    run = await after_a_silence(world, silence, codex.run("go"), beats=25, pause=0.1)
    items = [event["item"] for event in run.events if event["type"] == "item.completed"]
    assert [item["text"] for item in items if item["type"] != "error"] == ["At last."]


@pytest.mark.soak
@pytest.mark.timeout(600)
async def test_keep_alives_hold_every_client_past_its_own_five_minutes(tmp_path, upstream):
    upstream.default = silence = held(say("At last."))
    async with ServedWorld(tmp_path / "home", {"work": openai(upstream)}) as world:
        agents = [start(kind, tmp_path / kind.program, world) for kind in AGENTS]
        running = asyncio.gather(*(agent.run("go", patience=500) for agent in agents))
        await asyncio.sleep(370)
        silence.release()
        assert [run.answer for run in await running] == ["At last."] * 3
        assert (upstream.generations, await world.states()) == (3, ["accepted"] * 3)
        assert not any("retry" in run.out or "Reconnecting" in run.out for run in running.result())
