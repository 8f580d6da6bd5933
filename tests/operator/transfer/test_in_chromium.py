"""The userscript in a real Chromium, against a real bridge. The test plays the person."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from onceway._providers.sites.transfer import scripts
from tests.operator.transfer.browser import everyday_browser
from tests.operator.transfer.scene import NAME, staged
from tests.support.sites import ANSWER, DeepSeekSite, KimiSite


async def sign_in(page, account):
    await page.get_by_label("Account").fill(account)
    async with page.expect_response("**/sign-in"):
        await page.get_by_role("button").click()


async def told(page, words):
    await page.get_by_role("status").filter(has_text=words).wait_for()


async def link(scene):
    return (await scene.world.admin("POST", f"/session/{NAME}/start")).json["url"]


def browser_for(scene, folder, bridge=None):
    bridge = bridge or scene.world.origin
    (script,) = scripts(bridge).values()
    return everyday_browser(folder, script, [scene.site.origin, bridge])


async def test_deepseek_goes_from_an_expired_sign_in_to_a_continued_conversation(tmp_path):
    async with staged(DeepSeekSite, tmp_path / "home") as scene, browser_for(scene, tmp_path) as browser:
        site, page, questions = scene.site, browser.pages[0], []
        await page.goto(site.origin)
        await sign_in(page, "alice")
        await page.evaluate("document.cookie = 'theme=dark'")
        await scene.world.cli("login", NAME, "--token-stdin", "--yes", stdin=site.token)
        await scene.expire()
        before, url = await scene.everything(), await link(scene)

        await page.goto(url)  # only the fragment changes
        await told(page, "no longer accepts this sign-in")
        assert (page.url, await page.evaluate("typeof GM")) == (f"{site.origin}/", "undefined")

        def answer(dialog):
            questions.append(dialog.message)
            return dialog.dismiss() if len(questions) == 1 else dialog.accept()

        page.on("dialog", answer)
        await sign_in(page, "bob")
        await told(page, "the account that you used before")
        assert await scene.everything() == before

        await page.evaluate("localStorage.clear()")
        await page.reload()
        await told(page, "Waiting for you to sign in")
        await sign_in(page, "alice")
        await told(page, f"The sign-in for {NAME} is saved.")
        assert ["same DeepSeek account" in each for each in questions] == [True, True]
        assert await scene.books() == before[-1]
        assert await page.evaluate("sessionStorage.length") == 0

        assert (await scene.say("second")).text == ANSWER
        first, second = site.generations
        assert (second.conversation, second.parent) == (first.conversation, first.id)
        sent = site.requests[-1]
        assert sent.headers["User-Agent"] == await page.evaluate("navigator.userAgent")
        assert sent.cookies == {"theme": "dark"}  # and not the site's HttpOnly one

        await page.goto(url)
        await told(page, "has been used")


@pytest.mark.soak
async def test_kimi_goes_on_after_a_resume_and_only_the_linked_tab_acts(tmp_path):
    async with staged(KimiSite, tmp_path / "home") as scene, browser_for(scene, tmp_path) as browser:
        site, other_tab = scene.site, browser.pages[0]
        await scene.expire()
        before, page = await scene.everything(), await browser.new_page()
        await page.goto(await link(scene))
        await other_tab.goto(site.origin)
        await sign_in(page, "bob")
        await told(page, "another Kimi account")
        assert await scene.everything() == before

        await sign_in(page, "alice")
        await told(page, f"until you run `onceway resume {NAME}`")
        assert await other_tab.get_by_role("status").count() == 0
        assert await scene.books() == before[-1]
        assert scene.saved.credentials.refresh_token == site.refresh_token
        assert (await scene.say("second")).code == "session_expired"
        await scene.world.cli("resume", NAME)
        assert (await scene.say("second")).text == ANSWER
        first, second = site.generations
        assert (second.conversation, second.parent) == (first.conversation, first.id)


async def test_another_program_at_the_bridge_s_address_gets_no_token(tmp_path):
    bodies = []

    async def take(request):
        bodies.append(await request.text())
        return web.json_response({"ok": True})

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", take)
    async with (
        Server(app) as other,
        staged(KimiSite, tmp_path / "home") as scene,
        browser_for(scene, tmp_path, f"http://127.0.0.1:{other.port}") as browser,
    ):
        page = browser.pages[0]
        await page.goto(scene.site.origin)
        await sign_in(page, "alice")
        await page.goto(await link(scene))
        await told(page, "No bridge answers")
        assert [scene.site.token in body for body in bodies] == [False]
        with pytest.raises(Exception, match="ERR_NAME_NOT_RESOLVED"):  # the browser is fenced in
            await page.goto(f"{scene.world.origin}/healthz")
