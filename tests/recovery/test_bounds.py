"""A provider that fails every time gets three generations for a step, whatever the client's own retries."""

import asyncio

import pytest

from tests.support.clock import FakeClock
from tests.support.connected import AGENTS, direct, is_step, through
from tests.support.failing import Failing
from tests.support.sdks import SDKS
from tests.support.upstream import Upstream, cut, say, status
from tests.support.world import RECOVERING, TOOLS, World, openai


def bridge_to(upstream, tmp_path):
    return World(tmp_path / "home", {"work": openai(upstream, **RECOVERING)}, clock=FakeClock(hurry=True))


def says_so(message):
    return (
        all(words in message for words in ("`max_attempts`", "`onceway continue"))
        and "three" in message.lower()
    )


@pytest.mark.parametrize("name", AGENTS)
async def test_an_agents_requests_share_three_generations_across_a_busy_spell(tmp_path, name, asked):
    """The spell outlasts `max_wait`, in a stream that has begun. The stop comes after text."""
    faults = [status(502), status(502), cut("Let me look.", reasoning="Hm.")]

    def requests():
        return sum(map(is_step, asked))

    def behaviour(body):
        if not is_step(body):
            return say("A title")
        return status(503) if requests() == 1 and len(faults) < 3 else faults.pop(0)

    async with Upstream() as upstream, bridge_to(upstream, tmp_path) as world:
        upstream.default = behaviour
        run = await (await through(world, name, tmp_path)).run("Go.")
        assert (run.code, says_so(run.error)) == (1, True), run
        assert (requests(), (await world.states()).count("unknown")) == (2, 3)


@pytest.mark.soak
@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize(("how", "requests"), [("502", 1), ("cut", 3)])
async def test_an_agent_gets_three_generations_and_one_stop(tmp_path, name, how, requests, asked):
    async with Failing(how) as upstream, bridge_to(upstream, tmp_path) as world:
        run = await (await through(world, name, tmp_path)).run("Go.")
    assert (run.code, says_so(run.error)) == (1, True), run
    assert (upstream.steps, sum(map(is_step, asked))) == (3, requests)


@pytest.mark.parametrize("kind", SDKS)
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("how", ["502", "cut"])
async def test_so_does_a_program_however_often_it_asks(tmp_path, kind, stream, how):
    async with (
        Failing(how) as upstream,
        bridge_to(upstream, tmp_path) as world,
        kind(world, stream=stream) as sdk,
    ):
        turns = [await sdk.ask(tools=TOOLS) for _ in range(4)]
    asked_again = 2 if stream and how == "cut" else 0
    assert [says_so(turn.message) for turn in turns] == [False] * asked_again + [True] * (4 - asked_again)
    assert [turn.retryable for turn in turns] == [True] * asked_again + [False] * (4 - asked_again)
    assert (upstream.steps, sdk.sends) == (3, 4)


@pytest.mark.soak
@pytest.mark.parametrize("name", AGENTS)
async def test_a_reply_cut_by_length_ends_as_it_does_direct(tmp_path, name):
    async with Failing("length") as behind, Failing("length") as alone, bridge_to(behind, tmp_path) as world:
        agents = [await through(world, name, tmp_path / "bridged"), direct(alone, name, tmp_path / "direct")]
        ours, theirs = await asyncio.gather(*(agent.run("Go.") for agent in agents))
    assert (ours.code, ours.answer, behind.steps) == (theirs.code, theirs.answer, alone.steps), (ours, theirs)
    assert "onceway" not in ours.error
