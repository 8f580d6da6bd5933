"""The real Harness, headless, connected by `setup harness` alone."""

import asyncio
import json
import stat
from importlib import metadata

import pytest

from onceway._system.clock import SystemClock
from tests.clients.harness.stage import ACCOUNT, bash, last_result, staged, tool_names
from tests.support.markup import dsml
from tests.support.upstream import cut, say, status
from tests.support.world import user

READ = ("read", {"file_path": "a.txt"})
EDIT = ("edit", {"file_path": "a.txt", "old_string": "old", "new_string": "new"})


@pytest.fixture
async def stage(tmp_path):
    async with staged(tmp_path) as stage:
        yield stage


def notices(request):
    return [each["content"] for each in request["messages"] if "Harness run " in (each["content"] or "")]


async def test_a_task_is_finished_with_no_token_in_reach(stage, tmp_path):
    assert "has not reported in" in (await stage.world.cli("status")).out
    await stage.setup()
    stage.api.script(say(calls=[bash("env > env.txt")]), say("Done."))
    run = await stage.run("Save the environment.")
    assert run.code == 0, run.err
    assert [len(tool_names(request)) > 20 for request in stage.api.requests] == [True, True]
    journal = (await stage.world.cli("attempts", "--json")).json
    assert {attempt["session"] for attempt in journal} == {stage.harness.session}

    assert "DSH_SESSION_ID" in stage.file("env.txt").read_text()
    for name in ("api-token", "admin-token"):
        own = stage.world.home / name
        token = own.read_bytes().strip()
        small = (path for path in tmp_path.rglob("*") if path.is_file() and path.stat().st_size < 2**20)
        assert [path for path in small if token in path.read_bytes()] == [own]
        assert stat.S_IMODE(own.stat().st_mode) == 0o600

    version = metadata.version("onceway")
    assert f"Harness plugin: version {version}, headless profile" in (await stage.world.cli("status")).out
    assert [each["version"] for each in (await stage.world.cli("status", "--json")).json["plugins"]] == [
        version
    ]


async def test_on_an_api_it_asks_again_and_its_title_comes_from_the_small_model(tmp_path):
    async with staged(tmp_path, models=["m1", "m2"]) as stage:
        config = stage.world.home / "config.toml"
        config.write_text(f'small_model = "m2"\n{config.read_text()}')
        await stage.setup()
        stage.api.script(status(503), status(503))
        assert (await stage.run("Hello.", titles=True)).code == 0
        assert {(each["model"], "tools" in each) for each in stage.api.requests} == {
            ("m1", True),
            ("m2", False),
        }
        last = stage.api.requests[-1]
        assert (last["messages"][0]["role"], last.get("reasoning_effort")) == ("system", None)


@pytest.mark.soak
async def test_a_plugin_that_fails_to_load_has_not_reported_in(stage):
    await stage.setup()
    (stage.patch.parent / "onceway" / "guards.mjs").write_text("throw new Error('damaged');")
    stage.api.script(cut())
    await stage.run("Hello.")
    assert stage.api.generations == 1
    assert "has not reported in" in (await stage.world.cli("status")).out


@pytest.mark.soak
async def test_after_a_restart_the_notice_comes_once_and_an_unread_edit_is_refused(stage):
    await stage.setup("--stop-on-error")
    stage.file("a.txt").write_text("old\n")
    stage.api.script(say(calls=[READ]), say("Read."))
    await stage.run("Read a.txt.")
    assert [len(notices(request)) for request in stage.api.requests] == [1, 1]

    stage.api.script(say(calls=[EDIT]), say(calls=[READ]), say(calls=[EDIT]), say("Edited."))
    assert (await stage.run("Edit it.")).code == 0
    later = stage.api.requests[2:]
    assert [len(set(notices(request))) for request in later] == [len(notices(later[-1]))] * 4 == [2] * 4
    assert "has not been read" in last_result(later[1])
    assert stage.file("a.txt").read_text() == "new\n"


