"""The slash commands and the stops, in one run of the real Harness's web profile."""

import json
import re
from importlib import metadata

import pytest
import pytest_asyncio

from tests.clients.harness.stage import ACCOUNT, bash, in_the_web, last_result, tool_names
from tests.support import sites
from tests.support.markup import dsml
from tests.support.upstream import cut, say, status

pytestmark = pytest.mark.asyncio(loop_scope="module")

COMPLETED = {"kind": "completed"}
RELAYED = ("status", "budget", "budget-reset", "budget-reset CONFIRM", "resume", "continue")


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(tmp_path_factory):
    async with in_the_web(tmp_path_factory.mktemp("web")) as stage:
        yield stage


async def typed(stage, chat, line, kind="success"):
    """A command's text, which `pytest -s` shows as a user would read it. No command asks a model."""
    before = stage.generations
    said = await chat.command(line)
    await chat.events("turn/end")
    assert (said.kind, stage.generations) == (kind, before), said.text
    print(f"\n{line}\n{said.text}")
    return said.text


async def stopped(chat, prompt="Do the task."):
    error = (await chat.prompt(prompt))["error"]
    assert error["code"] not in ("AUTH", "QUOTA")  # the page would show a notice of its own instead
    message = error["message"]
    print(f"\n{message}")
    assert "{" not in message
    return message


async def test_a_task_is_finished_with_no_token_in_a_tool(stage):
    chat, before = await stage.harness.chat(), stage.api.generations
    stage.api.script(say(calls=[bash("env")]), say("Done."))
    assert await chat.prompt("Show the environment.") == COMPLETED
    first, second = stage.api.requests[before:]
    assert "request_goal_review" in tool_names(first)
    assert "DSH_SESSION_ID" in last_result(second)
    for name in ("api-token", "admin-token"):
        assert (stage.world.home / name).read_text().strip() not in json.dumps(second)
    version = metadata.version("onceway")
    text = await typed(stage, chat, "/bridge-status")
    assert f"onceway {version}, plugin {version}" in text
    assert "2 generations, 20 input and 10 output tokens" in text
    assert "nothing yet" in await typed(stage, await stage.harness.chat(), "/bridge-status")
    assert f"version {version}, web profile" in (await stage.world.cli("status")).out


async def test_each_model_is_one_item_in_our_group(stage):
    groups = (await stage.harness.rpc("session/modelCatalog"))["groups"]
    (ours,) = [group for group in groups if group["id"] == "onceway"]
    assert ours["name"] == "Local account bridge"
    assert [model["id"] for model in ours["models"]] == ["m1", "deepseek-chat", "deepseek-expert"]
    assert "other" in [group["id"] for group in groups]


async def test_a_busy_provider_is_asked_once(stage):
    chat, before = await stage.harness.chat("m1"), stage.api.generations
    stage.api.script(status(503))
    assert "is busy" in await stopped(chat)
    assert stage.api.generations == before + 1


async def test_continue_takes_a_task_past_an_unknown_outcome_on_an_api(stage):
    chat, bystander = await stage.harness.chat("m1"), await stage.harness.chat()
    stage.api.script(cut(), say(calls=[bash("touch api-done")]), say("Done."))
    assert "/bridge-continue" in await stopped(chat)
    assert "is unknown" in await typed(stage, chat, "/bridge-status")
    assert "no stop" in await typed(stage, bystander, "/bridge-continue")
    assert "onceway release" in await typed(stage, chat, "/bridge-continue")
    assert await chat.prompt("continue") == COMPLETED
    assert stage.file("api-done").exists()
    assert "has no stop" in await typed(stage, chat, "/bridge-status")


@pytest.mark.parametrize(
    "failure", [sites.cut(), sites.refuse("rate_limit"), sites.full(), "<｜DSML｜invoke"]
)
async def test_continue_takes_a_task_past_a_stop_on_an_account(stage, failure):
    chat, done = await stage.harness.chat(ACCOUNT), stage.file("account-done")
    done.unlink(missing_ok=True)
    stage.site.script(dsml(bash("echo one")), failure, dsml(bash("touch account-done")), "Done.")
    assert "/bridge-continue" in await stopped(chat)
    assert "has stopped" in await typed(stage, chat, "/bridge-status")
    await typed(stage, chat, "/bridge-continue")
    assert await chat.prompt("continue") == COMPLETED
    assert done.exists()


async def test_a_recovered_reply_runs_only_once_the_user_has_seen_its_calls(stage):
    chat = await stage.harness.chat(ACCOUNT)
    stage.site.script(sites.cut(dsml(bash("touch recovered"))), "Done.")
    attempt = re.search(r"attempt (\w+)", await stopped(chat))[1]
    assert (await stage.world.cli("recheck", attempt, "--fetch", "--json")).code == 0
    assert "touch recovered" in await typed(stage, chat, "/bridge-continue CONFIRM")
    assert (await stage.world.cli("status", "--json")).json["pauses"]
    assert "is recovered" in await typed(stage, chat, "/bridge-continue CONFIRM")
    before = stage.generations
    assert await chat.prompt("continue") == COMPLETED
    assert (stage.file("recovered").exists(), stage.generations) == (True, before + 1)


