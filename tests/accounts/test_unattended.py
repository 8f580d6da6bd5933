"""`unattended = true`: what it goes on through, and what still stops it."""

import asyncio

import pytest

from onceway._core.wording import is_neutral
from tests.support.accounts import ROOMY, Chat
from tests.support.clock import until
from tests.support.markup import GOOD
from tests.support.sites import ANSWER, QwenSite, cut, held, refuse, status

ONE_AN_HOUR = ROOMY | {"generations_per_hour": 1}
MALFORMED = GOOD.replace('name="path"', 'name="road"')


@pytest.fixture
def unattended(new_account):
    return lambda *site, **settings: new_account(*site, unattended=True, **settings)


async def waiting(world, request):
    task = asyncio.create_task(request)
    await until(lambda: world.clock.waiting_for(1) or task.done())
    assert not task.done(), task.result().body
    return task


def look_ups(world):
    return sum(each.path.endswith("history_messages") for each in world.site.requests)


async def pauses(world):
    return [each["code"] for each in (await world.admin("GET", "/status")).json["pauses"]]


async def test_a_request_waits_for_room_with_keep_alives_in_one_attempt(unattended):
    world = await unattended(budget=ONE_AN_HOUR)
    await world.chat("one")
    calls = len(world.site.requests)
    second = await waiting(world, world.chat("two", stream=True))
    world.clock.advance(3599)
    await until(lambda: world.clock.waiting_for(1))
    assert len(world.site.requests) == calls
    world.clock.advance(1)
    answer = await second
    assert (answer.text, answer.body.startswith(b":")) == (ANSWER, True)
    assert await world.states() == ["accepted", "accepted"]


async def test_a_raised_limit_ends_the_wait(unattended):
    world = await unattended(budget=ONE_AN_HOUR)
    await world.chat("one")
    second = await waiting(world, world.chat("two"))
    await world.cli("budget", "set", "site", "--generations-per-hour", "2")
    await until(lambda: world.clock.advance(1) or second.done())
    assert ((await second).text, len(world.site.generations)) == (ANSWER, 2)


async def test_the_wait_ends_after_max_wait(unattended):
    world = await unattended(budget=ONE_AN_HOUR, max_wait=60)
    await world.chat("one")
    second = await waiting(world, world.chat("two"))
    world.clock.advance(60)
    assert ((await second).code, len(world.site.generations)) == ("local_budget_exceeded", 1)


async def test_a_client_that_leaves_the_wait_has_nothing_sent(unattended):
    world = await unattended(budget=ONE_AN_HOUR, queue=0)
    await world.chat("one")
    (await waiting(world, world.chat("two"))).cancel()
    await world.ended()
    world.clock.advance(3600)
    assert not (await world.chat("three")).code
    assert await world.states() == ["accepted", "dropped", "accepted"]


async def test_a_wait_for_a_new_chat_holds_up_no_follow_up_and_ends_with_a_pause(unattended):
    world = await unattended(budget=ROOMY | {"chats_per_hour": 1})
    chat = Chat(world)
    await chat.say("one")
    other = await waiting(world, world.chat("another"))
    assert not (await chat.say("two")).code
    world.site.script(refuse("muted_biz"))
    await chat.say("three")
    calls = len(world.site.requests)
    world.clock.advance(1)
    assert ((await other).code, len(world.site.requests)) == ("account_muted", calls)


@pytest.mark.parametrize("budget", [{"replies": 1}, {"http_per_hour": 2}])
async def test_what_no_wait_can_mend_stops_at_once(unattended, budget):
    chat = Chat(await unattended(budget=ROOMY | budget))
    await chat.say("one")
    assert (await chat.say("two")).code == "local_budget_exceeded"


@pytest.mark.parametrize(("settings", "code"), [({}, None), ({"repair": False}, "invalid_tool_response")])
async def test_repair_is_on_unless_it_is_turned_off(unattended, settings, code):
    world = await unattended(**settings)
    world.site.script(MALFORMED, GOOD)
    assert (await Chat(world).say("one")).code == code


