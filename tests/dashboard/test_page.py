"""The dashboard in real Chromium. The tests share one tab, and those that only look share one bridge."""

import asyncio
import json
import re
from contextlib import asynccontextmanager
from itertools import product

import pytest
import pytest_asyncio
from aiohttp import web
from aiohttp.test_utils import TestServer

from onceway._core.clock import MINUTE
from tests.dashboard import month
from tests.dashboard.browser import Tab, chromium
from tests.dashboard.visitor import visit
from tests.support.accounts import Chat, on_account
from tests.support.clock import until
from tests.support.faults import older_decoder
from tests.support.markup import GOOD
from tests.support.sites import cut as site_cut
from tests.support.sites import refuse
from tests.support.upstream import A_CALL, Upstream, cut, held, say, status
from tests.support.world import TOOLS, World, openai, user

pytestmark = pytest.mark.asyncio(loop_scope="module")
shared = pytest_asyncio.fixture(scope="module", loop_scope="module")
own = pytest_asyncio.fixture(loop_scope="module")

MARKUP = """</title></pre>"'><img src=x onerror=alert(1)><i id=planted>{{ 7*7 }}"""
HOSTILE = f"{MARKUP}\x1b[2J\u202e"
SHOWN = f"{MARKUP}\\x1b[2J\\u202e"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 360, "height": 700}
A_TIME = re.compile(r"[A-Z][a-z]{2} \d+, (\d{4}, )?\d\d:\d\d(:\d\d)? [A-Z]{3}\S*")
MAIN = month.TITLES[0]


@shared
async def only_tab():
    async with chromium() as browser:
        yield Tab(await (await browser.new_context()).new_page())


@own
async def tab(only_tab):
    await only_tab.page.set_viewport_size(WIDE)
    only_tab.faults.clear()
    yield only_tab
    assert only_tab.faults == []


@shared
async def worked(tmp_path_factory):
    async with month.bridge(tmp_path_factory.mktemp("home")) as world:
        world.made = await month.fill(world, days=1)
        yield world


@own
async def full(tab, worked):
    if not tab.page.url.startswith(f"{worked.origin}/"):
        await tab.open(worked)
    return tab


@asynccontextmanager
async def watched(tab, home, top=None, **settings):
    async with (
        Upstream() as upstream,
        World(home, {"work": openai(upstream, **settings)}, **top or {}) as world,
    ):
        await tab.open(world)
        yield world, upstream


def views(made):
    tasks = (f"task?id={each}" for each in (made.broke, made.rejected))
    attempts = (f"attempt?id={each}" for each in (made.unparsed, made.rejected))
    return ("overview", "stops", "tasks", *tasks, "usage", "usage?by=task", "attempts", *attempts)


async def test_tasks_go_by_their_names_and_are_searched_and_filtered_by_keyboard(full, worked):
    tab, main = full, worked.made.main
    assert main.session not in await tab.go("tasks")
    first, *nested = await tab.texts(f'tbody:has-text("{MAIN}") tr')
    assert re.match(f"{MAIN} recovered {A_TIME.pattern} Claude Code {main.folder} 1 cache break 11 ", first)
    assert [each[:10] for each in nested] == ["Subagent 1", "Subagent 2"]

    async def finds(*titles):
        await tab.page.get_by_text(f"{len(titles)} task{'s' * (len(titles) != 1)} found").wait_for()
        assert await tab.texts(".title") == list(titles)

    await tab.reach("#search")
    await tab.page.keyboard.type("REDIRECT")
    await finds(MAIN)
    await tab.press("Control+a", "Delete")
    await tab.reach("#outcome")
    await tab.press("s")
    await finds(month.LOST, month.TITLES[1])
    await tab.press("Shift+Tab", *"official/deepseek-v")
    await finds(month.LOST)
    await tab.reach(".title a")
    await tab.press("Enter")
    await tab.page.get_by_text("It stopped at step 3").wait_for()

    today = (await worked.cli("usage", "--json")).json["until"]
    await tab.go("tasks")
    await tab.page.fill("#since", today)
    await finds(month.LOST, month.TITLES[1], MAIN)
    assert "No task fits" in await tab.go("tasks?until=2020-01-01")


