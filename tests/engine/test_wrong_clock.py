"""A clock that was once wrong holds nothing for longer than its own window, and deletes nothing."""

import time

import pytest

from onceway._core.clock import DAY, HOUR, MINUTE
from onceway._engine.upkeep import TICK
from onceway._store import bodies
from tests.support import sites
from tests.support.accounts import Chat, table
from tests.support.clock import FakeClock
from tests.support.upstream import ANSWER, drop, say
from tests.support.world import World, openai

YEAR = 365 * DAY
ONE_A_DAY = {"prices": [{"model": "m1", "input": "0", "output": "1000"}], "budget": {"cost_per_day": "0.15"}}
SPENT = "local_budget_exceeded"


@pytest.fixture(params=["while it runs", "between runs"])
def set_clock(request):
    async def by(world, seconds):
        if request.param == "between runs":
            await world.stop()
        world.clock.jump(seconds)
        if request.param == "between runs":
            await world.start()

    return by


@pytest.fixture
async def capped(tmp_path, upstream, store_env):
    upstream.default = say(ANSWER, usage={"prompt_tokens": 10, "completion_tokens": 100, "total_tokens": 110})
    providers, clock = {"work": openai(upstream, **ONE_A_DAY)}, FakeClock(time.time())
    async with World(tmp_path, providers, env=store_env, clock=clock) as world:
        yield world


async def spend(world):
    return (await world.chat(max_tokens=100)).code