@pytest.mark.parametrize("at", [0, 0.5])
async def test_a_reply_that_the_site_has_is_looked_up_once_and_the_chat_goes_on(unattended, at):
    world = await unattended()
    chat = Chat(world)
    world.site.script(cut(GOOD, at=at))
    answer = await chat.say("one", stream=True)
    assert (answer.code, len(answer.calls), look_ups(world), await pauses(world)) == (None, 1, 1, [])
    assert "looked-up" in (await world.cli("show", answer.attempt)).out
    assert not (await chat.say()).code
    first, second = world.site.generations
    assert second.parent == first.id
    counters = (await world.admin("GET", "/budget")).json["providers"]["site"]["counters"]
    assert counters[-1]["used"] == len(world.site.requests)


async def test_a_reply_that_was_looked_up_is_judged_and_repaired_like_any(unattended):
    world = await unattended()
    world.site.script(cut(MALFORMED, at=0), GOOD)
    assert not (await Chat(world).say("one")).code
    assert await world.states() == ["rejected", "accepted"]
    assert world.site.generations[1].parent == world.site.generations[0].id


async def test_a_reply_that_outlasts_the_time_limit_is_looked_up_after_a_pause(unattended):
    world = await unattended(min_interval=0.5)
    world.clock.hurry = True
    world.site.script(hold := held("Late."))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    began = world.clock.now()
    world.clock.advance(300)
    assert ((await asking).text, world.clock.now() - began >= 300.5) == ("Late.", True)


async def test_a_reply_that_the_site_lacks_is_never_sent_for_again(unattended):
    world = await unattended()
    world.site.script(status(502))
    first = await world.chat()
    await world.restart()
    assert (first.code, (await world.chat()).code) == ("outcome_unknown",) * 2
    assert (len(world.site.generations), look_ups(world), await pauses(world)) == (1, 1, ["outcome_unknown"])


async def test_a_mute_that_the_look_up_meets_is_the_pause(unattended):
    world = await unattended()
    world.site.script(cut())
    world.site.script_side(None, None, refuse("muted_biz"))
    message = (await world.chat()).error["message"]
    assert ("muted" in message, "until 2027-01-15" in message, is_neutral(message)) == (True, True, True)
    assert await pauses(world) == ["account_muted"]


async def test_a_site_without_a_history_is_paused_as_usual(unattended):
    world = await unattended(QwenSite)
    world.site.script(cut())
    assert ((await world.chat()).code, await pauses(world)) == ("outcome_unknown", ["outcome_unknown"])


async def test_a_request_for_one_attempt_neither_waits_nor_looks_up(unattended):
    world, once = await unattended(budget=ONE_AN_HOUR), {"x-onceway-recover": "off"}
    world.site.script(cut())
    assert ((await world.chat(headers=once)).code, look_ups(world)) == ("outcome_unknown", 0)
    await world.cli("continue", "--yes")
    assert (await world.chat(headers=once)).code == "local_budget_exceeded"


async def test_a_reply_that_a_restart_cut_off_is_looked_up_for_the_repeat(unattended):
    world = await unattended()
    world.site.script(hold := held("Kept."))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    await world.restart()
    await asyncio.gather(asking, return_exceptions=True)
    again = await world.chat()
    assert (again.text, again.replayed, len(world.site.generations)) == ("Kept.", True, 1)
    assert (look_ups(world), await pauses(world)) == (1, [])


async def test_a_mute_that_the_look_up_after_a_restart_meets_is_told(unattended):
    world = await unattended()
    world.site.script(hold := held("Kept."))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    world.site.script_side(refuse("muted_biz"))
    await world.restart()
    await asyncio.gather(asking, return_exceptions=True)
    for text in ("hello", "another"):
        message = (await world.chat(text)).error["message"]
        assert ("muted" in message, "until 2027-01-15" in message, is_neutral(message)) == (True, True, True)
    assert (await pauses(world), len(world.site.generations)) == (["outcome_unknown"], 1)
