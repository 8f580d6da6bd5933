"""Refusals and unknown outcomes pause a provider, and each stop's own remedy moves on."""

import asyncio
from contextlib import ExitStack

import pytest

from onceway._engine.runner import Runner
from tests.support.accounts import Chat, follow_remedy
from tests.support.clock import until
from tests.support.faults import FailingStore, older_decoder
from tests.support.markup import BROKEN, GOOD, READ
from tests.support.sites import SITES, QwenSite, cut, held, refuse, reply, sign_in, wire
from tests.support.sites.base import event

REFUSALS = [(site, name, code) for site in SITES for name, code in site.REFUSALS.items() if name != "full"]
on_each_site = pytest.mark.parametrize("site", SITES)


async def pauses(world):
    return [each["code"] for each in (await world.admin("GET", "/status")).json["pauses"]]


@pytest.mark.parametrize(("site", "name", "code"), REFUSALS)
async def test_every_refusal_pauses_across_a_restart_until_its_remedy(new_account, site, name, code):
    world = await new_account(site)
    chat = Chat(world)
    await chat.say("one")
    world.site.script(refuse(name))
    stop = await chat.say("two")
    assert (stop.status, stop.code, stop.headers["x-should-retry"]) == (400, code, "false")
    calls = len(world.site.requests)
    await world.restart()
    assert ((await world.chat("other")).code, len(world.site.requests)) == (code, calls)
    assert (await follow_remedy(world, stop.error["message"]))[-1] == "resume"
    assert not (await chat.say("continue")).code
    assert len(world.site.chats) == 1


async def test_time_a_reset_and_a_login_lift_nothing(world):
    world.site.expire()
    assert (await world.chat()).code == "session_expired"
    world.clock.advance(7 * 86_400)
    assert (await world.cli("budget", "reset", "site", "--yes")).code == 0
    assert (
        await world.cli("login", "site", "--token-stdin", "--yes", stdin=world.site.new_token())
    ).code == 0
    assert await pauses(world) == ["session_expired"]
    assert "`onceway login site`, then `onceway continue " in (await world.cli("status")).out
    assert (await world.cli("continue", "--yes")).code == 0
    assert not (await world.chat()).code


@pytest.mark.parametrize("sent", [False, True], ids=["before the send", "after it"])
@pytest.mark.parametrize("outage", ["brief", "unacknowledged", "long", "long, then a restart"])
async def test_a_refusal_pauses_even_if_the_store_is_failing_as_it_comes(world, monkeypatch, sent, outage):
    name, settle = world.site.SIDE_REFUSALS[0], Runner._settle
    (world.site.script if sent else world.site.script_side)(refuse(name))
    with ExitStack() as stack:

        def failing(*arguments):
            fault = FailingStore(0, committed=outage == "unacknowledged", for_good=outage != "brief")
            stack.enter_context(fault)
            return settle(*arguments)

        stack.enter_context(monkeypatch.context()).setattr(Runner, "_settle", failing)
        first = await world.chat()
    code, calls = world.site.REFUSALS[name], len(world.site.requests)
    assert first.code == (code if outage == "brief" else "store_failure")
    if "restart" in outage:
        await world.restart()
    assert ((await world.chat("other")).code, len(world.site.requests)) == (code, calls)
    assert await world.states() == ["refused" if sent else "dropped", "dropped"]


async def test_a_refusal_before_the_generation_keeps_the_chat_that_was_opened(world):
    world.site.script_side(None, refuse(world.site.SIDE_REFUSALS[0]))
    stop = await world.chat()
    assert (await world.states(), world.site.generations) == (["dropped"], [])
    await follow_remedy(world, stop.error["message"])
    await world.chat()
    await world.chat("a second chat")
    assert [each.conversation for each in world.site.generations] == [each.id for each in world.site.chats]


async def test_no_sign_in_or_no_connection_pauses_nothing(world):
    await world.site.__aexit__()
    assert (await world.chat()).status == 503
    await world.cli("logout", "site")
    stop = await world.chat()
    assert (stop.code, await pauses(world)) == ("login_required", [])
    assert "`onceway login site`" in stop.error["message"]