async def test_resume_lifts_a_pause(stage):
    chat = await stage.harness.chat(ACCOUNT)
    stage.site.script(sites.refuse("rate_limit"))
    await stopped(chat)
    assert "is paused, so nothing was sent" in await stopped(chat)
    assert "- deepseek (quota_exceeded)" in await typed(stage, chat, "/bridge-status")
    assert "named nobody" in await typed(stage, chat, "/bridge-resume nobody", "error")
    assert "Resumed deepseek" in await typed(stage, chat, "/bridge-resume")
    assert await chat.prompt("continue") == COMPLETED


async def test_continue_lifts_no_pause_that_the_session_was_not_told_of(stage):
    first, waiting, later = [await stage.harness.chat(ACCOUNT) for _ in range(3)]
    stage.site.script(sites.refuse("rate_limit"), sites.refuse("rate_limit"))
    await stopped(first)
    await stopped(waiting)
    assert "Nothing was done" in await typed(stage, waiting, "/bridge-continue --help", "error")
    assert "Done: `onceway resume" in await typed(stage, waiting, "/bridge-continue")
    assert "nothing holds it now" in await typed(stage, first, "/bridge-status")
    stage.world.clock.advance(1)
    await stopped(later)
    assert "Nothing is lifted yet" in await typed(stage, waiting, "/bridge-continue")
    assert (await stage.world.cli("status", "--json")).json["pauses"]
    assert "Done: `onceway resume" in await typed(stage, waiting, "/bridge-continue CONFIRM")


async def test_a_reset_needs_a_fresh_look_at_the_counters_in_the_same_session(stage):
    async def used():
        return int(
            re.search(r"Generations per hour: (\d+) of 500", await typed(stage, chat, "/bridge-budget"))[1]
        )

    chat, another = await stage.harness.chat(ACCOUNT), await stage.harness.chat()
    await chat.prompt("Hello.")
    budget = await typed(stage, chat, "/bridge-budget deepseek")
    assert (budget.count(" of 500"), "one conversation: 20" in budget) == (6, True)
    assert "Nothing is reset yet" in await typed(stage, chat, "/bridge-budget-reset")
    assert "Nothing is reset yet" in await typed(stage, another, "/bridge-budget-reset CONFIRM")
    stage.world.clock.advance(61)
    assert "Type /bridge-budget-reset again" in await typed(
        stage, chat, "/bridge-budget-reset CONFIRM", "error"
    )
    await typed(stage, chat, "/bridge-budget-reset")
    await chat.prompt("More.")
    assert "changed after" in await typed(stage, chat, "/bridge-budget-reset CONFIRM", "error")
    assert await used() > 0
    await typed(stage, chat, "/bridge-budget-reset")
    assert "at zero" in await typed(stage, chat, "/bridge-budget-reset  CONFIRM ")
    assert await used() == 0


async def test_without_stop_on_error_a_failing_test_is_fixed_in_the_same_turn(stage):
    chat, test = await stage.harness.chat("m1"), say(calls=[bash("test -e fixed")])
    stage.api.script(test, say(calls=[bash("touch fixed")]), test, say("Fixed."))
    assert await chat.prompt("Fix the test.") == COMPLETED
    assert ["exit code: 1" in result for result in await chat.results()] == [True, False, False]
    assert "Stop on error: off" in await typed(stage, chat, "/bridge-shell-status")


async def test_every_command_says_so_when_the_bridge_is_down(stage):
    chat, port = await stage.harness.chat("m1"), int(stage.world.origin.rpartition(":")[2])
    await stage.world.stop()
    try:
        for command in RELAYED:
            assert "`onceway serve`" in await typed(stage, chat, f"/bridge-{command}", "error")
        assert "`onceway serve`" in await stopped(chat)
        assert "Goal review: on" in await typed(stage, chat, "/bridge-shell-status")
        for command in ("goal-review", "goal-complete abc"):
            assert "no open goal" in await typed(stage, chat, f"/bridge-{command}", "error")
    finally:
        await stage.world.start(port)
    assert await chat.prompt("Hello.") == COMPLETED


async def test_undo_after_harness_has_rewritten_the_file_keeps_its_choice(stage):
    late = {"api": "openai-completions", "baseURL": stage.other.base_url, "models": [{"id": "added-late"}]}
    await stage.harness.rpc("settings/update", ns="llm-pi-ai", patch={"providers": {"late": late}})
    await stage.harness.chat("theirs", "other")
    while not re.search(r"provider: other", stage.patch.read_text()):
        await stage.harness.rpc("session/modelCatalog")
    await stage.setup("--undo")
    text = stage.patch.read_text()
    assert "added-late" in text
    assert ("onceway" in text, "provider: other" in text, stage.other.base_url in text) == (False, True, True)
