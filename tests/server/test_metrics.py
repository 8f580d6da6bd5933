import asyncio

import pytest
from prometheus_client.openmetrics import parser as open_metrics
from prometheus_client.parser import text_string_to_metric_families

from tests.support.accounts import on_account
from tests.support.deepseek_api import KEY, DeepSeekApi, usage
from tests.support.sites import refuse
from tests.support.upstream import A_CALL, cut, held, say, status
from tests.support.world import ADMIN_TOKEN, API_TOKEN, HOLDING, TOOLS, World

pytestmark = pytest.mark.both_stores


async def scrape(world):
    """Our samples, by their short name and their labels' values."""
    answer = await world.call("GET", "/metrics", token=ADMIN_TOKEN)
    assert (answer.status, answer.headers["Content-Type"].partition(";")[0]) == (200, "text/plain")
    return {
        (sample.name.removeprefix("onceway_"), *sorted(sample.labels.values())): sample.value
        for family in text_string_to_metric_families(answer.body.decode())
        for sample in family.samples
        if sample.name.startswith("onceway_")
    }


@pytest.mark.parametrize("token", [None, API_TOKEN, "wrong"])
async def test_metrics_take_the_admin_token(world, token):
    assert (await world.call("GET", "/metrics", token=token)).status == 403


async def test_a_scraper_may_ask_for_open_metrics(world):
    await world.chat()
    accept = {"Accept": "application/openmetrics-text;version=1.0.0,text/plain;version=0.0.4;q=0.5"}
    answer = await world.call("GET", "/metrics", token=ADMIN_TOKEN, headers=accept)
    assert answer.headers["Content-Type"].startswith("application/openmetrics-text")
    families = open_metrics.text_string_to_metric_families(answer.body.decode())
    assert {family.name: family.type for family in families}["onceway_attempts"] == "counter"


async def test_the_figures_are_the_ledgers_and_survive_a_restart(tmp_path):
    async with DeepSeekApi() as api:
        table = {"kind": "deepseek-api", "base_url": api.origin, **HOLDING, "currency": "CNY"}
        tables = {"paid": {**table, "budget": {"cost_per_day": "20.00"}}}
        async with World(tmp_path, tables, env={"DEEPSEEK_API_KEY": KEY}, model="deepseek-flash") as world:
            api.script(say(calls=[A_CALL], usage=usage(0, 100_000, 20_000)), cut(), status(401))
            for text in ("one", "two", "three"):
                await world.chat(text, tools=TOOLS)
            found = await scrape(world)
            await world.restart()
            assert await scrape(world) == found
    assert {
        ("attempts_total", "paid"): api.generations,
        ("tool_calls_total", "paid"): 1,
        ("tokens_total", "input", "paid"): 100_000,
        ("tokens_total", "output", "paid"): 20_000,
        ("cost_total", "CNY", "paid"): 0.18,
        ("attempts_cost_unknown", "paid"): 1,
        ("attempts_failed", "paid", "unknown"): 1,
        ("attempts_failed", "paid", "refused"): 1,
        ("steps_held",): 1,
        ("budget_limit", "CNY", "cost_per_day", "paid"): 20,
    }.items() <= found.items()
    assert found["budget_used", "CNY", "cost_per_day", "paid"] > 0.18


async def test_unknown_usage_is_not_zero_and_a_running_attempt_is_open(world, upstream):
    upstream.script(slow := held(say("Done.", usage=None)))
    asking = asyncio.create_task(world.chat())
    await slow.reached.wait()
    assert (await scrape(world))["attempts_open", "work"] == 1
    slow.release()
    await asking
    found = await scrape(world)
    assert (found["attempts_open", "work"], found["attempts_usage_unknown", "work"]) == (0, 1)
    assert not [key for key in found if key[0] in ("tokens_total", "cost_total")]


async def test_a_pause_and_an_accounts_counters_show(tmp_path):
    async with on_account(tmp_path) as world:
        world.site.script(refuse("rate_limit"))
        await world.chat()
        found = await scrape(world)
        assert found["provider_paused", "site"] == 1
        assert found["budget_used", "generations", "generations_per_hour", "site"] == 1
        await world.cli("resume", "site")
        assert (await scrape(world))["provider_paused", "site"] == 0


async def test_no_request_or_answer_adds_a_series(new_world, upstream):
    world = await new_world(models=[f"model-{number}" for number in range(12)])
    await world.chat(model="model-0")
    before = await scrape(world)
    for number in range(12):
        failure = status(400, {"error": {"message": "no", "code": f"code-{number}"}})
        upstream.script((failure, cut(), say("Done."))[number % 3])
        await world.chat(f"request {number}", model=f"model-{number}", prompt_cache_key=f"task-{number}")
        await world.chat(model=f"missing-{number}")
        await world.call("GET", f"/v1/path-{number}")
    after = await scrape(world)
    assert (after.keys(), after["attempts_total", "work"]) == (before.keys(), 13)
