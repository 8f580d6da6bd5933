"""A fake `agy` behind a real bridge."""

import asyncio
import json

import pytest

from onceway._core.wording import is_neutral
from onceway._providers.gemini_cli.adapter import START_SECONDS
from tests.support.clock import until
from tests.support.gemini_cli import FakeAgy, lines, own_tool
from tests.support.gemini_cli.agy import PRIVATE, result, step
from tests.support.gemini_cli.checks import AWKWARD, READ_CALL, follow, gone, shown
from tests.support.sites import ANSWER, cut, held, refuse, status
from tests.support.world import TOOLS, user

SAID = step("agent_response", text_delta="Good day")
DONE = result(response="Good day")


async def test_a_tool_task_goes_on_in_one_conversation_across_a_restart(agy, bridge_to):
    world = await bridge_to(agy, budget={"chats_per_hour": 1, "http_per_hour": 1})
    agy.script(READ_CALL, "It says hi.")
    first = await world.chat("Read the file", tools=TOOLS)
    assert first.calls == [("read", {"path": "a.txt"})]
    await world.restart()
    second = await world.chat([user("Read the file"), *first.with_results("hi")], tools=TOOLS, stream=True)
    assert second.text == "It says hi."
    opened, went_on = agy.generations
    assert went_on.conversation == opened.conversation
    assert "Read the file" not in went_on.prompt
    assert [each["usage"]["input_tokens"] for each in await world.attempts()] == [11, 11]
    assert (await world.chat("another chat")).code == "local_budget_exceeded"
    assert len(agy.runs) == 2


async def test_an_older_reply_is_extended_in_a_new_conversation(agy, bridge_to):
    world = await bridge_to(agy)
    agy.script("one", "two")
    start = [user("hello"), (await world.chat()).message]
    await world.chat([*start, user("this way")])
    assert (await world.chat([*start, user("that way")])).text == ANSWER
    assert len(agy.chats) == 2
    assert "this way" not in "".join(agy.generations[-1].thread)


@pytest.mark.parametrize(
    "text", [AWKWARD, "--help", "\ud83d", "x" * 130_000], ids=["awkward", "dash", "surrogate", "large"]
)
async def test_a_prompt_stays_text_and_off_the_command_line(agy, bridge_to, text):
    world = await bridge_to(agy)
    agy.script(AWKWARD + "end")
    assert (await world.chat(text)).text == AWKWARD + "end"
    assert text in agy.generations[0].prompt
    assert text not in " ".join(agy.runs[0].arguments)


async def test_it_gets_an_empty_folder_a_concrete_model_and_few_variables(agy, bridge_to):
    env = {"DEEPSEEK_API_KEY": "k", "NODE_OPTIONS": "x", "HOME": "/home/a", "https_proxy": "p", "MINE": "m"}
    world = await bridge_to(agy, env=env, pass_env=["MINE"], models={"gemini-fast": agy.model})
    stale = world.home / "programs" / "gemini" / "onceway" / "left-by-a-crash.txt"
    stale.parent.mkdir(parents=True)
    stale.touch()
    assert (await world.chat(model="gemini-fast")).json["model"] == "gemini-fast"
    (run,) = agy.runs
    assert agy.generations[0].model == agy.model
    assert set(run.env) & {*env, *world.env} == {"HOME", "https_proxy", "MINE"}
    assert {file.relative_to(run.folder).parts[0] for file in run.files} == {".agents"}
    assert not run.folder.exists()


@pytest.mark.parametrize("refusal", FakeAgy.REFUSALS)
async def test_a_refusal_pauses_and_its_words_are_not_passed_on(agy, bridge_to, refusal):
    world = await bridge_to(agy)
    agy.script(refuse(refusal))
    answer = await world.chat()
    assert answer.code == (await world.chat("other")).code == agy.REFUSALS[refusal]
    assert PRIVATE not in answer.error["message"] + json.dumps(await world.attempts())
    assert ((await world.states())[0], len(agy.runs)) == ("refused", 1)
    await follow(world, answer)
    assert (await world.chat()).text == ANSWER


@pytest.mark.parametrize(
    ("early", "code", "words"),
    [
        (refuse("signed_out"), "access_denied", "run `agy` once and sign in"),
        (refuse("region"), "access_denied", "region"),
        (refuse("quota"), "quota_exceeded", "allowance"),
        (lines(stderr="Authentication required.", exit=1), "access_denied", "sign in"),
        (lines(result("ERROR", error=f"invalid model {PRIVATE}"), exit=1), "upstream_failure", "agy models"),
        (lines(result("ERROR", error=PRIVATE), exit=1), "upstream_failure", "by hand"),
        (lines(stderr="panic", exit=7), "upstream_failure", "status 7"),
        (lines({"event": "init", "conversation_id": "--x"}, exit=None), "upstream_failure", "did not name"),
    ],
)
async def test_a_failure_before_it_is_ready_sends_and_spends_nothing(agy, bridge_to, early, code, words):
    world = await bridge_to(agy, budget={"chats_per_hour": 1, "generations_per_hour": 1})
    agy.script_side(early)
    answer = await world.chat()
    assert (answer.code, await world.states()) == (code, ["dropped"])
    assert is_neutral(answer.error["message"])
    assert words in await shown(world, answer)
    assert PRIVATE not in await shown(world, answer)
    await follow(world, answer)
    assert (await world.chat()).text == ANSWER