@on_each_site
async def test_an_unknown_outcome_holds_and_pauses_until_released(new_account, site):
    world = await new_account(site)
    chat = Chat(world)
    await chat.say("one")
    world.site.script(cut())
    stop = await chat.say("two")
    world.clock.advance(86_400)
    assert (await world.cli("resume", "site")).code == 0
    assert ((await chat.say()).code, len(world.site.generations)) == ("outcome_unknown", 2)
    assert f"continue {stop.attempt}" in (await world.cli("budget", "reset", "site", "--yes")).err
    assert await follow_remedy(world, stop.error["message"]) == ["release"]
    await chat.say()
    assert world.site.generations[2].parent == world.site.generations[0].id


async def test_continue_finds_the_unknown_attempt_behind_a_pause(world):
    world.site.script(cut())
    chat = Chat(world)
    lost = await chat.say("one")
    await chat.say("continue")
    assert f"onceway release {lost.attempt}" in (await world.cli("continue", "--yes")).out
    assert (await pauses(world), await world.states()) == ([], ["abandoned", "dropped"])


@on_each_site
async def test_an_unknown_event_shape_is_a_stop_with_evidence(new_account, site):
    world = await new_account(site)
    world.site.script(wire(b'data: {"novel": "shape"}\n\n'))
    stop = await world.chat()
    assert stop.code == "outcome_unknown"
    assert "novel" in (await world.cli("show", stop.attempt, "--part", "evidence")).out


@on_each_site
async def test_filtered_text_never_reaches_the_client(new_account, site):
    world = await new_account(site)
    world.site.script(reply("WITHDRAWN text", "Thinking.", end="filter"))
    stop = await world.chat(stream=True, thinking=True)
    assert stop.code == "upstream_failure"
    assert b"WITHDRAWN" not in stop.body


@on_each_site
async def test_thinking_and_search_reach_the_site(new_account, site):
    world = await new_account(site)
    world.site.script(reply("Yes.", "Because."))
    answer = await world.chat(thinking={"type": "enabled"}, search=True, stream=True)
    assert answer.message["reasoning_content"] == "Because."
    assert (world.site.generations[0].thinking, world.site.generations[0].search) == (True, True)


async def test_a_generation_finishes_for_a_client_that_left(world):
    world.site.script(hold := held("Kept."))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    asking.cancel()
    await until(lambda: not world.subscribers())
    world.clock.advance(60)
    hold.release()
    assert ((await world.chat()).text, len(world.site.generations)) == ("Kept.", 1)


@pytest.mark.parametrize("at", [0, 0.5], ids=["before the id", "in the text"])
async def test_fetch_recovers_a_reply_with_one_call_and_the_task_goes_on_from_it(world, at):
    site, chat = world.site, Chat(world)
    await chat.say("one")
    site.script(cut(GOOD, at=at))
    stop = await chat.say("two")
    assert "--fetch" in (await world.cli("recheck", stop.attempt)).err
    calls = len(site.requests)
    assert (await world.cli("recheck", stop.attempt, "--fetch", "--yes")).code == 0
    assert (len(site.requests), await pauses(world)) == (calls + 1, ["outcome_unknown"])
    await world.cli("resume", "site")
    assert ((await chat.say("SKIPPED words")).calls, len(site.generations)) == ([READ], 2)
    await chat.say()
    last = site.generations[-1]
    assert (last.parent, "SKIPPED words" in last.prompt, "RESULT" in last.prompt) == (
        site.generations[1].id,
        True,
        True,
    )


async def test_fetch_is_refused_on_another_account(world):
    world.site.script(cut())
    stop = await world.chat()
    sign_in(world.home, "site", world.site, world.site.new_token("bob"))
    calls = len(world.site.requests)
    assert (await world.cli("recheck", stop.attempt, "--fetch")).code == 1
    assert len(world.site.requests) == calls


async def test_recheck_parses_a_stored_stream_again(world, monkeypatch):
    def older_parser(self, *arguments):
        raise ValueError

    site, chat = world.site, Chat(world)
    site.script(reply(GOOD, piece=1000))
    with monkeypatch.context() as patch:
        patch.setattr(
            "onceway._providers.sites.adapter.Adapter._scrubbed",
            lambda self, event, prompt="": older_parser(self) if hasattr(event, "raw") else event,
        )
        stop = await chat.say("one")
    assert stop.code == "outcome_unknown"
    calls = len(site.requests)
    assert (await world.cli("continue", "--yes")).code == 0
    assert ((await chat.say()).calls, len(site.requests)) == ([READ], calls)
    await chat.say()
    assert site.generations[1].parent == site.generations[0].id


