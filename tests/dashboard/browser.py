"""Real Chromium, which resolves no name, and the dashboard open in it."""

import importlib.util
import os
import shutil
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from tests.support.needs import need

_NPM = Path(os.environ.get("ONCEWAY_NPM") or Path(sys.prefix, "npm"))


@asynccontextmanager
async def chromium():
    need(importlib.util.find_spec("playwright"), "Playwright")
    program = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
        browser = await playwright.chromium.launch(executable_path=program, args=arguments)
        try:
            yield browser
        finally:
            await browser.close()


async def link(world):
    return (await world.cli("dashboard", "--print")).out.strip()


class Tab:
    """`faults` gathers errors, breaches of policy and requests to anywhere but its bridges."""

    def __init__(self, page):
        self.page, self.faults, self._origins = page, [], ()
        page.on("pageerror", lambda error: self.faults.append(error))
        page.on("console", self._heard)
        page.on("request", lambda sent: sent.url.startswith(self._origins) or self.faults.append(sent.url))

    def _heard(self, said):
        if said.type == "error" and not said.text.startswith("Failed to load resource"):
            self.faults.append(said.text)

    async def open(self, world):
        self._origins, self.link = (*self._origins, f"{world.origin}/"), await link(world)
        await self.page.goto(self.link)
        await self.page.get_by_role("heading", name="Providers").wait_for()

    async def go(self, address):
        """Returns the view's text, once the bridge has made it anew."""
        await self.page.evaluate(
            """(address) => {
                history.replaceState(null, "", `#${address}`);
                document.querySelector("main").innerHTML = "";
                dispatchEvent(new Event("hashchange"));
            }""",
            address,
        )
        await self.page.wait_for_selector("main > *", state="attached")
        return await self.text("main")

    async def text(self, selector):
        """As it is shown."""
        return " ".join((await self.page.inner_text(selector)).split())

    async def texts(self, selector):
        return [" ".join(each.split()) for each in await self.page.locator(selector).all_inner_texts()]

    async def press(self, *keys):
        for key in keys:
            await self.page.keyboard.press(key)

    async def reach(self, selector):
        """With the Tab key alone."""
        for _ in range(80):
            if await self.page.evaluate("(wanted) => document.activeElement.matches(wanted)", selector):
                return
            await self.press("Tab")
        raise AssertionError(f"the Tab key does not reach {selector}")

    async def too_wide(self):
        """The elements whose content is cut, or has to be scrolled sideways."""
        cut = "(all) => all.filter((e) => e.scrollWidth > e.clientWidth + 1).map((e) => e.outerHTML)"
        return await self.page.locator("html, .card, .tiles, td").evaluate_all(cut)

    async def violations(self):
        """Of axe-core's rules, whatever their impact."""
        script = _NPM / "node_modules" / "axe-core" / "axe.min.js"
        need(script.exists(), "axe-core")
        if not await self.page.evaluate("'axe' in window"):
            await self.page.evaluate(script.read_text(encoding="utf-8"))
        found = await self.page.evaluate(
            "axe.run({resultTypes: ['violations']}).then((found) => found.violations)"
        )
        return [(each["id"], each["nodes"][0]["html"]) for each in found]
