"""The queue, the pace and the rolling budgets."""

import asyncio
import io
import itertools
import multiprocessing
from contextlib import closing, suppress

import pytest

from onceway._accounts import allowances, rolling
from onceway._core.errors import Stop
from onceway._core.wording import COMPACT, is_neutral
from onceway._providers.allowance import PRESETS, Allowance
from onceway._store.database import Database
from tests.support.accounts import ROOMY, Chat, follow_remedy, on_account, table
from tests.support.clock import FakeClock, until
from tests.support.faults import every_group_run_again
from tests.support.sites import SITES, DeepSeekSite, held, refuse
from tests.support.world import commands_in, user

HOUR = 3600


def waiting(world):
    return world.bridge.engine.router.providers["site"].backend.queue._turns.present


async def used(world):
    counters = (await world.admin("GET", "/budget/reset?provider=site")).json["counters"]
    return {each["name"]: each["used"] for each in counters if each["name"].endswith("hour")}


async def test_sessions_reach_the_site_one_at_a_time_and_at_its_pace(tmp_path):
    clock = FakeClock(hurry=True)
    async with on_account(tmp_path, lambda: DeepSeekSite(clock), clock=clock, min_interval=30) as world:
        await asyncio.gather(*(Chat(world, name).say("hello") for name in "abcd"))
        await world.restart()
        await world.chat()
    generations, calls = (
        [each.at for each in found] for found in (world.site.generations, world.site.requests)
    )
    assert len(generations) == 5
    assert min(after - before for before, after in itertools.pairwise(generations)) >= 30
    assert min(after - before for before, after in itertools.pairwise(calls)) >= 3


async def test_a_full_queue_refuses_and_a_waiter_that_leaves_sends_nothing(new_account):
    world = await new_account(queue=2)
    world.site.script(hold := held())
    first = asyncio.create_task(world.chat("first"))
    await hold.reached.wait()
    leaves, stays = asyncio.create_task(world.chat("leaves")), asyncio.create_task(world.chat("stays"))
    await until(lambda: waiting(world) == 3)
    assert (await world.chat("refused")).code == "local_queue_full"
    leaves.cancel()
    await until(lambda: waiting(world) == 2)
    hold.release()
    await asyncio.gather(first, stays)
    assert [("stays" in each.prompt) for each in world.site.generations] == [False, True]


async def test_a_waiter_that_meets_a_new_pause_sends_nothing(world):
    world.site.script_side(hold := held(refuse(world.site.SIDE_REFUSALS[0])))
    asking = [asyncio.create_task(world.chat(str(n))) for n in range(3)]
    await until(lambda: waiting(world) == 3)
    await hold.reached.wait()
    hold.release()
    assert len({answer.code for answer in await asyncio.gather(*asking)} - {None}) == 1
    assert len(world.site.requests) == 1


async def test_a_budget_holds_against_racing_requests_and_a_restart_and_then_rolls(new_account):
    world = await new_account(budget={**ROOMY, "generations_per_hour": 3})
    await asyncio.gather(*(world.chat(str(n)) for n in range(10)))
    await world.restart()
    world.clock.advance(HOUR - 61)
    assert "within 2 minutes" in (await world.chat("late")).error["message"]
    assert len(world.site.generations) == 3
    assert await used(world) == {
        "generations_per_hour": 3,
        "chats_per_hour": 3,
        "http_per_hour": len(world.site.requests),
    }
    world.clock.advance(61)
    assert not (await world.chat("late")).code


async def test_room_for_the_whole_sequence_is_checked_before_any_call(new_account):
    world = await new_account(budget={"http_per_hour": 2})
    assert ((await world.chat()).code, world.site.requests) == ("local_budget_exceeded", [])


def take_one(path, start):
    with closing(Database(path)) as database, suppress(Stop):
        start.wait()
        with database.transaction() as tx:
            allowances.charge(tx, "site", Allowance(generations_per_hour=2), ("generations",), "a", 1000)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_budget_holds_against_racing_processes(tmp_path):
    Database(path := tmp_path / "db").close()
    forking = multiprocessing.get_context("fork")
    start = forking.Barrier(8)
    racers = [forking.Process(target=take_one, args=(path, start)) for _ in range(8)]
    for act in ("start", "join"):
        for racer in racers:
            getattr(racer, act)()
    assert [racer.exitcode for racer in racers] == [0] * 8
    with closing(Database(path)) as database, database.transaction() as tx:
        assert allowances.counters(tx, "site", Allowance(), 1000)[0].used == 2


