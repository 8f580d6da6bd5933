"""What waits for the user, what a running attempt waits for, and what was turned away."""

import asyncio
import re

import pytest

from onceway._engine.running import GRACE
from onceway._operator.reports import tasks
from tests.dashboard.visitor import visit
from tests.support.accounts import ROOMY, Chat, follow_remedy, on_account
from tests.support.clock import until
from tests.support.sites import held, refuse
from tests.support.upstream import held as held_reply
from tests.support.upstream import say, status
from tests.support.world import commands_in, openai, user

PRICED = {"currency": "USD", "prices": [{"model": "m1", "input": "1", "output": "1000"}]}


async def cards(visitor):
    return re.findall(r'id="waiting-(\w+)', await visitor.html("overview"))


async def until_shown(visitor, words):
    async with asyncio.timeout(10):
        while words not in await visitor.text("overview"):
            pass


@pytest.mark.both_stores
async def test_a_request_for_a_title_gets_past_no_stop_even_without_tools(world, upstream, visitor):
    upstream.script(status(400))
    stop = (await world.chat("one", prompt_cache_key="s")).attempt
    await world.chat([{"role": "system", "content": "Write a title."}, user("one")], prompt_cache_key="s")
    assert await cards(visitor) == [stop]
    assert (await world.admin("GET", "/continue")).json["stop"]["attempt"] == stop
    await world.chat("two", prompt_cache_key="s")
    assert await cards(visitor) == []


async def test_stops_without_a_session_stand_until_their_provider_answers(world, upstream, visitor):
    upstream.script(status(400), status(400))
    stops = [(await world.chat(text)).attempt for text in ("one", "two")]
    assert await cards(visitor) == stops[::-1]
    await world.chat("three")
    assert await cards(visitor) == []


async def test_a_stop_at_a_cap_goes_when_the_cap_is_raised(new_world):
    world = await new_world(**PRICED, budget={"cost_per_day": "0.50"})
    stop, visitor = await world.chat(max_tokens=1000), await visit(world)
    assert await cards(visitor) == [stop.attempt]
    assert (await world.cli(*commands_in(stop.error["message"])[-1], "--yes")).code == 0
    await until(lambda: world.bridge.settings.current.config.providers["work"].budget.cost_per_day > 1)
    assert await cards(visitor) == []


async def test_an_accounts_stops_go_as_they_are_resolved_elsewhere(tmp_path):
    async with on_account(tmp_path, budget=ROOMY | {"generations_per_hour": 2}) as world:
        visitor = await visit(world)
        world.site.script(refuse("rate_limit"))
        cause, met = [await Chat(world, name).say(name) for name in ("one", "two")]
        assert await cards(visitor) == [cause.attempt]
        assert "That request met a pause" in await visitor.text(f"way/{met.attempt}")
        await follow_remedy(world, cause.error["message"])
        assert await cards(visitor) == []

        assert (await world.cli("logout", "site")).code == 0
        signed_out = await Chat(world, "three").say("three")
        assert await cards(visitor) == [signed_out.attempt]
        await follow_remedy(world, signed_out.error["message"])
        assert await cards(visitor) == []

        *_, spent = [await Chat(world, name).say(name) for name in ("four", "five")]
        assert await cards(visitor) == [spent.attempt]
        assert (await world.cli("budget", "reset", "site", "--yes")).code == 0
        assert await cards(visitor) == []


async def test_an_attempt_waits_for_its_turn_on_an_account(tmp_path):
    async with on_account(tmp_path) as world:
        world.site.script(slow := held("Done."))
        asking, visitor = (
            [asyncio.create_task(world.chat(text)) for text in ("one", "two")],
            await visit(world),
        )
        await until_shown(visitor, "Waiting for site to reply")
        await until_shown(visitor, "Waiting for its turn")
        slow.release()
        assert [each.code for each in await asyncio.gather(*asking)] == [None, None]


async def test_an_attempt_waits_for_room_under_a_cap(new_world, upstream):
    world = await new_world(**PRICED, budget={"cost_per_day": "1.50"}, max_wait=60)
    upstream.script(slow := held_reply(say("Done.")))
    asking = [asyncio.create_task(world.chat(text, max_tokens=1000)) for text in ("one", "two")]
    await until(lambda: world.clock.waiting_for(1))
    world.clock.advance(2)
    await until_shown(await visit(world), "Waiting for room under a cap")
    slow.release()
    assert [each.code for each in await asyncio.gather(*asking)] == [None, None]


async def test_a_task_whose_client_left_is_neither_answered_nor_stopped(world, upstream, visitor):
    upstream.script(slow := held_reply(say("Done.")))
    asking = asyncio.create_task(world.chat("one", prompt_cache_key="s"))
    await slow.reached.wait()
    asking.cancel()
    await until(lambda: not world.subscribers())
    world.clock.advance(GRACE)
    await world.ended()
    shown = await visitor.text("tasks?outcome=interrupted")
    assert ("one interrupted" in shown, await cards(visitor)) == (True, [])


@pytest.mark.both_stores
async def test_each_outcome_finds_its_tasks_among_the_latest_and_beyond(
    world, upstream, visitor, monkeypatch
):
    monkeypatch.setattr(tasks, "_LATEST", 3)
    for age in ("old", "new"):
        upstream.script(say("Done."), status(400), status(400), say("Done."))
        for outcome in ("answered", "stopped", "recovered", "recovered"):
            await world.chat(f"{age}-{outcome}", prompt_cache_key=f"{age} {outcome}")
    for outcome in ("answered", "stopped", "recovered"):
        shown = await visitor.text(f"tasks?outcome={outcome}&since=2999-01-01&until=2001-01-01")
        assert re.findall(r"(?:old|new)-\w+", shown) == [f"new-{outcome}", f"old-{outcome}"]
    assert "No task fits" in await visitor.text("tasks?outcome=interrupted")


async def test_tasks_of_one_title_are_told_apart_by_token_and_time(world, visitor):
    await world.chat("תקן a.py!", prompt_cache_key="s", token=await world.add_token("ci"))
    for view in ("tasks", "usage?by=task"):
        assert re.search(r"a\.py! Nov \d+, \S+ \S+ token ci", await visitor.text(view))
        assert "<bdi>תקן a.py!</bdi>" in await visitor.html(view)


async def test_whatever_is_turned_away_leaves_a_trace(world, visitor):
    for _ in range(2):
        await world.chat(token="wrong", headers={"User-Agent": "codex"})
    await world.call("POST", "/chat/completions", world.body("hello"))
    await world.chat(n=2)
    await world.call("GET", "/favicon.ico")
    page = await visitor.html("overview")
    assert re.findall("<h3>([^<]*)</h3>", page) == [
        "Invalid request error",
        "Not found",
        "Authentication error",
    ]
    assert "Codex 2 times" in await visitor.text("overview")


async def test_titles_go_as_soon_as_they_are_turned_off(world, upstream, visitor):
    await world.chat("A private title", prompt_cache_key="s")
    world.configure({"work": openai(upstream)}, titles=False)
    await until_shown(visitor, "Task of Nov")
    assert "private" not in await visitor.text("tasks")