async def test_a_task_has_each_steps_tools_and_cost_and_why_it_took_more_than_one_attempt(full, worked):
    tab, made = full, worked.made
    await tab.go(f"task?id={made.broke}")
    assert await tab.page.locator(".steps tbody").count() == 11
    assert re.match(
        r"2 (read|bash|write) \S.* [\d.]+k [\d.]+% [\d.]+k [\d.]+ s CNY 0", await tab.text("#step-2")
    )
    refused, fallback = await tab.texts("#step-1 .tried")
    assert f"router/{month.LONG[0]} refused Provider router is busy" in refused
    assert re.search("Fallback on official/deepseek-flash accepted .* CNY 0", fallback)
    rejected, repair = await tab.texts("#step-9 .tried")
    assert (re.search("invalid JSON. .* CNY 0", rejected) and repair).startswith("Repair on")
    assert re.search(
        r"It first broke at step 8\. Message 4 .* cost CNY [\d.]+ est", await tab.text("#prefix")
    )
    assert (await tab.texts("#costliest a"))[0] == "Step 8"
    assert await tab.page.get_attribute("#step-8", "class") == "costly"

    for link, heading in ((f"#receipt-{made.broke}", "Step 8"), ("#next", "Step 9"), ("#previous", "Step 8")):
        await tab.reach(link)
        await tab.press("Enter")
        await tab.page.get_by_role("heading", name=heading).wait_for()
    await tab.go(f"task?id={made.broke}")
    await tab.page.click("#next-task")
    await tab.page.get_by_role("heading", name=month.TITLES[1]).wait_for()


async def test_usage_has_two_currencies_what_the_bridge_did_and_the_commands_csv(full, worked):
    tab = full
    assert "≈" not in await tab.go("usage")
    assert re.fullmatch(r"CNY [\d.]+ \+ USD [\d.]+ est\.", await tab.text(".tiles .costs"))
    assert await tab.texts("figcaption h3") == ["Cost in CNY", "Cost in USD with estimates"]
    faults, replays, breaks = await tab.texts("#benefits > div")
    assert re.match("Faults survived 2 1 repair and 1 fallback made 1 extra generation, for CNY 0", faults)
    assert re.match("Replays 1 .* worth CNY 0", replays)
    assert re.match(r"Broken cache prefixes 1 .* cost CNY [\d.]+ est", breaks)
    for control, chosen in (("#period-1", "#period-1"), ("#group-by-3", "#group-by-3")):
        await tab.reach(control)
        await tab.press("Enter")
        await tab.page.wait_for_selector(f"{chosen}[aria-current]")
    async with tab.page.expect_download() as saving:
        await tab.press("Tab", "Tab", "Enter")
    printed = (await worked.cli("usage", "--by", "task", "--days", "1", "--csv")).out
    assert (await (await saving.value).path()).read_text(encoding="utf-8") == f"\ufeff{printed}"
    assert MAIN in printed

    first = (await worked.cli("usage", "--json")).json["groups"][0]["day"]
    for field in ("#since", "#until"):
        await tab.page.fill(field, first)
    await tab.press("Enter")
    await tab.page.locator(f'#groups:not(:has-text("{MAIN}"))').wait_for()
    assert len(await tab.texts("#groups tbody tr")) == 3


async def test_a_fault_is_marked_in_sight_and_dsmls_bars_need_no_font(full, worked):
    tab = full
    assert "in call 1, at line 1, column 9038" in await tab.go(f"attempt?id={worked.made.unparsed}")
    mark, around = [await tab.page.locator(each).bounding_box() for each in ("mark", "#call-1")]
    assert await tab.text("mark") == '"mode": "append"}'
    assert around["y"] < mark["y"] < around["y"] + around["height"]

    await tab.go(f"attempt?id={worked.made.rejected}")
    assert await tab.page.text_content("#reply") == month.BAD
    drawn = await tab.page.locator("#reply .dsml").evaluate_all(
        "(all) => all.map(getComputedStyle).map((each) => [each.webkitTextFillColor, each.backgroundImage])"
    )
    assert {(ink, image[:15]) for ink, image in drawn} == {("rgba(0, 0, 0, 0)", "linear-gradient")}
    assert len(drawn) == month.BAD.count("｜")


