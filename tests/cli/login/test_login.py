"""`login --token-stdin` and `logout`."""

import json
import sys

import pytest

from onceway._providers.sites.signins import SignInFile
from tests.support.cli import cli
from tests.support.sites import ANSWER, SITES, DeepSeekSite, KimiSite, QwenSite
from tests.support.sites.driver import NAME, configure, driving

TOKEN = "c2VjcmV0+IHRva2Vu/Zm9y=="

KNOWN = {DeepSeekSite: "mutes on the first day", QwenSite: "challenge", KimiSite: "often refused"}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "config.toml").write_text(
        f'[providers.{NAME}]\nkind = "deepseek-web"\nbase_url = "http://127.0.0.1:9"\n'
        '[providers.work]\nkind = "openai"\nbase_url = "http://127.0.0.1:9/v1"\n'
    )
    return tmp_path


def saved(home, kind="deepseek-web"):
    return SignInFile(home, NAME, kind).read()


async def login(home, stdin, *flags):
    return await cli("login", NAME, "--token-stdin", *flags, home=home, stdin=stdin)


@pytest.mark.parametrize("kind", SITES)
async def test_a_running_adapter_follows_login_and_logout_which_call_nothing(kind, tmp_path):
    async with kind() as site, driving(site, configure(tmp_path, site)) as driver:
        result = await login(tmp_path, site.token)
        assert (result.code, site.requests) == (0, [])
        assert all(words in result.err for words in ("terms may forbid", "official API", KNOWN[kind]))
        assert f"onceway resume {NAME}" in result.out
        assert site.token not in result.out + result.err
        assert (await driver.ask()).outcome.text == ANSWER
        assert (await cli("logout", NAME, home=tmp_path)).code == 0
        assert (await driver.ask()).outcome.code == "login_required"
    assert not any(site.token.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "given",
    [
        f"\ufeff{TOKEN} \r\n\r\n",
        f'"{TOKEN}"',
        f"Authorization: Bearer {TOKEN}",
        json.dumps({"value": TOKEN, "__version": "0"}, indent=2),
        f"'{json.dumps({'value': TOKEN})}'",
    ],
)
async def test_a_token_is_taken_as_people_copy_it(home, given):
    assert (await login(home, given)).code == 0
    assert saved(home).credentials.token == TOKEN


@pytest.mark.parametrize(
    "given",
    [
        *("", " \n", "null", "Bearer ", '{"value": null}', '{"value": "hunter2', "hunter2 x", "hunter2\nx"),
        *("hunter2…", "hunter2".encode("utf-16"), pytest.param("hunter2" * 10_000, id="long")),
    ],
)
async def test_what_is_no_token_is_not_echoed_and_loses_nothing(home, given):
    await login(home, TOKEN)
    result = await login(home, given)
    assert (result.code, saved(home).credentials.token) == (1, TOKEN)
    assert "nothing was saved" in result.err
    assert "hunter2" not in result.out + result.err


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
async def test_a_sign_in_is_private(home):
    await login(home, TOKEN)
    path = SignInFile(home, NAME, "").path
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


async def test_a_token_that_names_no_account_keeps_conversations_only_once_confirmed(tmp_path):
    async with DeepSeekSite() as site:
        await login(configure(tmp_path, site), site.token)
        owner = saved(tmp_path).owner
        result = await login(tmp_path, site.new_token())
        assert saved(tmp_path).owner != owner
        assert f"onceway login {NAME} --token-stdin --yes" in result.out
        await login(tmp_path, site.token, "--yes")
        assert saved(tmp_path).owner == owner


@pytest.mark.parametrize("kind", [QwenSite, KimiSite])
async def test_a_token_that_names_its_account_needs_no_confirmation_and_takes_none(kind, tmp_path):
    async with kind() as site:
        result = await login(configure(tmp_path, site, "renew_session = true"), site.token)
        assert "cannot be renewed" in result.err
        owner = saved(tmp_path, site.kind).owner
        await login(tmp_path, f"{site.new_token()}\r\n{site.refresh_token}\r\n")
        assert saved(tmp_path, site.kind).owner == owner
        assert saved(tmp_path, site.kind).credentials.refresh_token == site.refresh_token
        assert "another account" in (await login(tmp_path, site.new_token("bob"), "--yes")).out
        assert saved(tmp_path, site.kind).owner != owner


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("login", "work", "--token-stdin"), "has no sign-in"),
        (("login", "qwen", "--token-stdin"), 'kind = "qwen-web"'),
        (("login", NAME, "--token-stdin", "--keep-open"), "opens no browser"),
        (("logout", "../config"), "No provider named"),
    ],
)
async def test_a_wrong_command_says_what_is_wrong(home, arguments, complaint):
    result = await cli(*arguments, home=home, stdin=TOKEN)
    assert (result.code, saved(home)) == (1, None)
    assert complaint in result.err


async def test_logout_works_twice_and_after_the_provider_is_gone(home):
    assert "No sign-in" in (await cli("logout", NAME, home=home)).out
    await login(home, TOKEN)
    (home / "config.toml").write_text("")
    assert (await cli("logout", NAME, home=home)).code == 0
    assert saved(home) is None