async def run_for(world, seconds):
    for _ in range(int(seconds // TICK)):
        world.clock.advance(TICK)
        for _ in range(3):
            await world.attempts()


async def is_kept(world, answer):
    return await world.bridge.engine.services.store.run(bodies.body, answer.attempt) is not None


@pytest.mark.both_stores
@pytest.mark.parametrize("ahead", [10 * HOUR, YEAR])
async def test_what_was_spent_under_a_clock_that_was_ahead_counts_for_one_window(capped, set_clock, ahead):
    await set_clock(capped, ahead)
    assert await spend(capped) is None
    await set_clock(capped, -ahead)
    assert await spend(capped) == SPENT
    await capped.stop()
    capped.clock.advance(DAY - MINUTE)
    await capped.start()
    assert await spend(capped) == SPENT
    capped.clock.advance(2 * MINUTE)
    assert await spend(capped) is None


@pytest.mark.parametrize("wrong", [[YEAR], [-YEAR], [YEAR, -YEAR], [-YEAR, -2 * YEAR]], ids=str)
async def test_once_the_clock_is_right_all_is_as_before(capped, set_clock, wrong):
    first = await capped.chat(max_tokens=100)
    before, off = await capped.attempts(), 0
    for error in wrong:
        await set_clock(capped, error - off)
        await capped.chat("too costly", max_tokens=1000)
        off = error
    await set_clock(capped, -off)
    assert await spend(capped) == SPENT
    await run_for(capped, HOUR + TICK)
    assert (await is_kept(capped, first), (await capped.attempts())[:1]) == (True, before)
    capped.clock.advance(DAY)
    assert await spend(capped) is None


async def test_so_it_is_for_what_was_spent_ahead_when_the_clock_is_next_behind(capped, set_clock):
    await set_clock(capped, YEAR)
    answer = await capped.chat(max_tokens=100)
    for step in (-YEAR, -YEAR, YEAR):
        await set_clock(capped, step)
        assert await spend(capped) == SPENT
    await run_for(capped, HOUR + TICK)
    assert await is_kept(capped, answer)


@pytest.mark.both_stores
@pytest.mark.parametrize("behind", [[YEAR], [YEAR, 3 * DAY]], ids=str)
async def test_what_was_spent_under_a_clock_that_was_behind_counts_for_one_window(
    capped, set_clock, behind, store_env, monkeypatch
):
    if store_env:  # on the bridge's own machine
        monkeypatch.setattr("onceway._store.postgres.Postgres.server_time", lambda _: capped.clock.now())
    for seconds in behind:
        await set_clock(capped, -seconds)
        await capped.chat("too costly", max_tokens=1000)
    answer = await capped.chat(max_tokens=100)
    await set_clock(capped, sum(behind))
    assert await spend(capped) == SPENT
    await run_for(capped, HOUR + TICK)
    assert await is_kept(capped, answer)
    capped.clock.jump(DAY - 2 * HOUR)
    assert await spend(capped) == SPENT
    capped.clock.jump(HOUR)
    assert await spend(capped) is None


async def test_so_it_does_on_a_machine_that_was_off_and_came_up_with_a_wrong_clock(capped):
    await capped.stop()
    capped.clock.jump(3 * DAY - YEAR)
    await capped.start()
    await spend(capped)
    capped.clock.jump(YEAR)
    assert await spend(capped) == SPENT


async def test_a_long_sleep_is_not_taken_for_the_undoing_of_an_old_setback(capped):
    capped.clock.jump(-25 * HOUR)
    for _ in range(2):
        await capped.chat("too costly", max_tokens=1000)
        capped.clock.jump(20 * HOUR)
    await spend(capped)
    capped.clock.jump(26 * HOUR)
    assert await spend(capped) is None


async def test_setting_the_clock_back_frees_no_cap(capped, set_clock):
    await spend(capped)
    await set_clock(capped, -YEAR)
    assert await spend(capped) == SPENT


async def test_a_replica_with_a_wrong_clock_moves_nothing_for_the_others(tmp_path, upstream, database_url):
    upstream.default = say(ANSWER, usage={"prompt_tokens": 10, "completion_tokens": 100, "total_tokens": 110})
    providers, env = {"work": openai(upstream, **ONE_A_DAY)}, {"ONCEWAY_DATABASE_URL": database_url}
    async with World(tmp_path / "a", providers, env=env, clock=FakeClock(time.time())) as right:
        await spend(right)
        async with World(tmp_path / "b", providers, env=env, clock=FakeClock(time.time() - YEAR)):
            assert await spend(right) == SPENT


async def test_a_replica_that_was_ahead_is_put_right_among_others(tmp_path, upstream, database_url):
    upstream.default = say(ANSWER, usage={"prompt_tokens": 10, "completion_tokens": 100, "total_tokens": 110})
    table = openai(upstream, **ONE_A_DAY | {"budget": {"cost_per_day": "0.25"}})
    providers, env, now = {"work": table}, {"ONCEWAY_DATABASE_URL": database_url}, time.time()
    async with (
        World(tmp_path / "a", providers, env=env, clock=FakeClock(now + 1)) as right,
        World(tmp_path / "b", providers, env=env, clock=FakeClock(now + YEAR)) as wrong,
    ):
        assert [await spend(wrong), await spend(right)] == [None, None]
        await wrong.stop()
        wrong.clock.jump(-YEAR)
        await wrong.start()
        assert await spend(wrong) == SPENT
        wrong.clock.jump(DAY + MINUTE)
        assert [await spend(wrong), await spend(wrong)] == [None, None]


async def test_a_key_is_bound_to_its_reply_for_its_own_day(world, set_clock):
    keyed = {"Idempotency-Key": "one"}
    await set_clock(world, YEAR)
    await world.chat(headers=keyed)
    await set_clock(world, -YEAR)
    assert (await world.chat(headers=keyed)).replayed
    world.clock.advance(DAY + MINUTE)
    assert (await world.chat("another body", headers=keyed)).text == ANSWER


async def test_what_a_command_spent_ahead_counts_for_one_window(tmp_path):
    async with sites.DeepSeekSite() as site:
        sites.sign_in(tmp_path, "site", site)
        async with World(tmp_path, {"site": table(site, budget={"http_per_hour": 3})}) as world:
            await world.stop()
            world.clock.jump(YEAR)
            assert not (await world.cli("probe", "site")).code
            world.clock.jump(-YEAR)
            await world.start()
            assert (await world.chat(model=site.model)).code == SPENT
            world.clock.advance(HOUR + 1)
            assert (await world.chat(model=site.model)).code is None


async def test_a_step_is_held_for_its_own_time(world, upstream, set_clock):
    upstream.script(drop())
    await set_clock(world, YEAR)
    await world.chat()
    await set_clock(world, -YEAR)
    assert (await world.chat()).code == "outcome_unknown"
    world.clock.advance(2 * MINUTE + 1)
    assert (await world.chat()).text == ANSWER


async def test_an_accounts_limit_holds_for_its_own_window(tmp_path, set_clock):
    async with sites.DeepSeekSite() as site:
        sites.sign_in(tmp_path, "site", site)
        async with World(tmp_path, {"site": table(site, budget={"generations_per_hour": 1})}) as world:
            chat = Chat(world)
            await set_clock(world, YEAR)
            await chat.say("one", model=site.model)
            await set_clock(world, -YEAR)
            assert (await chat.say("two", model=site.model)).code == SPENT
            world.clock.advance(HOUR + 1)
            assert (await chat.say(model=site.model)).code is None


async def test_after_a_jump_forward_nothing_is_deleted_for_an_hour(world, set_clock):
    answer = await world.chat()
    await run_for(world, HOUR - TICK)
    await set_clock(world, YEAR)
    await run_for(world, HOUR - TICK)
    assert await is_kept(world, answer)
    await run_for(world, 2 * TICK)
    assert not await is_kept(world, answer)


async def test_bridges_that_each_run_for_less_than_an_hour_still_delete(world):
    answer = await world.chat()
    for _ in range(6):
        await world.stop()
        world.clock.advance(40 * DAY)
        await world.start()
        await run_for(world, 2 * TICK)
    assert not await is_kept(world, answer)