async def test_a_stops_card_and_its_dialog_give_one_account(full, worked):
    tab = full
    for address, count in (("overview", 3), (f"task?id={worked.made.rejected}", 1)):
        await tab.go(address)
        cards = await tab.page.locator(".stops article").all()
        assert len(cards) == count
        for card in cards:
            await card.get_by_role("button").press("Enter")
            await tab.page.wait_for_selector("dialog[open]")
            title, message = await tab.text("#way-title"), await tab.text("#way-title + p")
            assert re.match(
                f"{title} (\\w+ )?{re.escape(message)}", " ".join((await card.inner_text()).split())
            )
            assert "nothing was sent" not in await tab.text("dialog")
            await tab.press("Escape")


async def test_a_narrow_window_cuts_nothing_and_every_time_has_its_date_and_zone(full, worked):
    tab = full
    await tab.page.set_viewport_size(NARROW)
    for address in views(worked.made):
        shown = await tab.go(address)
        assert await tab.too_wide() == [], address
        assert len(re.findall(r"(?<![\d:+-])\d\d:\d\d", shown)) == len(A_TIME.findall(shown)), address
        assert "usage" in address or A_TIME.search(shown), address
    await tab.go("usage")
    assert {f"router/{each}" for each in month.LONG} < set(await tab.texts("#groups .key"))


async def test_axe_finds_nothing_in_either_theme(full, worked):
    tab, background = full, "getComputedStyle(document.body).backgroundColor"
    await tab.go("overview")
    assert await tab.violations() == []
    light = await tab.page.evaluate(background)
    await tab.page.press("#theme", "Enter")
    await tab.go(f"task?id={worked.made.broke}")
    assert (await tab.violations(), await tab.page.evaluate(background) != light) == ([], True)
    await tab.page.press("#theme", "Enter")


@pytest.mark.soak
async def test_axe_finds_nothing_in_any_view_of_a_month_at_any_width_or_theme(tab, tmp_path):
    async def sweep(addresses):
        for size, scheme, address in product((WIDE, NARROW), ("dark", "light"), addresses):
            await tab.page.set_viewport_size(size)
            await tab.page.emulate_media(color_scheme=scheme)
            await tab.go(address)
            assert (await tab.violations(), await tab.too_wide()) == ([], []), (address, size, scheme)
            if address == "stops" and await tab.page.locator("[data-ask]").count():
                await tab.page.click("[data-ask]")
                await tab.page.wait_for_selector("dialog[open]")
                assert await tab.violations() == [], (size, scheme)

    async with month.bridge(tmp_path) as world:
        await tab.open(world)
        await sweep(("overview", "stops", "tasks", "usage", "attempts"))
        made = await month.fill(world, days=28)
        await tab.open(world)
        await sweep(views(made))


async def test_a_new_user_sees_an_unknown_model_then_a_wait_and_cancels_by_keyboard(tab, tmp_path):
    async with watched(tab, tmp_path, max_wait=60) as (world, upstream):
        assert (await world.chat(model="gpt-9")).status == 404
        await tab.page.get_by_text("The model gpt-9 is not one").wait_for()  # the view is live
        for view in ("tasks", "usage", "attempts"):
            assert "Ask for one such as: work/m1." in await tab.go(view)

        world.clock.advance(1)
        upstream.script(status(429, headers={"Retry-After": "30"}), slow := held(say("Done.")))
        asking = asyncio.create_task(Chat(world).say("Mend the importer"))
        await until(lambda: world.clock.waiting_for(30))
        assert "Turned away" not in await tab.go("overview")
        assert "since work was busy: 30 s to go Mend the importer" in await tab.text("#running")
        world.clock.advance(30)
        await slow.reached.wait()
        assert "Waiting for work to reply" in await tab.go("overview")
        await tab.reach("[id^=cancel-]")
        await tab.press("Enter")
        await tab.page.wait_for_selector("dialog[open]")
        await tab.press("Tab", "Tab", "Enter")
        assert ((await asking).code, upstream.generations) == ("cancelled", 2)
        await tab.page.locator("#running").wait_for(state="detached")
        assert "Waiting for you" not in await tab.text("main")