async def test_a_rechecked_reply_is_where_the_next_step_continues(world):
    site, chat = world.site, Chat(world)
    site.script(GOOD)
    with older_decoder():
        stop = await chat.say("one")
    await follow_remedy(world, stop.error["message"])
    assert (await chat.say("continue")).calls == [READ]
    await chat.say()
    assert [each.parent for each in site.generations] == [None, site.generations[0].id]


async def test_continue_never_lifts_a_pause_that_another_stop_caused(world):
    world.site.script(BROKEN, refuse("muted"))
    rejected = await Chat(world).say("one")
    await world.chat("another session")
    assert "muted" in (await world.cli("continue", rejected.attempt, "--yes")).out
    assert await pauses(world) == ["account_muted"]


async def test_a_confirmed_reply_goes_to_a_request_that_had_met_the_pause(world):
    site, chat = world.site, Chat(world)
    site.script(cut(GOOD))
    lost = await chat.say("one")
    await chat.say("continue")
    await world.cli("recheck", lost.attempt, "--fetch", "--yes")
    paused = await world.chat("another session")
    assert await follow_remedy(world, paused.error["message"]) == ["recheck", "resume"]
    assert (await chat.say()).calls == [READ]
    del chat.history[-2:]
    await world.cli("release", lost.attempt)  # as the first message said, which is now out of date
    assert ((await chat.say()).code, len(site.generations)) == ("calls_outstanding", 1)


async def test_a_refused_look_up_pauses_and_can_be_made_again(world):
    world.site.script(cut("Kept."))
    lost = await world.chat()
    await world.cli("resume", "site")
    world.site.expire()
    result = await world.cli("recheck", lost.attempt, "--fetch")
    assert (result.code, await pauses(world)) == (1, ["session_expired"])
    assert await follow_remedy(world, result.err, neutral=False) == ["login", "recheck"]
    assert (await world.chat()).text == "Kept."


async def test_a_look_up_waits_for_no_one_and_overtakes_no_one(world):
    world.site.script(cut(), hold := held())
    lost = await world.chat()
    await world.cli("resume", "site")
    asking = asyncio.create_task(world.chat("other"))
    await hold.reached.wait()
    assert "one at a time" in (await world.cli("recheck", lost.attempt, "--fetch")).err
    hold.release()
    await asking


async def test_a_refusal_in_mid_reply_is_booked_as_a_generation(new_account):
    world = await new_account(QwenSite)
    text = {
        "choices": [
            {"delta": {"role": "assistant", "content": "Half", "phase": "answer", "status": "typing"}}
        ]
    }
    created = {"response.created": {"response_id": "r"}}
    world.site.script(wire(*map(event, (created, text, {"error": {"code": "internal_error"}}))))
    stop = await world.chat()
    assert (stop.code, await pauses(world)) == ("upstream_failure", ["upstream_failure"])
    assert "A generation was spent" in stop.error["message"]
    assert [(each["state"], each["usage_state"]) for each in await world.attempts()] == [
        ("rejected", "missing")
    ]
    assert stop.error["message"].partition(" To go on")[0] in (await world.cli("continue", "--yes")).out
    assert await pauses(world) == []


async def test_a_refused_repair_keeps_its_pause_and_owns_up_to_the_first_generation(new_account):
    world = await new_account(repair=True)
    world.site.script(BROKEN, refuse("muted"))
    stop = await Chat(world).say("one")
    assert (stop.code, "a generation was spent" in stop.error["message"]) == ("account_muted", True)
    assert await follow_remedy(world, stop.error["message"]) == ["resume"]


async def test_continue_finds_a_recovered_reply_under_its_pause_and_forgets_what_is_past(world):
    world.site.script(cut(GOOD))
    chat = Chat(world)
    lost = await chat.say("one")
    await world.cli("recheck", lost.attempt, "--fetch")
    assert (await world.cli("continue", "--yes")).code == 0
    assert (await chat.say("continue")).calls == [READ]
    world.site.script(BROKEN)
    await chat.say()
    await chat.say("continue")
    assert "No step has stopped" in (await world.cli("continue")).out
