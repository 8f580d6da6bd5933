"""Through the bridge, over HTTP and in a tab: a client gets the model's whole text, or a stop."""

import asyncio
import re
from functools import partial

import pytest

from onceway._core.wording import is_neutral
from onceway._providers.sites.line import TRAILER_SECONDS
from tests.support.accounts import Chat, follow_remedy, on_account
from tests.support.clock import until
from tests.support.faults import older_decoder
from tests.support.sites import ANSWER, SITES, DeepSeekSite, QwenSite, cut, held, reply
from tests.support.tabs import PAGES, GlmPage, QwenPage, SimulatedTab

IN_A_TAB = {page: partial(SimulatedTab, page) for page in PAGES}
EVERY_SITE = {site.kind: site for site in SITES} | {f"{page.kind}-tab": tab for page, tab in IN_A_TAB.items()}


@pytest.fixture(params=EVERY_SITE.values(), ids=EVERY_SITE)
async def world(request, tmp_path):
    async with on_account(tmp_path, request.param) as made:
        yield made


async def pauses(world):
    return [each["code"] for each in (await world.admin("GET", "/status")).json["pauses"]]


async def recovered(world, stop):
    await world.cli("recheck", stop.attempt, "--yes")
    return (await world.states())[-1] == "accepted"


async def test_the_sites_own_tool_never_passes_for_the_clients(world):
    for tool, fields in [("code", {"search": True}), ("search", {"stream": True})]:
        world.site.script(reply("Tests pass", tool=tool))
        chat = Chat(world, tool)
        stop = await chat.say("Run the tests.", **fields)
        message = stop.error["message"]
        assert (stop.code, "its own tool" in message, is_neutral(message)) == ("upstream_failure", True, True)
        assert (await recovered(world, stop), await pauses(world)) == (False, [])
    assert (await chat.say("Use my tools.")).text == ANSWER
    assert (await world.states(), len(world.site.generations)) == (["rejected", "rejected", "accepted"], 3)


async def test_a_search_that_was_turned_on_and_a_chat_without_tools_are_delivered(world):
    world.site.default = reply("Herons wade.", "Look it up.", tool="search", piece=5)
    assert (await Chat(world).say("Herons?", search=True, stream=True)).text == "Herons wade."
    for tool in ("search", "code"):
        world.site.script(reply("Herons wade.", tool=tool))
        assert (await world.chat(f"Use {tool}.")).text == "Herons wade."
    with older_decoder():
        stop = await Chat(world, "other").say("Herons?", search=True)
    assert await recovered(world, stop)


async def test_text_after_the_ending_is_not_accepted_in_the_same_read_or_a_later_one(world):
    late = reply("Good", late=" day")
    for stream, behaviour in [(False, late), (True, hold := held(late, after=-1))]:
        world.site.script(behaviour)
        asking = asyncio.create_task(world.chat(f"Greet {stream}.", stream=stream))
        if behaviour is hold:
            await hold.reached.wait()
            await until(lambda: world.clock.waiting_for(TRAILER_SECONDS))
            hold.release()
        stop = await asking
        assert (stop.code, await recovered(world, stop)) == ("outcome_unknown", False)
        await follow_remedy(world, stop.error["message"])


async def test_an_unknown_frame_is_noted_and_skipped_unless_it_holds_text(world):
    world.site.script(reply("Good day", unknown={"percent": 50}), reply("Good", unknown={"content": " day"}))
    answer = await world.chat()
    (rule,) = (await world.cli("show", answer.attempt, "--json")).json["rules"]
    assert (answer.text, await pauses(world)) == ("Good day", [])
    assert re.fullmatch("skipped-frame:.*progress", rule)
    stop = await world.chat("Again.")
    assert (stop.code, await recovered(world, stop)) == ("outcome_unknown", False)


@pytest.mark.parametrize("site", [QwenSite, IN_A_TAB[QwenPage]], ids=["http", "tab"])
async def test_qwens_answer_to_a_call_of_the_clients_tool_is_rejected(tmp_path, site):
    async with on_account(tmp_path, site) as world:
        world.site.default = reply("I have no tools.", tool="client's")
        for asking in (Chat(world).say("Read a.py.", stream=True), world.chat()):
            stop = await asking
            assert (stop.code, "read" in stop.error["message"]) == ("upstream_failure", True)
            assert (await recovered(world, stop), await pauses(world)) == (False, [])


async def test_glms_edits_give_the_whole_answer(tmp_path):
    text = "Good 😀 day, 𠮷 all"
    async with on_account(tmp_path, IN_A_TAB[GlmPage]) as world:
        world.site.default = reply(text, "Hm 🤔\nYes.", piece=4)
        for stream in (False, True):
            answer = await world.chat(f"Greet {stream}.", stream=stream)
            assert (answer.text, answer.message["reasoning_content"]) == (text, "Hm 🤔\nYes.")


@pytest.mark.parametrize("search", [False, True])
async def test_a_reply_from_the_sites_history_is_held_to_the_same_rule(tmp_path, search):
    async with on_account(tmp_path, DeepSeekSite) as world:
        world.site.script(cut(reply("Tests pass", tool="search")))
        stop = await Chat(world).say("Run the tests.", search=search)
        await world.cli("recheck", stop.attempt, "--fetch", "--yes")
        assert await world.states() == ["accepted" if search else "rejected"]


@pytest.mark.parametrize("site", [DeepSeekSite, QwenSite])
async def test_a_deleted_chat_pauses_nothing_and_an_import_goes_on(tmp_path, site):
    async with on_account(tmp_path, site) as world:
        await (chat := Chat(world)).say("one")
        world.site.chats.clear()
        stop = await chat.say("two")
        assert (stop.code, await pauses(world), len(world.site.generations)) == ("unknown_history", [], 1)
        await follow_remedy(world, stop.error["message"])
        assert ((await chat.say()).text, len(world.site.chats)) == (ANSWER, 1)


async def test_an_answer_in_place_of_deepseeks_expert_names_the_model_to_choose(tmp_path):
    async with on_account(tmp_path, DeepSeekSite) as world:
        world.site.has_expert = False
        stop = await world.chat(model="deepseek-expert")
        assert re.search("may have withdrawn.*deepseek-chat", stop.error["message"])