async def test_every_open_stop_is_listed_until_it_is_over(tab, tmp_path):
    async def listed():
        await tab.go("overview")
        ids = await tab.page.locator("[id^=waiting-]").evaluate_all("(all) => all.map((each) => each.id)")
        return {each.removeprefix("waiting-") for each in ids}

    async with watched(tab, tmp_path, repair=False, max_attempts=1) as (world, upstream):
        upstream.script(*[status(400)] * 4, *[say(calls=[("erase", {})])] * 2, cut())
        chats = [Chat(world, f"task {number}") for number in range(7)]
        stops = [(await chat.say("Do it.")).attempt for chat in chats]
        title = [{"role": "system", "content": "You are a title generator"}, user("Do it.")]
        assert not (await world.chat(title, prompt_cache_key="task 0")).code
        assert await listed() == set(stops)
        assert (await world.cli("continue", stops[4], "--yes")).code == 0
        await chats[0].say("Go on.")
        assert await listed() == set(stops) - {stops[0], stops[4]}
        world.clock.advance(11 * MINUTE)
        assert await listed() == set(stops[1:4])
        assert ["Way on" in await tab.go(f"task?id={each}") for each in stops[3:6]] == [True, False, False]


async def test_a_prefix_is_broken_by_arguments_alone_and_unknown_with_nothing_to_compare(tab, tmp_path):
    async with watched(tab, tmp_path) as (world, upstream):
        upstream.default, chat, states = say(calls=[A_CALL]), Chat(world), []
        for number in range(4):
            if number == 3:
                chat.history[2]["tool_calls"][0]["function"]["arguments"] = '{"path": "b.py"}'
            await tab.go(f"task?id={(await chat.say(None if number else 'Do it.')).attempt}")
            states.append(await tab.text("#prefix .badge"))
        assert states == ["unknown", "unbroken", "unbroken", "broken"]


async def test_a_pause_is_lifted_by_keyboard_and_a_revoked_page_is_cleared(tab, tmp_path):
    async with on_account(tmp_path) as world:
        chat, page = Chat(world), tab.page
        world.site.script(site_cut(), refuse("rate_limit"))
        await chat.say("A private title")
        await tab.open(world)
        assert (page.url, await page.evaluate("document.cookie")) == (f"{world.origin}/", "")
        meter = page.get_by_role("meter", name="Generations, hour")
        assert await meter.get_attribute("aria-valuetext") == "1/2000"
        assert "nothing was sent" not in await tab.text("#waiting")
        await tab.reach("[id^=waiting-]")
        await tab.press("Enter")
        await page.locator("dialog[open]:has-text('onceway resume site')").wait_for()
        await tab.press("Tab", "Tab", "Enter")
        await page.get_by_text("Resumed site").wait_for()
        await page.locator("#waiting").wait_for(state="detached")
        assert len(world.site.generations) == 1

        assert (await chat.say("continue")).code == "quota_exceeded"
        await page.click("#live")
        await page.click("[id^=waiting-]")
        await page.wait_for_selector("dialog[open]")
        await world.cli("dashboard", "--revoke")
        await page.locator("main :text('Open the dashboard from your terminal')").wait_for()
        assert not re.search("A private title|Quota exceeded|Resumed", await page.content())
    await page.get_by_text("The bridge does not answer").wait_for()


