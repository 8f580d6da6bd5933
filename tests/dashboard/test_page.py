"""The dashboard in real Chromium. Each test makes many checks, since a browser is slow to start."""

import asyncio
import json

from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.dashboard import month
from tests.dashboard.browser import chromium, link
from tests.dashboard.visitor import visit
from tests.support.accounts import Chat, on_account
from tests.support.faults import older_decoder
from tests.support.markup import GOOD
from tests.support.sites import held, refuse
from tests.support.upstream import say, status
from tests.support.world import TOOLS

MARKUP = """</title></pre>"'><img src=x onerror=alert(1)><i id=planted>{{ 7*7 }}"""
HOSTILE = f"{MARKUP}\x1b[2J\u202e"
SHOWN = f"{MARKUP}\\x1b[2J\\u202e"


async def opened(browser, world, **options):
    """A page that came by the link. `faults` gathers errors, breaches of policy and outside requests."""
    page = await (await browser.new_context(**options)).new_page()
    page.faults = faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.on("request", lambda sent: sent.url.startswith(f"{world.origin}/") or faults.append(sent.url))
    page.link = await link(world)
    await page.goto(page.link)
    await page.get_by_role("heading", name="Providers").wait_for()
    return page


async def go(page, address, sign):
    """Returns the view's text, once it has this element."""
    await page.goto(f"{page.url.partition('#')[0]}#{address}")
    await page.locator(sign).first.wait_for()
    return await page.text_content("main")


async def test_open_the_link_watch_a_request_arrive_and_resume_a_paused_provider_by_keyboard(tmp_path):
    async with on_account(tmp_path) as world, chromium(world.origin) as browser:
        page, chat = await opened(browser, world), Chat(world, "my-task")
        assert (page.url, await page.evaluate("document.cookie")) == (f"{world.origin}/", "")

        world.site.script(slow := held("Done."), refuse("rate_limit"))
        asking = asyncio.create_task(chat.say("one"))
        await page.locator("tr:has-text('my-task') .badge.sent").wait_for()
        await page.focus("tr a")
        slow.release()
        await page.locator("tr:has-text('my-task') .badge.accepted").wait_for()
        assert await page.evaluate("document.activeElement.id") == f"receipt-{(await asking).attempt}"

        assert (await chat.say("two")).code == "quota_exceeded"
        await page.get_by_text("site is paused").first.wait_for()
        meter = page.get_by_role("meter", name="Generations, hour")
        assert await meter.get_attribute("aria-valuetext") == "2/2000"
        await page.focus("[id^=stop-task-]")
        for key in ("Tab", "Enter"):
            await page.keyboard.press(key)
        await page.locator("dialog[open]:has-text('onceway resume site')").wait_for()
        assert (await world.admin("GET", "/status")).json["pauses"]
        for key in ("Tab", "Tab", "Enter"):
            await page.keyboard.press(key)
        await page.get_by_text("Resumed site").wait_for()
        await page.locator(".badge.paused").wait_for(state="detached")
        assert len(world.site.generations) == 2
        assert not (await chat.say("continue")).code
        assert page.faults == []

        stranger = await browser.new_page()
        await stranger.goto(page.link)
        await stranger.get_by_text("Open the dashboard from your terminal").wait_for()
        assert "my-task" not in await stranger.content()

        port = int(world.origin.rpartition(":")[2])
        await world.stop()
        await page.get_by_text("The bridge does not answer").wait_for()
        await world.start(port)
        await page.get_by_text("The bridge does not answer").wait_for(state="detached")
        assert "my-task" in await page.text_content("main")


async def test_hostile_names_errors_and_replies_stay_text(new_world, upstream):
    world = await new_world(models=[MARKUP], tools="dsml", repair=False)
    upstream.script(
        say(f"{HOSTILE}\ud83d\n{GOOD.replace('read', 'erase')}{HOSTILE}"),
        status(400, {"error": {"message": f"`{HOSTILE}`"}}),
        say(f"{HOSTILE}\n{GOOD.replace('a.py', MARKUP)}"),
    )
    fields = {"model": MARKUP, "prompt_cache_key": HOSTILE, "tools": TOOLS, MARKUP[:40]: MARKUP}
    rejected, refused = [(await world.chat(text, **fields)).attempt for text in (MARKUP, "two")]
    with older_decoder():
        recoverable = (await world.chat("three", **fields)).attempt
    async with chromium(world.origin) as browser:
        page = await opened(browser, world)
        for address, sign, count in (
            ("attempts", "#stops", 6),
            (f"attempt?id={rejected}", "mark", 4),
            ("tasks", "th:text('Cache prefix')", 1),
            (f"attempt?id={refused}", ".quoted", 3),
            ("usage", ".chart svg", 5),
            (f"task?id={rejected}", ".timeline", 4),
            (f"attempt?id={MARKUP}", ".empty", 1),
            ("overview", ".providers", 6),
        ):
            assert (await go(page, address, sign)).count(MARKUP) >= count, address
            whole = await page.content()
            assert ("\x1b" in whole, "\u202e" in whole) == (False, False), address
            assert await page.locator("img, #planted").count() == 0, address
        await page.click(f"#waiting-{recoverable}")
        offered = await page.text_content("dialog[open]")
        assert (SHOWN in offered, json.dumps(MARKUP) in offered) == (True, True)
        assert await page.locator("img, #planted").count() == 0
        assert [each for each in page.faults if "409" not in str(each)] == []


async def test_a_page_on_another_loopback_port_can_neither_act_nor_read(tmp_path):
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
        async with chromium(world.origin, other) as browser:
            page = await opened(browser, world)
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
        # The browser hands that port the cookie, which is why the cookie alone must not be enough.
        assert cookies[0].startswith("onceway-")
        replayed = await world.call(
            "POST", "/dashboard/continue", way.encode(), token=None, headers={"Cookie": cookies[0]}
        )
        assert (replayed.status, len((await world.admin("GET", "/status")).json["pauses"])) == (403, 1)


async def test_every_full_view_fits_a_narrow_screen_and_the_theme_can_be_switched(tmp_path):
    async with month.bridge(tmp_path) as world, chromium(world.origin) as browser:
        rejected = await month.fill(world, days=1)
        page = await opened(browser, world, viewport={"width": 360, "height": 700}, color_scheme="dark")
        for address, sign in (
            ("attempts", "#stops"),
            ("tasks", "th:text('Latest step')"),
            (f"task?id={rejected}", ".timeline"),
            (f"attempt?id={rejected}", "mark"),
            ("usage", ".chart .series circle"),
            ("overview", ".providers"),
        ):
            await go(page, address, sign)
            too_wide = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth).length"
            assert await page.locator("html, .card").evaluate_all(too_wide) == 0, address
        background = "getComputedStyle(document.body).backgroundColor"
        dark = await page.evaluate(background)
        await page.click("#theme")
        await page.reload()
        assert await page.evaluate(background) != dark
        assert page.faults == []
