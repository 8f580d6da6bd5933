"""Claude Code, Codex and Gemini CLI finish a task on their own makers' APIs and on each other's."""

import asyncio
import json
from contextlib import AsyncExitStack, asynccontextmanager
from itertools import pairwise

import pytest

from tests.support.apis import APIS, KEY, KEY_VARIABLE, GeminiApi, MessagesApi, ResponsesApi
from tests.support.clock import FakeClock
from tests.support.connected import ClaudeCode, Codex, GeminiCli
from tests.support.upstream import cut, say, status
from tests.support.world import API_TOKEN, RECOVERING, World

OWN = {ClaudeCode: MessagesApi, Codex: ResponsesApi, GeminiCli: GeminiApi}
MODELS = {MessagesApi: "claude-sonnet-4-6", ResponsesApi: "gpt-5.5", GeminiApi: "gemini-3.7-flash"}
STEPS, DONE = 4, "All done."
WAIT = "touch waiting; until [ -e go ]; do sleep 0.05; done; "


def soak(*given):
    return pytest.param(*given, marks=pytest.mark.soak)


def step(agent, number, before=""):
    call = agent.shell(f"{before}echo {number} >> ran")
    return say(f"Step {number}.", [call], f"Think of step {number}.")


def task(agent):
    return [*(step(agent, number) for number in range(STEPS)), say(DONE, reasoning="That was all.")]


def check(agent, run):
    assert (run.code, run.answer) == (0, DONE), run
    assert (agent.workspace / "ran").read_text().split() == [str(number) for number in range(STEPS)]


@asynccontextmanager
async def connected(root, client, kind):
    async with kind([model := MODELS.get(kind, "m1")]) as api:
        providers, clock = {"work": api.table(**RECOVERING)}, FakeClock(hurry=True)
        async with World(root / "home", providers, env={KEY_VARIABLE: KEY}, clock=clock) as world:
            yield client(root).by_hand(world.base_url, API_TOKEN, model), world, api
    assert api.refused == []


def cached(body):
    """What a provider's cache is keyed by, in its order. Cache marks move on, and do not count."""

    def unmarked(pairs):
        return {key: value for key, value in pairs if key != "cache_control"}

    body = json.loads(json.dumps(body), object_pairs_hook=unmarked)
    opening = [body.get(name) for name in ("tools", "system", "instructions", "systemInstruction")]
    return list(map(json.dumps, [*opening, *(body.get("messages") or body.get("input") or body["contents"])]))


@pytest.mark.parametrize("client", [ClaudeCode, soak(Codex), soak(GeminiCli)])
async def test_its_own_makers_api_gets_what_it_sent(tmp_path, asked, client):
    async with connected(tmp_path, client, OWN[client]) as (agent, world, api):
        api.script(*task(agent))
        check(agent, await agent.run("Take the steps."))
        receipts = [
            (await world.admin("GET", f"/attempts/{each['id']}")).json for each in await world.attempts()
        ]
    assert api.requests == asked
    assert [each["receipt"]["notes"] for each in receipts] == [[]] * (STEPS + 1)
    assert api.gist(api.requests[-1]).signatures == api.issued[:STEPS]


@pytest.mark.parametrize(
    ("client", "kind"), [soak(each, kind) for each in OWN for kind in APIS if kind is not OWN[each]]
)
async def test_another_wire_keeps_its_signatures_and_its_cache_across_a_restart(tmp_path, client, kind):
    async with connected(tmp_path, client, kind) as (agent, world, api):
        steps = task(agent)
        api.script(*steps[:2], step(agent, 2, WAIT), *steps[3:])
        running = asyncio.create_task(agent.run("Take the steps."))
        while not (running.done() or (agent.workspace / "waiting").exists()):
            await asyncio.sleep(0.05)
        await world.restart()
        (agent.workspace / "go").touch()
        check(agent, await running)
    assert api.gist(api.requests[-1]).signatures == api.issued[:STEPS]
    for earlier, later in pairwise(map(cached, api.requests)):
        assert later[: len(earlier)] == earlier


@pytest.mark.parametrize("kind", [soak(GeminiApi), soak(MessagesApi)])
async def test_gemini_cli_drops_a_reply_that_was_cut_and_asks_again(tmp_path, kind):
    async with connected(tmp_path, GeminiCli, kind) as (agent, _, api):
        steps = task(agent)
        api.script(steps[0], cut("Half of this arrives, and is dropped.", calls=[]), *steps[1:])
        check(agent, await agent.run("Take the steps."))
    assert api.requests[1] == api.requests[2]


FAILURES = {
    "down": ("refused", "provider_busy", [status(503)]),
    "out of quota": ("refused", "upstream_failure", [status(402)]),
    "over its cap": ("dropped", "local_budget_exceeded", []),
}


@pytest.mark.soak
@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize(
    ("client", "second"), [(ClaudeCode, GeminiApi), (Codex, MessagesApi), (GeminiCli, ResponsesApi)]
)
async def test_it_finishes_on_the_second_target_and_stays_there(tmp_path, client, second, failure):
    """Each generation has 5 output tokens, and may have 1,000. The first target would answer again."""
    state, code, faults = FAILURES[failure]
    budget = {} if faults else {"budget": {"cost_per_day": "1.0075"}}
    async with AsyncExitStack() as stack:
        first, second = [await stack.enter_async_context(kind(["m1"])) for kind in (OWN[client], second)]
        providers = {
            "first": first.table(
                **RECOVERING,
                **budget,
                prices=[{"model": "*", "input": 0, "output": 1000, "max_output": 1000, "search": 0}],
            ),
            "second": second.table(**RECOVERING, prices=[{"model": "*", "input": 0, "output": 200}]),
        }
        models = {"smart": {"targets": ["first/m1", "second/m1"]}}
        world = World(tmp_path / "home", providers, env={KEY_VARIABLE: KEY}, models=models)
        await stack.enter_async_context(world)
        agent = client(tmp_path).by_hand(world.base_url, API_TOKEN, "smart")
        agent.env["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] = "1000"
        steps = task(agent)
        first.script(*steps[:2], *faults)
        second.script(*steps[2:])
        check(agent, await agent.run("Take the steps."))
        journal = await world.attempts()
    assert [(each["provider"], each["purpose"], each["state"], each["code"]) for each in journal] == [
        *[("first", "answer", "accepted", None)] * 2,
        ("first", "answer", state, code),
        ("second", "fallback", "accepted", None),
        *[("second", "answer", "accepted", None)] * 2,
    ]
    assert [each["cost"] and each["cost"]["amount"] for each in journal] == ["0.005"] * 2 + [None] + [
        "0.001"
    ] * 3
    assert (first.generations, second.generations, first.refused + second.refused) == (2 + len(faults), 3, [])
