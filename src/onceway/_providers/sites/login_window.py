"""The browser window in which a person signs in. It is opened once, and from then on only read."""

import asyncio
import os
import shutil
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from onceway._core.clock import MINUTE, Clock
from onceway._core.errors import Problem
from onceway._providers.sites import capture
from onceway._providers.sites.signins import Credentials
from onceway._providers.sites.site import Site, SiteSettings, origin_of
from onceway._system import extras
from onceway._system.files import expanded

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, BrowserType, Page

PATIENCE = 5 * MINUTE

_LOOK_EVERY = 0.25
_LOOK_SECONDS = 5  # a page that shows a dialog answers nothing
_LOOK = "() => [location.origin, navigator.userAgent, Object.entries(localStorage)]"
# Playwright knows where Chrome and Edge are installed. A distribution's Chromium is on the path.
_CHANNELS = ("chrome", "msedge", "chromium")
_ON_THE_PATH = {"chromium": ("chromium", "chromium-browser")}
_WITHOUT = "Or sign in without one, with --token-stdin."


class Window:
    def __init__(self, browser: "BrowserContext", site: Site, settings: SiteSettings, clock: Clock) -> None:
        self._browser = browser
        self._site = site
        self._settings = settings
        self._clock = clock

    async def sign_in(self) -> Credentials:
        deadline = self._clock.now() + PATIENCE
        seen: Credentials | None = None
        while self._browser.pages:
            if self._clock.now() >= deadline:
                raise Problem("Nobody signed in within five minutes, so nothing was saved.")
            # A page stores the parts of a sign-in one after the other, so wait until they stand still.
            before, seen = seen, await self._look() or seen
            if seen and before and _essence(seen) == _essence(before):
                return seen
            await asyncio.sleep(_LOOK_EVERY)
        if seen is None:
            raise Problem("The window was closed before anybody signed in, so nothing was saved.")
        return seen

    async def follow(self, saved: Credentials, save: Callable[[Credentials], object]) -> None:
        """Until the window closes, keep up with the tokens that the page gets for the same account."""
        while self._browser.pages:
            seen = await self._look()
            if seen and seen != saved and _same_account(seen, saved):
                save(saved := seen)
            await asyncio.sleep(_LOOK_EVERY)

    async def _look(self) -> Credentials | None:
        from playwright.async_api import Error

        for page in self._browser.pages:
            with suppress(Error, TimeoutError):  # the page is on its way somewhere, or has closed
                async with asyncio.timeout(_LOOK_SECONDS):
                    if found := await self._read(page):
                        return found
        return None

    async def _read(self, page: "Page") -> Credentials | None:
        """Other pages, such as an identity provider's, are left alone."""
        if origin_of(page.url) not in self._settings.origins:
            return None
        origin, user_agent, storage = await page.evaluate(_LOOK)
        if origin not in self._settings.origins:
            return None
        urls = self._settings.cookie_urls
        cookies = {each["name"]: each["value"] for each in await self._browser.cookies(urls)} if urls else {}
        return capture.from_page(self._site, dict(storage), cookies, origin=origin, user_agent=user_agent)


@asynccontextmanager
async def opened(
    site: Site, settings: SiteSettings, channel: str | None, env: Mapping[str, str], clock: Clock
) -> AsyncIterator[Window]:
    """The window has a profile of its own, which starts empty and is gone when it closes."""
    try:
        from playwright.async_api import Error, async_playwright
    except ImportError:
        raise Problem(f"A browser window needs `{extras.install_command('browser')}`. {_WITHOUT}") from None

    async with async_playwright() as playwright:
        browser = await _launch(playwright.chromium, channel, env)
        try:
            try:
                profile = await browser.new_context(no_viewport=True)
                page = await profile.new_page()
                # With a listener, Playwright leaves a page's dialogs for the person to answer.
                profile.on("dialog", lambda dialog: None)
                await page.goto(f"{settings.origin}/", wait_until="commit", timeout=MINUTE * 1000)
            except Error as error:
                raise Problem(f"{settings.origin} did not open: {_first_line(error)}") from None
            yield Window(profile, site, settings, clock)
        finally:
            with suppress(Error):
                await browser.close()


async def _launch(chromium: "BrowserType", wanted: str | None, env: Mapping[str, str]) -> "Browser":
    from playwright.async_api import Error

    for channel in [wanted] if wanted else _CHANNELS:
        program = _program(channel, env)
        try:
            return await chromium.launch(
                channel=None if program else channel,
                executable_path=program,
                headless=False,
                chromium_sandbox=sys.platform == "win32" or os.geteuid() != 0,  # it refuses to run as root
            )
        except Error as error:
            if not any(sign in error.message for sign in ("is not found", "doesn't exist", "Unsupported")):
                raise Problem(
                    f"The browser {channel} did not start. It needs a desktop to show its window on. "
                    f"Name another with --channel. {_WITHOUT}"
                ) from None
    missing = f"The browser {wanted} was not found" if wanted else "No Chrome, Edge or Chromium was found"
    raise Problem(f"{missing}. Give --channel chrome, msedge, chromium or a browser's path. {_WITHOUT}")


def _program(channel: str, env: Mapping[str, str]) -> str | None:
    if channel in _CHANNELS and channel not in _ON_THE_PATH:
        return None
    names = _ON_THE_PATH.get(channel, (str(expanded(channel)),))
    return next((found for name in names if (found := shutil.which(name, path=env.get("PATH")))), None)


def _same_account(one: Credentials, other: Credentials) -> bool:
    return one.account == other.account and (one.account is not None or one.token == other.token)


def _essence(credentials: Credentials) -> tuple[str | None, ...]:
    return credentials.token, credentials.account, credentials.refresh_token


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0].removeprefix("Page.goto: ")