async def test_hostile_titles_names_errors_and_replies_stay_text(tab, tmp_path):
    async with watched(tab, tmp_path, models=[MARKUP], decode_text=True, repair=False) as (world, upstream):
        upstream.script(
            say(calls=[(MARKUP, {"command": HOSTILE})]),
            say(f"{HOSTILE}\ud83d\n{GOOD.replace('read', 'erase')}{HOSTILE}"),
            status(400, {"error": {"message": f"`{HOSTILE}`"}}),
            say(f"{HOSTILE}\n{GOOD.replace('a.py', MARKUP)}"),
        )
        fields = {"model": MARKUP, "prompt_cache_key": HOSTILE, "tools": TOOLS, MARKUP[:40]: MARKUP}
        folder = {"role": "system", "content": f"Working directory: {HOSTILE}"}
        await world.chat([folder, user(HOSTILE)], headers={"User-Agent": "opencode/1"}, **fields)
        rejected, refused = [(await world.chat(text, **fields)).attempt for text in ("one", "two")]
        with older_decoder():
            recoverable = (await world.chat("three", **fields)).attempt
        await world.chat(model=f"{MARKUP}?")
        for address, count in (
            ("attempts", 9),
            (f"attempt?id={rejected}", 4),
            (f"tasks?search={MARKUP}", 3),
            (f"attempt?id={refused}", 3),
            ("usage", 3),
            ("usage?by=task", 3),
            (f"task?id={rejected}", 9),
            (f"attempt?id={MARKUP}", 1),
            ("overview", 6),
        ):
            assert (await tab.go(address)).count(MARKUP) >= count, address
            assert not re.search("[\x1b\u202e]", await tab.page.content()), address
            assert await tab.page.locator("img, #planted").count() == 0, address
        await tab.page.click(f"#waiting-{recoverable}")
        offered = await tab.page.text_content("dialog[open]")
        assert (SHOWN in offered, json.dumps(MARKUP) in offered) == (True, True)
        assert await tab.page.locator("img, #planted").count() == 0


async def test_with_titles_off_no_title_or_folder_is_stored_or_shown(tab, tmp_path):
    async with watched(tab, tmp_path, {"titles": False}) as (world, _):
        chat = Chat(world, "s1", system="Working directory: /srv/private")
        only = (await chat.say("A private title", headers={"User-Agent": "opencode/1"})).attempt
        for view in (
            "overview",
            "tasks",
            "usage?by=task",
            "attempts",
            f"task?id={only}",
            f"attempt?id={only}",
        ):
            shown = await tab.go(view)
            assert ("private" in shown, "OpenCode task of Nov" in shown) == (False, True), view
        assert not any(b"private" in path.read_bytes() for path in world.home.glob("onceway.db*"))


async def test_a_page_on_another_loopback_port_can_neither_act_nor_read(tab, tmp_path):
    cookies = []

    async def neighbour(request):
        cookies.append(request.headers.get("Cookie"))
        return web.Response(text="<body>Another app</body>", content_type="text/html")

    app = web.Application()
    app.router.add_get("/", neighbour)
    async with on_account(tmp_path) as world, TestServer(app) as server:
        world.site.script(refuse("rate_limit"))
        way = json.dumps(await (await visit(world)).way((await world.chat()).attempt))
        other, action = f"http://127.0.0.1:{server.port}", f"{world.origin}/dashboard/continue"
        await tab.open(world)
        page = tab.page
        await page.goto(other)
        outcomes = await page.evaluate(
            """([origin, action, body]) => Promise.all([
                fetch(action, {method: "POST", body, credentials: "include", mode: "no-cors"}),
                fetch(action, {method: "POST", body, credentials: "include"}),
                fetch(`${origin}/dashboard/overview`, {credentials: "include"}),
            ].map((each) => each.then((answer) => answer.text(), () => "")))""",
            [world.origin, action, way],
        )
        assert (outcomes, await page.evaluate("localStorage.length")) == (["", "", ""], 0)
        async with page.expect_event("console", lambda said: "frame-ancestors" in said.text):
            await page.set_content(f'<iframe src="{world.origin}/"></iframe>')
        tab.faults.clear()
        # The browser hands that port the cookie, which is why the cookie alone must not be enough.
        assert cookies[0].startswith("onceway-")
        replayed = await world.call(
            "POST", "/dashboard/continue", way.encode(), token=None, headers={"Cookie": cookies[0]}
        )
        assert (replayed.status, len((await world.admin("GET", "/status")).json["pauses"])) == (403, 1)
