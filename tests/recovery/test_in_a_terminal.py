"""In a terminal, Claude Code stops for good at a failure after any closed block. Headless, it goes on."""

import json
from dataclasses import replace

import pytest

from tests.recovery.long_task import DONE, FAULTS, LongTask
from tests.support.apis import KEY, KEY_VARIABLE, MessagesApi, ResponsesApi, fails
from tests.support.clock import FakeClock
from tests.support.connected import is_step, through
from tests.support.terminal import Terminal
from tests.support.upstream import cut, say
from tests.support.world import RECOVERING, World, openai

AFTER_TEXT = {name: FAULTS[name] for name in ("a drop in text", "a drop in a call", "an error event")}


def claude_code(agent):
    """As for a user who has started it in this folder before."""
    state = {
        "hasCompletedOnboarding": True,
        "projects": {str(agent.workspace): {"hasTrustDialogAccepted": True}},
    }
    (agent.home / ".claude.json").write_text(json.dumps(state))
    return ["--allowedTools", "Bash"]


def codex(agent):
    with (agent.config_home / "config.toml").open("a") as config:
        config.write(f'\n[projects.{json.dumps(str(agent.workspace))}]\ntrust_level = "trusted"\n')
    return [part for each in (*agent.OFF, 'approval_policy="never"') for part in ("-c", each)]


ARGUMENTS = {"claude-code": claude_code, "codex": codex}


async def screen_at_the_end(name, agent):
    command = [agent.executable, *ARGUMENTS[name](agent), "--", "Do every step."]
    async with Terminal(command, agent.workspace, agent.env) as terminal:
        return await terminal.shows(DONE)


@pytest.mark.parametrize("name", ["claude-code", pytest.param("codex", marks=pytest.mark.soak)])
async def test_it_goes_on_after_faults_in_its_text(tmp_path, upstream, name):
    providers = {"work": openai(upstream, **RECOVERING)}
    async with World(tmp_path / "home", providers, clock=FakeClock(hurry=True)) as world:
        agent = await through(world, name, tmp_path)
        task = LongTask(world, upstream, agent, steps=3, every=1, faults=AFTER_TEXT)
        screen = await screen_at_the_end(name, agent)
    steps = [task.step(number) for number in (1, 2, 3)]
    assert max(screen.count(text) for text in (DONE, *(step.text[:6] for step in steps))) == 1, screen
    assert task.said == [(step.reasoning, step.text) for step in steps]
    assert (task.ran, task.sends) == ([1, 2, 3], {1: 2, 2: 2, 3: 2, 4: 1})


@pytest.mark.parametrize(
    ("name", "server"),
    [pytest.param("claude-code", MessagesApi, marks=pytest.mark.soak), ("codex", ResponsesApi)],
)
async def test_the_same_when_its_makers_own_events_are_passed_on(tmp_path, name, server):
    async with server() as api:
        providers, clock = {"work": api.table(**RECOVERING)}, FakeClock(hurry=True)
        async with World(tmp_path / "home", providers, env={KEY_VARIABLE: KEY}, clock=clock) as world:
            agent = await through(world, name, tmp_path)
            call = agent.shell("echo 1 >> ran.txt")
            replies = [cut("Lost.", [call], "In vain."), replace(fails("Lost."), reasoning="In vain.")]
            replies += [say("Kept.", [call], "To some end."), say(DONE)]
            api.default = lambda body: (
                replace(api.plan(replies.pop(0), body), pause=0.02) if is_step(body) else say("A title")
            )
            await screen_at_the_end(name, agent)
    last = json.dumps(list(filter(is_step, api.requests))[-1])
    assert [last.count(text) for text in ("Lost.", "In vain.", "Kept.", "To some end.")] == [0, 0, 1, 1]
    assert ((agent.workspace / "ran.txt").read_text(), api.refused) == ("1\n", [])