@pytest.mark.parametrize(
    ("error", "pauses"),
    [
        ("This service has been disabled in this account", ["upstream_failure"]),
        ("Error 400, Message: not supported here", ["upstream_failure"]),
        ("Error 503, Message: No capacity", ["capacity_unavailable"]),
        ("dial tcp: no such host", []),
        ("invalid model", []),
    ],
)
async def test_an_early_result_pauses_unless_it_is_known_to_be_no_refusal(agy, bridge_to, error, pauses):
    world = await bridge_to(agy)
    agy.script_side(lines(result("ERROR", error=error), exit=1))
    await world.chat()
    assert [each["code"] for each in (await world.admin("GET", "/status")).json["pauses"]] == pauses


@pytest.mark.parametrize(
    ("init", "finds_agent", "words"),
    [
        ({"model": "gemini-other"}, True, "another model"),
        ({"agent": "default"}, True, "no tools"),
        ({}, False, "no tools"),
        ({"permission_mode": "always-proceed"}, True, "unasked"),
    ],
)
async def test_the_prompt_is_withheld_from_an_agy_that_is_not_as_asked(
    agy, bridge_to, init, finds_agent, words
):
    world = await bridge_to(agy)
    agy.init, agy.finds_agent = init, finds_agent
    assert words in (await world.chat()).error["message"]
    assert (await world.states(), agy.generations) == (["dropped"], [])


async def test_it_is_started_again_without_its_log_if_it_does_not_know_that_flag(agy, bridge_to):
    world = await bridge_to(agy)
    agy.unknown_flags = {"--log-file"}
    assert ((await world.chat()).text, len(agy.runs), len(agy.generations)) == (ANSWER, 2, 1)
    agy.unknown_flags = {"--agent"}
    assert "status 2" in (await world.chat("other")).error["message"]
    assert (len(agy.runs), len(agy.generations)) == (4, 1)


@pytest.mark.parametrize("tools", [[], ["view_file"]])
async def test_its_list_of_tools_is_only_an_inventory(agy, bridge_to, tools):
    agy.init = {"tools": tools}
    assert (await (await bridge_to(agy)).chat()).text == ANSWER


async def test_an_unknown_conversation_gets_no_prompt_and_continue_rebuilds_it(agy, bridge_to):
    world = await bridge_to(agy)
    history = [user("first words"), (await world.chat("first words")).message, user("more")]
    agy.forget()
    answer = await world.chat(history)
    assert (answer.code, len(agy.generations)) == ("unknown_history", 1)
    assert is_neutral(answer.error["message"])
    assert f"`onceway history import {answer.attempt}`" in answer.error["message"]
    await follow(world, answer)
    assert (await world.chat(history)).text == ANSWER
    assert "first words" in agy.generations[1].prompt


@pytest.mark.parametrize(
    "behaviour",
    [
        own_tool(),
        lines(SAID, step("subagent"), exit=None),
        lines(step("agent_response", tool_info={"name": "run_command"}), DONE),
        lines(step("novel", subagent_info={"name": "browser"}), DONE),
        lines(result(response="", denied_actions=[{"action": "command"}])),
        lines(SAID, DONE, step("tool")),
    ],
)
async def test_any_use_of_its_own_tools_is_a_stop_that_ends_it(agy, bridge_to, behaviour):
    world = await bridge_to(agy)
    agy.script(behaviour)
    answer = await world.chat()
    assert "own tools" in answer.error["message"]
    assert is_neutral(answer.error["message"])
    await gone(agy.runs[0].pid)
    await world.cli("recheck", answer.attempt)
    assert await world.states() == ["rejected"]


