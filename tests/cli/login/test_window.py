"""`login` in a real Chromium, against a simulator's sign-in page. The test plays the person."""

import asyncio
import importlib.util
import shlex
import shutil
import socket
import sys
from contextlib import asynccontextmanager
from unittest import mock

import pytest

from onceway._providers.sites import login_window
from onceway._providers.sites.signins import SignInFile
from tests.support.cli import cli
from tests.support.clock import FakeClock, until
from tests.support.needs import need
from tests.support.sites import ANSWER, SITES, DeepSeekSite, QwenSite, sign_in
from tests.support.sites.driver import NAME, configure, driving

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the browser is started by a shell script")


@asynccontextmanager
async def signing_in(site, home, *flags, **options):
    """Runs `login`, and gives its task and the page that the person sees."""
    need(importlib.util.find_spec("playwright"), "Playwright")
    chromium = need(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    from playwright.async_api import async_playwright

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    # The browser as `login` starts it, but with no screen, a way in for the person, and only loopback.
    extra = f"--headless=new --no-sandbox --remote-debugging-port={port}"
    rules = shlex.quote("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    (script := home / "chromium").write_text(
        f'#!/bin/sh\nexec {shlex.quote(chromium)} {extra} {rules} "$@"\n'
    )
    script.chmod(0o700)
    clock = options.setdefault("clock", FakeClock())
    command = cli("login", NAME, *flags, home=configure(home, site), env={"PATH": str(home)}, **options)
    login = asyncio.create_task(command)
    try:
        await until(lambda: site.visits or login.done(), patience=120)
        assert not login.done(), login.result().err
        async with async_playwright() as playwright:
            browser = await playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}")
            (page,) = [page for context in browser.contexts for page in context.pages]
            yield login, page
    finally:
        clock.advance(login_window.PATIENCE)
        await asyncio.wait([login], timeout=30)


async def type_in(page, account):
    await page.get_by_label("Account").fill(account)
    await page.evaluate("setTimeout(() => go.click())")  # the window may close before a click is confirmed


def saved(home, site):
    return SignInFile(home, NAME, site.kind).read()


@pytest.mark.parametrize("kind", SITES)
async def test_what_the_person_signs_in_to_is_what_requests_use(kind, tmp_path):
    async with kind() as site:
        async with signing_in(site, tmp_path, "--channel", "chromium") as (login, page):
            user_agent = await page.evaluate("navigator.userAgent")
            await type_in(page, "carol")
            result = await login
        assert (result.code, site.visits, site.requests) == (0, 1, [])
        assert "terms may forbid" in result.err
        assert site.token not in result.out + result.err
        credentials = saved(tmp_path, site).credentials
        assert (credentials.account, credentials.refresh_token) == (
            "carol",
            getattr(site, "refresh_token", None),
        )
        async with driving(site, tmp_path) as driver:
            assert (await driver.ask()).outcome.text == ANSWER
        cookies = {"deepseek-web": ["ds_session_id"], "qwen-web": ["refresh_token"], "kimi-web": []}
        assert list(site.requests[-1].cookies) == cookies[site.kind]
        assert (site.requests[-1].headers["User-Agent"], site.generations[0].account) == (user_agent, "carol")


@pytest.mark.parametrize(("answer", "kept"), [("y\n", True), pytest.param("", False, marks=pytest.mark.soak)])
async def test_the_person_is_asked_when_the_earlier_sign_in_named_no_account(tmp_path, answer, kept):
    async with DeepSeekSite() as site:
        sign_in(tmp_path, NAME, site)
        owner = saved(tmp_path, site).owner.id
        async with signing_in(site, tmp_path, "--channel", tmp_path / "chromium", stdin=answer) as (
            login,
            page,
        ):
            await type_in(page, "alice")
            assert "the same DeepSeek account" in (await login).err
        assert saved(tmp_path, site).credentials.token == site.token
        assert (saved(tmp_path, site).owner.id == owner) == kept


@pytest.mark.soak
async def test_a_window_kept_open_follows_the_same_account_only(tmp_path):
    flags = ("--channel", "chromium", "--keep-open")
    async with QwenSite() as site, signing_in(site, tmp_path, *flags) as (login, page):
        for _ in range(2):
            before = saved(tmp_path, site)
            await type_in(page, "alice")
            await until(
                lambda old=before: (
                    (now := saved(tmp_path, site)) != old and now.credentials.token == site.token
                )
            )
        kept = saved(tmp_path, site)
        await type_in(page, "bob")
        await page.wait_for_timeout(700)
        assert not login.done()
        await page.close()
        assert (await login).code == 0
        assert saved(tmp_path, site) == kept


@pytest.mark.parametrize("complaint", ["was closed", pytest.param("five minutes", marks=pytest.mark.soak)])
async def test_a_person_who_gives_up_loses_nothing(tmp_path, complaint):
    async with DeepSeekSite() as site:
        sign_in(tmp_path, NAME, site)
        before, clock = saved(tmp_path, site), FakeClock()
        async with signing_in(site, tmp_path, "--channel", "chromium", clock=clock) as (login, page):
            await page.close() if complaint == "was closed" else clock.advance(login_window.PATIENCE)
            result = await login
        assert (result.code, saved(tmp_path, site)) == (1, before)
        opening, ending = result.err.split(complaint)
        for words in ("Google refuses", f"onceway login {NAME} --transfer", "--token-stdin"):
            assert (words in opening, words in ending) == (True, True)


async def test_a_missing_browser_or_extra_names_the_ways_on(tmp_path):
    need(importlib.util.find_spec("playwright"), "Playwright")
    async with DeepSeekSite() as site:
        no_browser = await cli("login", NAME, "--channel", tmp_path / "none", home=configure(tmp_path, site))
        with mock.patch.dict(sys.modules, {"playwright.async_api": None}):
            no_extra = await cli("login", NAME, home=tmp_path)
    assert (no_browser.code, no_extra.code) == (1, 1)
    assert "was not found" in no_browser.err
    assert "[browser]" in no_extra.err
    assert all("--token-stdin" in each.err for each in (no_browser, no_extra))