async def test_the_reply_cap_counts_on_across_a_rebuild(new_account):
    world = await new_account(budget={"replies": 3})
    world.site.script("A.", "B.", "C.")
    chat = Chat(world)
    for text in ("one", "two"):
        await chat.say(text)
    chat.history[1:3] = [{"role": "user", "content": "A summary."}]
    await chat.say("three")
    stop = await chat.say("four")
    assert (stop.code, len(world.site.chats)) == ("local_budget_exceeded", 2)
    await follow_remedy(world, stop.error["message"])
    assert not (await chat.say()).code


async def test_a_prompt_over_the_limit_asks_the_client_to_compact(world):
    stop = await world.chat("é" * 70_000)
    assert (stop.code, world.site.requests) == ("local_prompt_too_large", [])
    assert COMPACT in stop.error["message"]


@pytest.mark.parametrize("limit", [60, 200, 201, 250, 262, 429, 503, 999, 1999])
@pytest.mark.parametrize("name", ["generations_per_hour", "http_per_day", "chats_per_hour"])
def test_beyond_the_preset_a_stop_names_a_number_that_is_valid_and_higher(name, limit):
    counter = name.partition("_")[0]
    limits = {**dict.fromkeys(ROOMY, 1000), f"{counter}_per_hour": limit, f"{counter}_per_day": limit}
    stop = rolling.spent("site", Allowance(**limits), [rolling.Shortfall(name, limit, 1, 503.0)])
    assert is_neutral(str(stop))
    ((_, _, _, *flags),) = commands_in(str(stop))
    raised = {
        flag[2:].replace("-", "_"): int(value) for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }
    assert limit < getattr(Allowance(**limits | raised), name) <= 2000


def test_once_the_preset_is_in_force_it_is_not_named_again():
    assert "--replies 400`" in str(rolling.out_of_replies("site", PRESETS["extended"], 200))


class Answering(io.StringIO):
    """A user who does something else before saying yes."""

    def __init__(self, meanwhile):
        super().__init__()
        self.meanwhile = meanwhile

    def readline(self):
        self.meanwhile()
        return "y\n"


async def test_reset_clears_only_the_counters(world):
    chat = Chat(world)
    await chat.say("one")
    result = await world.cli("budget", "reset", "site", stdin=Answering(lambda: world.clock.advance(60)))
    assert (result.code, set((await used(world)).values())) == (0, {0})
    assert "generations_per_hour  1" in result.out
    await chat.say("two")
    assert (len(world.site.chats), await world.states()) == (1, ["accepted"] * 2)


@pytest.mark.parametrize("meanwhile", ["time passes", "a limit changes"])
async def test_reset_refuses_a_stale_confirmation(world, meanwhile):
    await world.chat()
    acts = {
        "time passes": lambda: world.clock.advance(61),
        "a limit changes": lambda: world.configure({"site": table(world.site, budget={})}),
    }
    assert (await world.cli("budget", "reset", "site", stdin=Answering(acts[meanwhile]))).code == 1
    assert (await used(world))["generations_per_hour"] == 1


async def test_the_reset_route_refuses_after_new_spend_and_during_an_attempt(world):
    async def reset(revision):
        body = {"provider": "site", "revision": revision, "confirmation": "RESET LOCAL BUDGET"}
        return (await world.admin("POST", "/budget/reset", body)).status

    async def revision():
        return (await world.admin("GET", "/budget/reset?provider=site")).json["revision"]

    stale = await revision()
    world.site.script(hold := held())
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    assert (await world.admin("GET", "/budget/reset?provider=site")).status == 409
    hold.release()
    await asking
    fresh = await revision()
    assert [await reset(each) for each in (stale, "nonsense", fresh, fresh)] == [409, 409, 200, 409]


@pytest.mark.parametrize("site", SITES)
async def test_an_outage_spends_nothing(new_account, site):
    world = await new_account(site, budget={})
    await world.site.__aexit__()
    with every_group_run_again():
        assert [(await world.chat()).status for _ in range(5)] == [503] * 5
    assert set((await used(world)).values()) == {0}


async def test_replies_on_every_branch_count_towards_the_cap(new_account):
    world = await new_account(budget={**ROOMY, "replies": 3})
    chat = Chat(world)
    await chat.say("one")
    codes = [(await world.chat([*chat.history, user(str(n))], **chat.fields)).code for n in range(3)]
    assert codes == [None, None, "local_budget_exceeded"]


async def test_the_pause_between_calls_runs_from_the_end_of_a_slow_one(tmp_path):
    clock = FakeClock(hurry=True)
    async with on_account(tmp_path, lambda: DeepSeekSite(clock), clock=clock, min_interval=30) as world:
        world.site.script_side(hold := held(None))
        asking = asyncio.create_task(world.chat())
        await hold.reached.wait()
        clock.advance(10)
        hold.release()
        await asking
    assert world.site.requests[1].at - world.site.requests[0].at == 13
