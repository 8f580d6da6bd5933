"""What holds on every account provider."""

import asyncio
import logging

from tests.support.accounts import Chat, follow_remedy
from tests.support.markup import BROKEN, GOOD, LOOP, READ
from tests.support.world import user


async def test_a_tool_task_stays_in_one_conversation_and_sends_only_what_is_new(any_account):
    site, chat = any_account.site, Chat(any_account)
    site.script(GOOD, "It is empty.")
    assert (await chat.say("Read a.py.", stream=True)).calls == [READ]
    assert (await chat.say()).text == "It is empty."
    first, second = site.generations
    assert first.conversation == second.conversation
    assert all(part in first.prompt for part in ("Be brief.", "Read a.py.", "The read tool."))
    assert "RESULT" in second.prompt
    assert not any(part in second.prompt for part in ("Be brief.", "Read a.py.", "The read tool."))


async def test_identical_requests_share_one_generation_whatever_their_sampling(any_account):
    retry = {"x-stainless-retry-count": "1"}
    answers = await asyncio.gather(*(any_account.chat(max_tokens=n + 1, headers=retry) for n in range(5)))
    assert len(any_account.site.generations) == len({answer.attempt for answer in answers}) == 1
    receipt = (await any_account.cli("show", answers[0].attempt, "--json")).json["receipt"]
    assert "ignored `max_tokens`" in receipt["notes"]


async def test_outstanding_calls_are_not_given_twice(any_account):
    site, chat = any_account.site, Chat(any_account)
    site.default = GOOD
    await chat.say("Read a.py.")
    del chat.history[2:]
    stop = await chat.say()
    assert (stop.code, len(site.generations)) == ("calls_outstanding", 1)
    assert (await any_account.cli("continue", "--yes")).code == 0
    assert (await chat.say()).calls == [READ]


async def test_a_rejected_reply_is_not_repaired_and_pauses_nothing(any_account):
    site, chat = any_account.site, Chat(any_account)
    site.script(f"Looking.\n\n{BROKEN}", GOOD)
    stop = await chat.say("Read a.py.", stream=True)
    assert (stop.status, stop.code, len(site.generations)) == (400, "invalid_tool_response", 1)
    assert await follow_remedy(any_account, stop.error["message"]) == ["continue"]
    assert (await chat.say("continue")).calls == [READ]


async def test_a_repair_stays_in_its_conversation(new_account, simulator):
    world = await new_account(simulator, repair=True)
    world.site.script(BROKEN, GOOD, "Done.")
    chat = Chat(world)
    assert (await chat.say("Read a.py.")).calls == [READ]
    await chat.say()
    assert len({each.conversation for each in world.site.generations}) == 1
    assert "Nothing ran" in world.site.generations[1].prompt
    assert [each["purpose"] for each in await world.attempts()] == ["answer", "repair", "answer"]


async def test_a_loop_pauses_until_resume(any_account):
    any_account.site.script(LOOP)
    stop = await Chat(any_account).say("Read a.py.")
    assert stop.code == (await any_account.chat("other")).code == "stream_repeated_tool_framing"
    assert len(any_account.site.generations) == 1
    assert await follow_remedy(any_account, stop.error["message"]) == ["resume"]


async def test_new_chats_and_generations_are_counted(new_account, simulator):
    world = await new_account(simulator, budget={"chats_per_hour": 1, "generations_per_hour": 2})
    chat = Chat(world)
    await chat.say("one")
    assert "`chats_per_hour`" in (await world.chat("another chat")).error["message"]
    await chat.say("two")
    stop = await chat.say("three")
    assert (stop.code, len(world.site.generations)) == ("local_budget_exceeded", 2)
    assert "`onceway budget set site --preset extended`" in stop.error["message"]
    await follow_remedy(world, stop.error["message"])
    assert not (await chat.say()).code


async def test_an_image_becomes_a_placeholder_and_no_text_is_logged(any_account, caplog):
    caplog.set_level(logging.DEBUG)
    any_account.site.script("PRIVATE REPLY")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    await any_account.chat([user([{"type": "text", "text": "PRIVATE PROMPT"}, image])])
    assert "[image omitted" in any_account.site.generations[0].prompt
    assert "accepted" in caplog.text
    assert "PRIVATE" not in caplog.text
    assert getattr(any_account.site, "token", "no token") not in caplog.text


async def test_only_kimis_models_are_marked_experimental(any_account):
    expected = any_account.site.kind == "kimi-web"
    listed = (await any_account.call("GET", "/v1/models")).json["data"]
    assert {each.get("experimental", False) for each in listed} == {expected}
    assert ("Experimental: kimi-" in (await any_account.cli("models")).out) == expected
