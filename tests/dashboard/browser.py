"""Real Chromium, which reaches only the origins that a test names."""

import importlib.util
import shutil
from contextlib import asynccontextmanager

from tests.support.needs import need


@asynccontextmanager
async def chromium(*origins):
    need(importlib.util.find_spec("playwright"), "Playwright")
    program = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.async_api import async_playwright

    addresses = [origin.removeprefix("http://") for origin in origins]
    rules = ", ".join([*(f"MAP {each} {each}" for each in addresses), "MAP * ~NOTFOUND"])
    async with async_playwright() as playwright:
        arguments = [f"--host-resolver-rules={rules}", "--no-proxy-server"]
        browser = await playwright.chromium.launch(executable_path=program, args=arguments)
        try:
            yield browser
        finally:
            await browser.close()


async def link(world):
    return (await world.cli("dashboard", "--print")).out.strip()