@pytest.mark.parametrize(
    ("behaviour", "state"),
    [
        (lines(DONE), "accepted"),
        (lines(SAID, result()), "accepted"),
        (lines(b"A notice\n\n", {"event": "novel"}, step("system_message"), SAID, SAID, DONE), "accepted"),
        (lines(json.dumps(SAID).encode() + b"\r\n", json.dumps(DONE).encode()), "accepted"),
        (lines(SAID, DONE, stderr="noise " * 100_000), "accepted"),
        (lines(SAID, DONE, exit=3), "rejected"),
        (lines(result(response="")), "rejected"),
        (lines(SAID), "unknown"),
        (lines(exit=1), "unknown"),
        (cut(), "unknown"),
        (status(500), "unknown"),
        (lines(SAID, result("CANCELED"), exit=1), "unknown"),
        (lines(SAID, result("ERROR", error="Error 429"), exit=3), "unknown"),
        (lines(SAID, b'{"event": "step_up\n', DONE), "unknown"),
        (lines(result(conversation_id="another", response="Good day")), "unknown"),
        (lines(b"x" * (8 * 2**20 + 1), exit=None), "unknown"),
        (lines(result("ERROR"), stderr='AGY_ERROR: {"error_code":429}', exit=3), "refused"),
        (lines(result("ERROR", error=PRIVATE), exit=1), "refused"),
        (lines(result("ERROR", error="timeout waiting for response"), exit=3), "unknown"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_each_shape_of_output_and_exit_has_its_outcome(agy, bridge_to, behaviour, state):
    world = await bridge_to(agy)
    agy.script(behaviour)
    answer = await world.chat()
    assert (await world.states(), len(agy.generations)) == ([state], 1)
    assert answer.text == "Good day" if state == "accepted" else is_neutral(answer.error["message"])


async def test_it_is_ended_before_it_repeats_a_failed_call(agy, bridge_to):
    world = await bridge_to(agy)
    log = "run.go:1] Run: attempt 1 failed (Error 503, Message: busy), retrying in 4s\n"
    agy.script(lines(step("error_message"), log=log, exit=None))
    assert (await world.chat()).code == "capacity_unavailable"
    await gone(agy.runs[0].pid)


@pytest.mark.parametrize("end", ["time-out", "shutdown"])
async def test_its_whole_group_is_ended_even_if_it_resists(agy, bridge_to, end):
    world = await bridge_to(agy, timeout=20)
    agy.has_helper, agy.stubborn = True, end == "time-out"
    agy.script(hold := held())
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    world.clock.advance(20) if end == "time-out" else world.bridge.engine.cut_all()
    assert (await asking).code == "outcome_unknown"
    await gone(agy.runs[0].pid)
    await gone(agy.runs[0].helper)


async def test_a_helper_that_it_leaves_behind_neither_holds_the_reply_nor_lives_on(agy, bridge_to):
    agy.has_helper = True
    assert (await (await bridge_to(agy)).chat()).text == ANSWER
    await gone(agy.runs[0].helper)


async def test_one_that_never_gets_ready_is_ended_with_nothing_sent(agy, bridge_to):
    world = await bridge_to(agy)
    agy.script_side(hold := held(None))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    world.clock.advance(START_SECONDS)
    assert "did not get ready" in (await asking).error["message"]
    assert await world.states() == ["dropped"]
    await gone(agy.runs[0].pid)


async def test_one_that_dies_while_the_prompt_waits_its_turn_is_not_unknown(agy, bridge_to):
    world = await bridge_to(agy, min_interval=2)
    agy.script_side(lines({"event": "init", "conversation_id": "c"}, exit=1))
    asking = asyncio.create_task(world.chat())
    await until(lambda: world.clock.waiting_for(2))
    await gone(agy.runs[0].pid)
    await asyncio.sleep(0.2)  # for the bridge to hear of it
    world.clock.advance(2)
    assert ((await asking).code, await world.states()) == ("provider_unreachable", ["refused"])


async def test_a_whole_reply_is_recovered_when_the_time_ran_out_before_the_exit(agy, bridge_to):
    world = await bridge_to(agy, timeout=20)
    agy.script(hold := held(lines(SAID, DONE), after=2))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    await asyncio.sleep(0.2)  # for the bridge to read it
    world.clock.advance(20)
    answer = await asking
    assert "cannot be looked up" in (await world.cli("recheck", answer.attempt, "--fetch")).err
    assert (await world.cli("recheck", answer.attempt)).code == 0
    await world.cli("resume", "gemini")
    assert ((await world.chat()).text, len(agy.runs)) == ("Good day", 1)


@pytest.mark.parametrize("content", [None, "not a program"])
async def test_a_program_that_cannot_run_is_a_stop_that_pauses_nothing(agy, bridge_to, content):
    working = agy.command.read_bytes()
    agy.command.write_text(content) if content else agy.command.rename(agy.folder / "away")
    world = await bridge_to(agy)
    answer = await world.chat()
    assert ("cannot be started" if content else "was not found") in answer.error["message"]
    assert await world.states() == ["dropped"]
    agy.command.write_bytes(working)
    agy.command.chmod(0o700)
    assert (await world.chat()).text == ANSWER
