"""A cap refuses only what does not fit, and never lets more through."""

import asyncio
import json
from decimal import Decimal

import pytest

from onceway._core import wording
from tests.support.clock import until
from tests.support.upstream import Upstream, held, say, status
from tests.support.world import World, openai, user

# With `max_tokens=1000`, a request reserves 0.10. A reply costs 0.0005.
OUTPUT_ONLY = {"prices": [{"model": "m1", "input": 0, "output": 100}], "max_wait": 60}
TWO_AT_ONCE = {**OUTPUT_ONLY, "budget": {"cost_per_day": "0.25"}}


def ask(world, text, **fields):
    return asyncio.create_task(world.chat(text, max_tokens=1000, **fields))


async def crowd(world, upstream, **fields):
    """Two requests that are running, and one that waits for them."""
    upstream.script(*[hold := held(say("Done."))] * 2)
    running = [ask(world, text, **fields) for text in "ab"]
    await until(lambda: upstream.generations == 2)
    waiting = ask(world, "c", **fields)
    await until(lambda: world.clock.waiting_for(1))
    return hold, running, waiting


async def gauge(world):
    found = (await world.admin("GET", "/budget")).json["providers"]["work"]["caps"][0]
    return Decimal(found["spent"]), Decimal(found["reserved"])


@pytest.mark.both_stores
async def test_parallel_requests_wait_their_turn(new_world, upstream):
    world = await new_world(**TWO_AT_ONCE)
    hold, running, waiting = await crowd(world, upstream)
    more = [ask(world, text) for text in "def"]
    await until(lambda: world.subscribers() == 6)
    assert upstream.generations == 2
    hold.release()
    assert [each.status for each in await asyncio.gather(*running, waiting, *more)] == [200] * 6
    assert [(each["state"], each["purpose"]) for each in await world.attempts()] == [
        ("accepted", "answer")
    ] * 6


@pytest.mark.parametrize("cap", ["session", "token"])
async def test_they_wait_under_any_cap(new_world, upstream, cap):
    if cap == "session":
        world = await new_world(**OUTPUT_ONLY, budget={"cost_per_session": "0.25"})
        fields = {"headers": {"x-session-id": "s"}}
    else:
        world = await new_world(**OUTPUT_ONLY)
        fields = {"token": await world.add_token("ada", "--cost-per-day", "0.25")}
    hold, running, waiting = await crowd(world, upstream, **fields)
    hold.release()
    assert [each.status for each in await asyncio.gather(*running, waiting)] == [200] * 3


async def test_the_wait_ends_at_max_wait_and_only_then_is_another_target_tried(tmp_path, upstream):
    async with Upstream() as spare:
        providers = {"work": openai(upstream, **TWO_AT_ONCE), "spare": openai(spare)}
        models = {"either": {"targets": ["work/m1", "spare/m1"]}}
        async with World(tmp_path, providers, model="either", models=models) as world:
            hold, running, waiting = await crowd(world, upstream)
            alone = ask(world, "d", model="work/m1")
            await until(lambda: sum(timer.due == world.clock.now() + 1 for timer in world.clock.timers) == 2)
            assert spare.generations == 0
            world.clock.advance(60)
            assert (await waiting).headers["x-onceway-target"] == "spare/m1"
            assert (await alone).code == "local_budget_exceeded"
            hold.release()
            await asyncio.gather(*running)


async def test_a_client_that_leaves_while_it_waits_costs_nothing(new_world, upstream):
    world = await new_world(**TWO_AT_ONCE)
    hold, running, waiting = await crowd(world, upstream)
    waiting.cancel()
    await until(lambda: len(list(world.bridge.engine.running)) == 2)
    hold.release()
    await asyncio.gather(*running)
    assert (await world.states(), upstream.generations) == (["accepted", "accepted", "dropped"], 2)


async def test_nothing_waits_for_what_will_not_settle_or_if_it_asks_for_one_attempt(new_world, upstream):
    world = await new_world(**TWO_AT_ONCE)
    upstream.script(status(500), hold := held(status(500)))
    await ask(world, "lost")
    running = ask(world, "running")
    await hold.reached.wait()
    assert (await ask(world, "a", headers={"x-onceway-recover": "off"})).code == "local_budget_exceeded"
    assert (await world.chat("b", max_tokens=2000)).code == "local_budget_exceeded"
    hold.release()
    await running
    assert (await ask(world, "c")).code == "local_budget_exceeded"


def counted(body):
    return say("Next.", usage={"prompt_tokens": len(json.dumps(body)) // 4, "completion_tokens": 2})


@pytest.mark.both_stores
async def test_a_long_history_is_bounded_by_the_count_of_the_request_that_it_extends(new_world, upstream):
    prices = [{"model": "m1", "input": 10, "output": 10}]
    world = await new_world(prices=prices, budget={"cost_per_day": "1.00"})
    upstream.default, history = counted, [user("word " * 7000)]
    while not (answer := await world.chat(history, max_tokens=10)).error:
        history += [answer.message, user("more " * 40)]
        if len(history) == 17:
            await world.restart()
    assert (answer.code, wording.is_neutral(answer.error["message"])) == ("local_budget_exceeded", True)
    assert Decimal("0.90") < sum(await gauge(world)) <= 1


async def test_a_history_that_was_edited_is_bounded_by_its_bytes(new_world, upstream):
    world = await new_world(
        prices=[{"model": "m1", "input": 10, "output": 0}], budget={"cost_per_day": "0.45"}
    )
    upstream.default = counted
    first = await world.chat([user("word " * 8000)])
    edited = await world.chat([user("WORD " * 8000), first.message, user("more")])
    assert edited.code == "local_budget_exceeded"
    assert (await world.chat([user("word " * 8000), first.message, user("more")])).status == 200


@pytest.mark.both_stores
@pytest.mark.parametrize("cap", ["cost_per_day", "cost_per_session"])
async def test_what_was_spent_in_another_currency_still_counts(new_world, upstream, cap):
    prices, session = [{"model": "m1", "input": 0, "output": 100}], {"x-session-id": "s"}
    world = await new_world(prices=prices, currency="USD")
    upstream.script(say("Long.", usage={"prompt_tokens": 1, "completion_tokens": 10_000}))
    await world.chat("a", headers=session)
    await world.stop()
    world = await new_world(prices=prices, currency="CNY", budget={cap: "7.55"})
    assert await gauge(world) == (Decimal("7.50"), 0)
    assert (await ask(world, "b", headers=session)).code == "local_budget_exceeded"
    assert (await world.chat("c", max_tokens=100, headers=session)).status == 200