@pytest.mark.soak
async def test_stop_on_read_error_ends_the_turn_at_an_unread_edit_and_at_nothing_else(stage):
    await stage.setup("--stop-on-read-error")
    stage.file("a.txt").write_text("old\n")
    stage.api.script(say(calls=[bash("false")]), say(calls=[EDIT, bash("touch after")]))
    run = await stage.run("Edit a.txt.")
    assert (run.code, stage.api.generations) == (1, 2)
    assert "the tool edit failed" in run.err
    assert stage.file("a.txt").read_text() == "old\n"
    assert not stage.file("after").exists()


async def test_without_goal_review_the_model_completes_its_goal(stage):
    def complete(request):
        goal = json.loads(last_result(request))["goal"]
        return say(calls=[("update_goal", {"goal_id": goal["id"], "revision": 1, "action": "complete"})])

    await stage.setup("--no-goal-review")
    stage.api.script(say(calls=[("create_goal", {"objective": "Say hello."})]), complete, say("Done."))
    assert (await stage.run("Set a goal.")).code == 0
    assert json.loads(last_result(stage.api.requests[-1]))["goal"]["phase"] == "complete"
    assert "request_goal_review" not in tool_names(stage.api.requests[0])


@pytest.mark.soak
async def test_lean_shrinks_the_first_request_and_an_export_works_as_a_patch(stage, tmp_path):
    export = tmp_path / "exported.yml"
    await stage.setup("--output", export)
    assert not stage.harness.home.exists()
    assert await _run_with(stage, "--patch", export) == 0
    await stage.setup("--lean")
    assert (await stage.run("Hello.")).code == 0
    full, lean = filter(tool_names, stage.api.requests)
    assert "request_goal_review" in tool_names(full)
    assert len(json.dumps(lean)) < 0.6 * len(json.dumps(full))
    assert {"bash", "read", "edit", "write", "grep", "get_goal"} <= set(tool_names(lean))
    assert not [name for name in tool_names(lean) if "agent" in name or name == "workflow"]


async def _run_with(stage, *options):
    """With no patch of the test's own, and no limit on its time."""
    harness = stage.harness
    process = await asyncio.create_subprocess_exec(
        *(harness.dsh, "--profile", "headless", *options, "Hello."),
        cwd=harness.workspace,
        env=harness.env,
        stdin=asyncio.subprocess.DEVNULL,
        stdout=asyncio.subprocess.DEVNULL,
    )
    return await process.wait()


@pytest.mark.soak
async def test_a_long_task_on_an_account_compacts_before_the_limit_of_a_prompt(stage):
    steps = iter(range(48))

    def model(generation):
        if "compaction engine" in generation.prompt[-6000:]:
            return "So far: numbers were printed."
        step = next(steps, None)
        return "Done." if step is None else dsml(bash(f"seq {step}0000 {step}1100"))

    stage.site.default = model
    await stage.world.cli("budget", "set", "deepseek", "--replies", "200")
    await stage.setup("--default-model", ACCOUNT)
    run = await stage.run("Print many numbers.")
    assert run.code == 0, run.err
    assert sum("compaction engine" in each.prompt for each in stage.site.generations) == 1
    assert {attempt["state"] for attempt in (await stage.world.cli("attempts", "--json")).json} == {
        "accepted"
    }


@pytest.mark.soak
@pytest.mark.timeout(900)
async def test_a_wait_of_six_minutes_in_the_queue_does_not_time_out(tmp_path):
    async with staged(tmp_path, clock=SystemClock(), account={"min_interval": 360}) as stage:
        await stage.setup("--default-model", ACCOUNT)
        body, token = {"model": ACCOUNT, "messages": [user("First.")]}, stage.world.bridge.token
        assert (await stage.world.call("POST", "/v1/chat/completions", body, token=token)).status == 200
        assert await _run_with(stage) == 0
        first, second = stage.site.generations
        assert second.at - first.at > 350
