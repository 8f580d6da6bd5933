"""Names of the user's own, and falling back from one target to the next."""

from contextlib import AsyncExitStack

import pytest

from tests.support import sites
from tests.support.accounts import table
from tests.support.upstream import Upstream, cut, drop, say, status
from tests.support.world import RECOVERING, World, openai, user

SMART = {"smart": {"targets": ["work/m1", "spare/m2"]}}
PRICES = [{"model": "*", "input": 0, "output": 100}]


def session(name):
    return {"x-session-id": name}


@pytest.fixture
async def spare():
    async with Upstream() as spare:
        spare.default = say("From the spare.")
        yield spare


@pytest.fixture
async def start(tmp_path, upstream, spare, store_env):
    async with AsyncExitStack() as stack:

        async def start(models=SMART, **work):
            providers = {
                "work": openai(upstream, **RECOVERING | {"context_window": 9000} | work),
                "spare": openai(spare, **RECOVERING, models=["m2"], context_window=4000, prices=PRICES),
            }
            world = World(tmp_path, providers, env=store_env, model="smart", models=models)
            return await stack.enter_async_context(world)

        yield start


async def journal(world):
    return [(each["provider"], each["purpose"], each["state"]) for each in await world.attempts()]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("fault", "state"),
    [
        *((status(code), "refused") for code in (429, 503, 401, 402, 403)),
        (status(502), "unknown"),
        (drop(), "unknown"),
    ],
)
async def test_the_next_target_is_tried_at_once(start, upstream, spare, fault, state, stream):
    world = await start()
    upstream.script(fault)
    answer = await world.chat(stream=stream)
    assert (answer.text, answer.headers["x-onceway-target"]) == ("From the spare.", "spare/m2")
    assert await journal(world) == [("work", "answer", state), ("spare", "fallback", "accepted")]
    assert spare.requests[0]["model"] == "m2"


async def test_a_later_target_with_a_full_journal_keeps_the_request(start, spare):
    world = await start({"smart": {"targets": ["spare/m2", "work/m1"]}}, journal="full")
    spare.script(status(503))
    answer = await world.chat("Keep this.")
    assert "Keep this." in (await world.cli("show", answer.attempt, "--part", "request")).out


async def test_each_target_keeps_its_own_cap_and_books(start, upstream):
    world = await start(prices=PRICES, budget={"cost_per_day": "0.01"})
    assert (await world.chat(max_tokens=1000)).text == "From the spare."
    first, second = await world.attempts()
    assert (first["code"], first["cost"], upstream.generations) == ("local_budget_exceeded", None, 0)
    assert second["cost"]["amount"] == "0.0005"


@pytest.mark.parametrize(
    ("fault", "settings", "headers"),
    [
        (status(400), {}, {}),
        (drop(), {"on_unknown": "hold"}, {}),
        (status(429), {}, {"x-onceway-recover": "off"}),
    ],
)
async def test_what_does_not_fall_back(start, upstream, spare, fault, settings, headers):
    world = await start(**settings)
    upstream.script(fault)
    answer = await world.chat(headers=headers)
    assert (bool(answer.error), answer.headers["x-onceway-target"], spare.generations) == (True, "work/m1", 0)


async def test_after_output_it_is_the_repeat_that_falls_back(start, upstream):
    world = await start()
    upstream.script(cut("Half of this arrives.", calls=[]))
    assert (await world.chat(stream=True)).error["retryable"]
    assert (await world.chat(stream=True)).text == "From the spare."


async def test_max_attempts_counts_over_all_targets(start, upstream, spare):
    world = await start()
    world.clock.hurry, upstream.default, spare.default = True, drop(), drop()
    assert (await world.chat()).status == 400
    assert (upstream.generations, spare.generations) == (2, 1)


async def test_if_all_fail_the_busy_one_is_waited_for(start, upstream, spare):
    world = await start()
    world.clock.hurry, spare.default = True, status(402)
    upstream.script(status(429), status(429))
    assert (await world.chat()).headers["x-onceway-target"] == "work/m1"
    assert (upstream.generations, spare.generations) == (3, 1)


