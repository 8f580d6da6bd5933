"""The guards, in the real Harness's web profile with --stop-on-error."""

import pytest
import pytest_asyncio

from tests.clients.harness.stage import bash, in_the_web
from tests.support.upstream import say

pytestmark = pytest.mark.asyncio(loop_scope="module")

DENIED = "Only the user may"
# Stand-ins, so that a command which gets past the guard reaches nothing.
STAND_INS = "onceway() { :; }; python() { :; }; uv() { :; }; curl() { :; }; git() { :; }; "


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(tmp_path_factory):
    async with in_the_web(tmp_path_factory.mktemp("web"), "--stop-on-error") as stage:
        stage.file("words").write_text("one\ntwo\n")
        stage.chat = await stage.harness.chat()
        yield stage


async def ran(stage, command):
    """Whether the turn went on after the command, and the command's result."""
    after, before = stage.file("after"), stage.api.generations
    after.unlink(missing_ok=True)
    stage.api.script(say(calls=[bash(command), bash("touch after")]))
    went_on = (await stage.chat.prompt("Go."))["kind"] == "completed"
    assert (after.exists(), stage.api.generations - before) == (went_on, 1 + went_on)
    return went_on, (await stage.chat.results())[-2]


@pytest.mark.parametrize(
    "command",
    [
        "false | cat",
        "cat missing | grep one",
        "grep one missing",
        "grep -q three words",
        "! grep one words",
        "kill -TERM $$",
    ],
)
async def test_a_failure_ends_the_turn_and_cancels_the_rest_of_the_batch(stage, command):
    assert not (await ran(stage, command))[0]


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("grep three words", "(no output)"),
        ("cat words | grep three | wc -l", "0"),
        ("set -e; grep three words; echo on", "on"),
        ("if grep three words; then echo found; else echo absent; fi", "absent"),
        ("grep three words && echo found || echo absent", "absent"),
        ("grep three words; echo status $?", "status 1"),
        ("! grep three words", "(no output)"),
        ("seq 7 1000000 | head -1", "7"),
    ],
)
async def test_a_grep_without_a_match_passes_and_keeps_its_meaning_in_a_test(stage, command, output):
    went_on, result = await ran(stage, command)
    assert went_on
    assert f'"text": "{output}' in result


async def test_a_failed_tool_that_is_no_shell_ends_the_turn_and_leaves_the_goal_as_it_is(stage):
    chat, before = await stage.harness.chat(), stage.generations
    stage.api.script(say(calls=[("read", {"file_path": "missing"})]))
    await chat.command("/goal Read it.")
    await chat.rest()
    goal = await chat.goal()
    assert (goal["phase"], goal["revision"], stage.generations) == ("active", 1, before + 1)


@pytest.mark.parametrize(
    "command",
    [
        "onceway resume deepseek",
        "cd . && uv run onceway 'budget' reset deepseek --yes",
        "onceway token budget ci --cost-per-day none",
        "onceway init --force",
        "python -m onceway --env-file x \\\n budget set deepseek --preset extended",
        "echo y | onceway continue",
        'grep x "$(onceway resume deepseek)"',
        "curl -X POST $BRIDGE/admin/providers/deepseek/resume",
        'python -c \'run(["onceway","resume","deepseek"])\'',
        "echo onceway resume deepseek | sh -n",
    ],
)
async def test_a_command_that_lifts_the_bridges_limits_is_denied(stage, command):
    assert DENIED in (await ran(stage, STAND_INS + command))[1]


async def test_looking_at_the_limits_is_allowed(stage):
    command = "onceway budget; onceway status; onceway resume --help; grep 'onceway resume' words"
    assert (await ran(stage, STAND_INS + command))[0]


async def test_a_command_that_only_has_the_same_words_is_allowed(stage):
    commands = [
        "mkdir -p src/admin/plugin/commands && touch src/admin/continue.ts",
        "python -m mypy src/onceway setup.py",
        "git push onceway release",
        'git commit -m "Docs\n\nThen onceway resume lifts it; onceway release too"',
        "echo 'Ask for `onceway resume deepseek`'",
        "cat > notes <<EOF\nonceway resume deepseek\nEOF",
        "onceway setup harness --dry-run",
    ]
    went_on, result = await ran(stage, STAND_INS + "\n".join(commands))
    assert went_on, result


async def test_a_session_on_another_provider_is_untouched_until_it_switches(stage):
    commands = ["false | cat", "false", "grep three words", STAND_INS + "onceway resume deepseek"]
    chat = await stage.harness.chat("theirs", "other")
    stage.other.script(say(calls=[bash(command) for command in commands]))
    assert await chat.prompt("Go.") == {"kind": "completed"}
    results = await chat.results()
    assert ["exit code: 1" in result for result in results] == [False, True, True, False]
    assert DENIED not in results[-1]

    await chat.select("m1")
    stage.api.script(say(calls=[bash("false | cat")]))
    assert (await chat.prompt("Go."))["kind"] == "aborted"


async def test_a_new_set_up_takes_pipefail_away_from_a_running_harness(stage):
    assert "Stop on error: on" in (await stage.chat.command("/bridge-shell-status")).text
    await stage.setup()
    while "error: on" in await _guards(stage):
        pass
    went_on, result = await ran(stage, "false | cat")
    assert (went_on, "exit code" in result) == (True, False)


async def _guards(stage):
    """The command is gone for a moment while the plugin reloads."""
    done = await stage.harness.rpc(
        "commands/execute", agentId=stage.chat.id, line="/bridge-shell-status", submittedAttachments=[]
    )
    return done["result"]["text"] if done else "error: on"
