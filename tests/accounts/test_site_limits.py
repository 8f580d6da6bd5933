"""What a site is known to refuse is not sent, and what it says of a refusal's length is passed on."""

from functools import partial

import pytest

from onceway._core.wording import is_neutral
from tests.support.accounts import Chat, follow_remedy
from tests.support.clock import FakeClock
from tests.support.markup import GOOD
from tests.support.sites import KimiSite, QwenSite, cut, refuse
from tests.support.sites.deepseek import envelope

BODY = 128 * 1024


async def test_qwen_gets_no_body_of_128_kib(new_account):
    world = await new_account(QwenSite)
    stop = await world.chat("a\n" * 22_000 + '"' * 33_000)
    assert (stop.code, world.site.requests) == ("local_prompt_too_large", [])
    assert "max_body_bytes" in stop.error["message"]


async def test_qwen_gets_every_body_that_is_smaller(new_account):
    world = await new_account(QwenSite)
    chat = Chat(world)
    await chat.say("one")
    await chat.say("two", search=True)
    room = BODY - len(world.site.requests[-1].body) + len("two")
    assert not (await chat.say("a" * (room - 1), search=True)).code
    assert len(world.site.requests[-1].body) == BODY - 1
    assert (await chat.say("a" * room, search=True)).code == "local_prompt_too_large"


@pytest.mark.parametrize("result", ["a\n" * 50_000, "\x01" * 60_000], ids=["line feeds", "controls"])
async def test_a_rebuild_on_qwen_fits_its_body(new_account, result):
    world = await new_account(QwenSite)
    chat = Chat(world)
    world.site.script(GOOD)
    await chat.say("The task.", result=result)
    assert not (await chat.say(model="qwen3.8-max")).code
    assert ("hand-over" in world.site.generations[-1].prompt, world.site.violations) == (True, [])


@pytest.mark.parametrize("site", [QwenSite, KimiSite])
async def test_an_expired_token_is_not_sent_and_a_login_alone_moves_on(new_account, site):
    clock = FakeClock()
    world = await new_account(partial(site, clock, lifetime=900), clock=clock)
    chat = Chat(world)
    await chat.say("one")
    calls = len(world.site.requests)
    clock.advance(900)
    stop = await chat.say("two")
    assert (stop.code, len(world.site.requests)) == ("login_required", calls)
    assert "expired" in stop.error["message"]
    assert (await world.cli("status", "--json")).json["pauses"] == []
    assert "first run `onceway login site`" in (await world.cli("continue", "--yes")).out
    assert await follow_remedy(world, stop.error["message"]) == ["login"]
    assert not (await chat.say()).code
    assert len(world.site.chats) == 1


@pytest.mark.parametrize("before_sending", [False, True])
async def test_a_mute_says_until_when_everywhere_and_time_lifts_nothing(world, before_sending):
    mute = envelope({"is_muted": 1, "mute_until": 1_798_970_400.5}, 5, "user is muted")
    (world.site.script_side if before_sending else world.site.script)(mute)
    first, calls = await world.chat("one"), len(world.site.requests)
    await world.restart()
    world.clock.advance(100 * 86_400)
    stops = [first, await world.chat("one"), await world.chat("two")]
    assert ({stop.code for stop in stops}, len(world.site.requests)) == ({"account_muted"}, calls)
    assert all(is_neutral(stop.error["message"]) for stop in stops)
    shown = [await world.cli("status"), *[await world.cli("show", stop.attempt) for stop in stops]]
    for text in (*(stop.error["message"] for stop in stops), *(each.out for each in shown)):
        assert text.count("until 2027-01-03 10:00 UTC") == 1, text

    await world.cli("resume", "site")
    world.site.script(refuse("muted"))
    await world.chat("three")
    assert "until" not in (await world.chat("four")).error["message"]


@pytest.mark.parametrize("until", [None, 0, -1, 1e18, "soon"])
async def test_a_mute_without_a_date_is_still_a_mute(world, until):
    world.site.script(envelope({"is_muted": 1, "mute_until": until}, 5, "user is muted"))
    stop = await world.chat()
    assert (stop.code, "until" in stop.error["message"]) == ("account_muted", False)


async def test_qwens_hours_to_wait_are_passed_on(new_account):
    world = await new_account(QwenSite)
    world.site.script(refuse("rate_limited"))
    for stop in (await world.chat(), await world.chat()):
        assert "until 2026-11-08 11:00 UTC" in stop.error["message"]


@pytest.mark.parametrize("before_sending", [False, True])
async def test_qwens_challenge_is_a_stop_that_names_the_tab(new_account, before_sending):
    world = await new_account(QwenSite)
    (world.site.script_side if before_sending else world.site.script)(refuse("user_validate"))
    first, calls = await world.chat(), len(world.site.requests)
    for stop in (first, await world.chat()):
        message = stop.error["message"]
        assert (stop.code, is_neutral(message)) == ("gateway_challenge", True)
        assert ('transport = "tab"' in message, "yourself" in message) == (True, False)
    assert len(world.site.requests) == calls


@pytest.mark.parametrize("on", [True, False])
async def test_the_budget_says_whether_streams_are_kept(new_account, on):
    world = await new_account(env={} if on else {"DEEPSEEK_STREAM_DIAGNOSTICS": "0"})
    report = (await world.admin("GET", "/budget")).json
    assert report["stream_diagnostics"] == {"enabled": on}
    assert report == (await world.cli("budget", "--json")).json


async def test_an_unknown_outcome_first_sends_its_user_to_the_chat(world):
    world.site.script(cut())
    for stop in (await world.chat(), await world.chat("another")):
        message = stop.error["message"]
        assert message.index("look at the chat on the site") < message.index("`onceway continue")
