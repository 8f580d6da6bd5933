"""Leases, keys and stops, with tabs that the test moves step by step."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial

import aiohttp
import pytest

from onceway._core.wording import is_neutral
from onceway._providers.sites.line import TRAILER_SECONDS
from onceway._providers.tabs import hub, job
from tests.support.accounts import Chat, follow_remedy, on_account, table
from tests.support.clock import until
from tests.support.faults import older_decoder
from tests.support.markup import GOOD, READ
from tests.support.process import ServedWorld
from tests.support.sites import ANSWER, cut, held, refuse, reply, status, wire
from tests.support.sites.qwen import created, delta
from tests.support.tabs import PAGES, GlmPage, GrokPage, QwenPage, SimulatedTab, Tab
from tests.support.tabs.tab import encoded
from tests.support.world import API_TOKEN, World

on_each_page = pytest.mark.parametrize("page", PAGES)
# One of each site's refusals for each code.
REFUSALS = [
    (page, name, code)
    for page in PAGES
    for code, name in {code: name for name, code in page.REFUSALS.items() if name != "full"}.items()
]


@asynccontextmanager
async def by_hand(home, page=GlmPage, world=World):
    async with page() as site, world(home, {"site": table(site)}, model=site.model) as made:
        made.site, made.tab = site, await Tab(made, site).join()
        yield made


@pytest.fixture
async def world(tmp_path):
    async with by_hand(tmp_path) as made:
        yield made


@pytest.fixture
async def served(tmp_path):
    """Starts a bridge with a tab that works by itself."""
    async with AsyncExitStack() as stack:
        yield lambda page, **settings: stack.enter_async_context(
            on_account(tmp_path, partial(SimulatedTab, page), **settings)
        )


def ask(world, text="hello"):
    return asyncio.create_task(world.chat(text))


async def pauses(world):
    return [each["code"] for each in (await world.admin("GET", "/status")).json["pauses"]]


async def after(world, seconds):
    await until(lambda: world.clock.waiting_for(seconds))
    world.clock.advance(seconds)


async def test_without_a_tab_nothing_is_spent_or_paused(world):
    asking = ask(world)
    await after(world, job.TAKE_SECONDS)
    stop = await asking
    assert (stop.status, stop.code, await world.states(), await pauses(world)) == (
        400,
        "tab_missing",
        ["dropped"],
        [],
    )
    assert "`onceway userscript --output DIR`" in stop.error["message"]


@pytest.mark.parametrize(
    ("hitch", "code"),
    [("draft", "tab_draft"), ("attachment", "tab_attachment"), (None, "tab_missing")]
    + [(hitch, "tab_changed") for hitch in ("editor", "button", "observer", "altered", "place")],
)
async def test_each_hitch_is_a_neutral_stop_that_costs_nothing(world, hitch, code):
    asking = ask(world)
    await world.tab.take()
    await world.tab.call("decline", hitch=hitch)
    stop = await asking
    message = stop.error["message"]
    assert (stop.code, is_neutral(message), "login" in message) == (code, True, False)
    assert ("(" in message) == (code == "tab_changed")  # it says what had changed
    assert (await world.states(), await pauses(world)) == (["dropped"], [])
    assert (await world.cli("continue", stop.attempt, "--yes")).code == 0


async def test_of_racing_tabs_and_repeated_calls_one_is_granted_once_the_send_is_on_disk(world):
    tabs = [await Tab(world, world.site).join() for _ in range(4)]
    asking = ask(world)
    offer = await world.tab.offer()
    jobs = await asyncio.gather(*(tab.take(offer) for tab in tabs))
    ((holder, taken),) = [pair for pair in zip(tabs, jobs, strict=True) if pair[1]]
    assert await world.states() == ["reserved"]
    for tab in tabs:
        tab.lease = holder.lease
    assert sum(await asyncio.gather(*(tab.ready() for tab in tabs * 3))) == 1
    assert await world.states() == ["sent"]
    await holder.send(None, taken["text"])
    assert (await asking).text == ANSWER


async def test_a_lease_is_stale_once_its_page_has_left(world):
    asking, old, new = ask(world), world.tab, world.tab.reloaded()
    await old.take()
    await old.call("leave")
    taken = await new.take()
    assert (await old.ready(), await new.ready(), await old.report(b"x")) == (False, True, 409)
    await old.call("leave")
    await new.send(None, taken["text"])
    assert ((await asking).text, await new.ready()) == (ANSWER, False)


async def test_a_job_waits_for_the_tab_that_is_loading_its_chat(world):
    asking, twin = ask(world), world.tab.reloaded()
    offer = await world.tab.offer()
    await world.tab.take(offer)
    polling = asyncio.create_task(twin.call("poll"))
    await until(lambda: world.clock.waiting_for(hub.HOLD_SECONDS))
    await world.tab.call("move")
    for tab in (twin, world.tab, await Tab(world, world.site).join()):
        assert await tab.take(offer) is None
    assert (await world.tab.reloaded().take())["moved"]
    world.clock.advance(job.PREPARE_SECONDS)
    assert ((await asking).code, (await polling)[1]) == ("tab_missing", {"offer": None})


async def test_a_page_that_keeps_reloading_ends_in_a_stop(world):
    asking = ask(world)
    for _ in range(5):
        await (tab := world.tab.reloaded()).take()
        await tab.call("leave")
    assert (await asking).code == "tab_missing"


async def test_no_grant_follows_once_the_client_has_left(world):
    asking = ask(world)
    await world.tab.take()
    watching = asyncio.create_task(world.tab.call("watch"))
    asking.cancel()
    assert ((await watching)[0], await world.tab.ready()) == (409, False)


@pytest.mark.parametrize("how", ["leave", "silence", "gap", "decline", "no answer"])
async def test_what_goes_wrong_after_the_grant_is_unknown_and_never_offered_again(world, how):
    asking, tab = ask(world), world.tab
    taken = await tab.take()
    await tab.ready()
    if how == "silence":
        await after(world, job.SILENCE_SECONDS)
    elif how == "gap":
        await tab.report(number=1)
    elif how == "no answer":
        await tab.report(end=True)
    else:
        await tab.call(how)
    stop = await asking
    assert (stop.code, await pauses(world)) == ("outcome_unknown", ["outcome_unknown"])
    assert await tab.reloaded().take(taken) is None
    assert await follow_remedy(world, stop.error["message"]) == ["release", "resume"]


async def test_a_lease_does_not_outlive_a_killed_bridge(tmp_path):
    async with by_hand(tmp_path, world=ServedWorld) as world:
        asking = ask(world)
        taken = await world.tab.take()
        assert await world.tab.ready()
        await world.kill_and_restart()
        await asyncio.gather(asking, return_exceptions=True)
        assert (await world.tab.take(taken), await world.tab.ready()) == (None, False)
        assert ((await world.chat()).code, await pauses(world)) == ("outcome_unknown", ["outcome_unknown"])


async def test_a_shutdown_lets_the_tab_bring_its_reply(tmp_path):
    async with by_hand(tmp_path, world=ServedWorld) as world:
        asking = ask(world)
        taken = await world.tab.take()
        await world.tab.ready()
        world.process.terminate()
        await until(lambda: "Stopping" in world.log)
        with suppress(aiohttp.ClientError):  # with the reply in, the bridge may go before the last report
            await world.tab.send(None, taken["text"])
        assert ((await asking).text, await world.process.wait()) == (ANSWER, 0)


async def test_a_slow_reply_lives_while_its_page_watches(served):
    world = await served(GlmPage)
    world.site.script(hold := held("Late."))
    asking = ask(world)
    await hold.reached.wait()
    for _ in range(10):
        await after(world, hub.HOLD_SECONDS)
    hold.release()
    assert (await asking).text == "Late."


async def test_a_repeated_note_counts_once_and_the_address_can_name_the_chat(tmp_path):
    async with by_hand(tmp_path, GrokPage) as world:
        chat, tab = Chat(world), world.tab
        asking = asyncio.create_task(chat.say("one"))
        path, body = world.site.request(None, (await tab.take())["text"])
        await tab.ready()
        await tab.report(
            b'{"result":{"modelRes', request={"path": path, "body": encoded(body)}, head={"status": 200}
        )
        await tab.report(b'{"result":{"modelRes', number=0)
        await tab.report(b'ponse":{"message":"Hi."}}}\n', number=1, end=True)
        await tab.report(number=2, path="/c/late")
        assert (await asking).text == "Hi."
        asking = asyncio.create_task(chat.say("two"))
        taken = await tab.take()
        assert taken["chat"] == "late"
        await tab.ready()
        await tab.send("another", taken["text"])
        assert "another chat" in (await asking).error["message"]


async def test_a_wrong_key_origin_or_ticket_is_refused_and_the_key_opens_nothing_else(world):
    tab = world.tab
    wrong = [
        *({"key": key} for key in ("", "wrong", tab.key[:-1], API_TOKEN)),
        *({"headers": {"Origin": origin}} for origin in ("https://example.test", "null", world.origin)),
        {"headers": {"Host": "example.test"}},
        {"origin": "https://example.test"},
        {"ticket": tab.ticket[:-1]},
    ]
    for change in wrong:
        for verb in ("join", "poll"):
            assert (await tab.call(verb, **change))[0] == 403, change
    assert (await tab.call("poll", ticket=""))[0] == 403
    for origin in (world.site.origin, "moz-extension://a", "safari-web-extension://a"):
        assert (await tab.call("join", headers={"Origin": origin}))[0] == 200
    for change in ({"data": "not base64!"}, {"hitch": "new"}, {"number": "1"}, {"head": {}}):
        assert (await tab.call("report", **change))[0] == 400
    others = {"/v1/models": 401, "/admin/status": 403, "/browser/grok/join": 404, "/browser/glm/close": 404}
    for path, expected in others.items():
        assert (await world.call("GET", path, token=tab.key)).status == expected
    preflight = await world.call("OPTIONS", "/browser/glm/join", headers={"Origin": world.site.origin})
    assert "Access-Control-Allow-Origin" not in preflight.headers


@pytest.mark.parametrize(("page", "name", "code"), REFUSALS)
async def test_a_refusal_pauses_until_a_remedy_that_fits_a_tab(served, page, name, code):
    world = await served(page)
    world.site.script(refuse(name))
    stop = await world.chat()
    again = await world.chat("other")
    assert (stop.code, again.code, len(world.site.generations)) == (code, code, 1)
    assert "login" not in again.error["message"] + (await world.cli("continue")).out
    assert await follow_remedy(world, stop.error["message"]) == ["resume"]
    assert (await world.chat()).text == ANSWER


@on_each_page
async def test_a_cut_a_failure_and_a_strange_stream_are_unknown(served, page):
    world = await served(page)
    for behaviour in (cut(), status(502), wire(b'data: {"novel": "shape"}\n\n')):
        world.site.script(behaviour)
        stop = await world.chat()
        assert stop.code == "outcome_unknown"
        await follow_remedy(world, stop.error["message"])
    assert "novel" in (await world.cli("show", stop.attempt, "--part", "evidence")).out


@on_each_page
async def test_a_stored_copy_is_parsed_again_and_the_chat_goes_on(served, page, monkeypatch):
    world = await served(page)
    chat = Chat(world)
    world.site.script(GOOD)
    with older_decoder(), monkeypatch.context() as patch:
        patch.setattr("onceway._providers.sites.reader.rejoin", lambda pieces: "")  # an older parser
        stop = await chat.say("one")
    await follow_remedy(world, stop.error["message"])
    assert (await chat.say()).calls == [READ]
    await chat.say()
    assert [each.parent for each in world.site.generations] == [None, world.site.generations[0].id]


async def test_a_body_that_stays_open_after_its_ending_is_not_waited_for(served):
    world = await served(QwenPage)
    world.site.script(
        lambda asked: wire(created(asked.conversation, "r"), delta("r", "Hi.", status="finished"), end="open")
    )
    asking = ask(world)
    await after(world, TRAILER_SECONDS)
    assert (await asking).text == "Hi."


async def test_what_a_tab_cannot_pass_on_is_noted(served):
    world = await served(GlmPage)
    world.site.script(reply("Yes.", "The tab has thinking on."))
    answer = await world.chat("a\r\nb\ud83d", thinking={"type": "disabled"})
    assert (answer.text, "reasoning_content" in answer.message) == ("Yes.", False)
    assert "a\nb\ufffd" in world.site.generations[0].prompt
    notes = " ".join((await world.cli("show", answer.attempt, "--json")).json["receipt"]["notes"])
    assert ("line ends" in notes, "ignored `thinking`" in notes) == (True, True)
