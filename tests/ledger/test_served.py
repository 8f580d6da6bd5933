"""The books behind a running bridge, with sends counted at the simulator."""

import asyncio

import pytest

from onceway._core import wording
from onceway._core.clock import DAY
from tests.support.deepseek_api import KEY, error, usage
from tests.support.upstream import say
from tests.support.world import HOLDING, World, commands_in

ONE_WORST_CASE = {"cost_per_day": "0.10"}  # 20,000 output tokens are CNY 0.08


@pytest.fixture
async def world(api, tmp_path):
    official = {"kind": "deepseek-api", "base_url": api.origin, **HOLDING, "budget": ONE_WORST_CASE}
    env = {"DEEPSEEK_API_KEY": KEY}
    async with World(tmp_path, {"official": official}, env=env, model="deepseek-flash") as world:
        yield world


async def test_of_fifty_requests_one_is_sent_and_the_refusals_command_makes_room(api, world):
    api.script(say("yes", usage=usage(0, 100_000, 20_000)))
    answers = await asyncio.gather(*(world.chat(f"question {n}", max_tokens=20_000) for n in range(50)))
    refusals = [answer for answer in answers if answer.error]
    assert (len(api.requests), len(refusals)) == (1, 49)
    for refusal in refusals:
        assert (refusal.status, refusal.code) == (400, "local_budget_exceeded")
        assert refusal.headers["x-should-retry"] == "false"
        assert wording.is_neutral(refusal.error["message"])
    (accepted,) = (attempt for attempt in await world.attempts() if attempt["state"] == "accepted")
    assert accepted["cost"] == {
        "amount": "0.18",
        "currency": "CNY",
        "tariff": "off-peak",
        "basis": "reported",
    }
    (command,) = commands_in((await world.chat(max_tokens=20_000)).error["message"])
    assert (await world.cli(*command)).code == 0
    assert (await world.chat(max_tokens=20_000)).status == 200
    assert (await world.admin("GET", "/budget")).json == (await world.cli("budget", "--json")).json


async def test_an_unknown_cost_holds_its_room_through_release_and_restart(api, world):
    api.script(error(429, "Busy"), error(500, "Fault"))
    assert (await world.chat("first", max_tokens=20_000)).status == 429
    lost = await world.chat("second", max_tokens=20_000)
    assert (await world.cli("release", lost.attempt, "--yes")).code == 0
    await world.restart()
    assert (await world.chat("third", max_tokens=20_000)).code == "local_budget_exceeded"
    (total,) = (await world.cli("usage", "--json")).json["totals"]
    assert (total["cost"], total["cost_unknown"], total["refused"], len(api.requests)) == (None, 1, 1, 2)
    world.clock.advance(DAY)
    assert (await world.chat("third", max_tokens=20_000)).status == 200