@pytest.mark.both_stores
async def test_a_session_stays_until_its_target_fails_and_a_new_one_starts_from_the_first(
    start, upstream, spare
):
    world = await start()

    async def target(prompt, name):
        return (await world.chat(prompt, headers=session(name))).headers["x-onceway-target"]

    upstream.script(status(503))
    assert await target("one", "a") == "spare/m2"
    await world.restart()
    assert (await target("two", "a"), await target("one", "b")) == ("spare/m2", "work/m1")
    spare.script(status(503))
    assert (await target("three", "a"), await target("four", "a")) == ("work/m1", "work/m1")


async def test_a_client_that_names_no_session_stays_with_its_historys_latest_reply(start, upstream):
    world = await start()
    upstream.script(status(503))
    history = [user("one"), (await world.chat("one")).message, user("two")]
    targets = [(await world.chat(each)).headers["x-onceway-target"] for each in (history, "another chat")]
    assert targets == ["spare/m2", "work/m1"]


async def test_a_side_request_by_another_name_does_not_move_the_session(start):
    world = await start()
    await world.chat("a title", model="m2", headers=session("a"))
    assert (await world.chat(headers=session("a"))).headers["x-onceway-target"] == "work/m1"


async def test_a_new_session_skips_a_target_that_is_still_busy(start, upstream):
    world = await start()
    upstream.script(status(429, headers={"Retry-After": "30"}))
    for name in "ab":
        await world.chat(headers=session(name))
    assert upstream.generations == 1
    world.clock.advance(30)
    assert (await world.chat(headers=session("c"))).headers["x-onceway-target"] == "work/m1"


async def test_a_retry_is_replayed_from_whichever_target_answered(start, upstream, spare):
    world = await start()
    upstream.script(status(503))
    await world.chat()
    again = await world.chat(headers={"x-stainless-retry-count": "1"})
    assert (again.replayed, again.headers["x-onceway-target"], spare.generations) == (True, "spare/m2", 1)


async def test_a_session_never_returns_to_an_account_that_it_left(tmp_path, spare):
    async with sites.DeepSeekSite() as site:
        providers = {"site": table(site), "spare": openai(spare)}
        models = {"smart": {"targets": [f"site/{site.model}", "spare/m1"]}}
        async with World(tmp_path, providers, model="smart", models=models) as world:
            sites.sign_in(tmp_path, "site", site)
            site.script(sites.refuse("muted"))
            assert (await world.chat("one", headers=session("a"))).text == "From the spare."
            await world.cli("resume", "site")
            calls, spare.default = len(site.requests), status(402)
            assert (await world.chat("two", headers=session("a"))).code == "upstream_failure"
            assert len(site.requests) == calls


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("work/m1", "work/m1"),
        ("m1", "spare/m2"),
        ("m2", "spare/m2"),
        ("mine", "work/m1"),
        ("my-haiku-4", "spare/m2"),
        ("mine[1m]", "spare/m2"),
        ("maxim", "work/m1"),
    ],
)
async def test_the_order_of_looking_a_name_up(start, name, target):
    own = {"m1": "spare/m2", "m*": "work/m1", "m*haiku*": "spare/m2", "work/*": "spare/m2"}
    own["m*[1m]"] = "spare/m2"
    world = await start({alias: {"targets": [each]} for alias, each in own.items()})
    assert (await world.chat(model=name)).headers["x-onceway-target"] == target


async def test_names_are_listed_with_their_smallest_window_and_patterns_are_not(start):
    world = await start(SMART | {"x*": SMART["smart"]})
    listed = {
        each["id"]: each["context_window"] for each in (await world.call("GET", "/v1/models")).json["data"]
    }
    assert listed == {"smart": 4000, "m1": 9000, "m2": 4000, "work/m1": 9000, "spare/m2": 4000}


async def test_a_model_that_its_provider_lacks_is_not_sent_to_one_that_is_down(tmp_path, upstream):
    async with Upstream() as gone:
        down = {"kind": "openai", "base_url": gone.base_url}
    models = {"smart": {"targets": ["down/m9", "work/m1"]}}
    async with World(tmp_path, {"work": openai(upstream), "down": down}, models=models) as world:
        assert (await world.chat(model="work/m7")).code == "model_not_found"
        assert (await world.chat(model="smart")).headers["x-onceway-target"] == "work/m1"
