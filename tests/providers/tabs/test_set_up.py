"""Turning tabs on, and exporting their scripts."""

import sys

import pytest

from tests.support.cli import cli
from tests.support.tabs.browser import header_of
from tests.support.world import World

TABS = {
    "glm": {"kind": "glm-web"},
    "grok": {"kind": "grok-web"},
    "mistral": {"kind": "mistral-web"},
    "kimi": {"kind": "kimi-web", "transport": "tab"},
    "qwen": {"kind": "qwen-web", "transport": "tab"},
}
SITES = ("chat.z.ai", "grok.com", "chat.mistral.ai", "www.kimi.com", "www.kimi.ai", "chat.qwen.ai")


async def in_tabs(world):
    models = (await world.call("GET", "/v1/models")).json["data"]
    return [each["id"] for each in models if each["browser"] and "/" not in each["id"]]


async def test_each_has_one_model_that_is_named_as_its_kind(tmp_path):
    async with World(tmp_path, TABS) as world:
        assert await in_tabs(world) == [each["kind"] for each in TABS.values()]


async def test_a_variable_turns_a_site_on(tmp_path):
    async with World(tmp_path, {}, env={"GROK_ENABLED": "1", "BROWSER_BRIDGE_ENABLED": "1"}) as world:
        assert await in_tabs(world) == ["grok-web"]


async def test_with_the_switch_off_there_is_no_tab_model_route_or_key(tmp_path):
    providers = {**TABS, "qwen": {"kind": "qwen-web"}}
    async with World(tmp_path, providers, env={"BROWSER_BRIDGE_ENABLED": "0", "GLM_ENABLED": "1"}) as world:
        assert (await in_tabs(world), list(world.bridge.engine.router.providers)) == ([], ["qwen"])
        assert (await world.call("POST", "/browser/glm/join", {})).status == 404
    assert not (tmp_path / "pairing-key").exists()


@pytest.mark.parametrize(
    ("table", "named"),
    [
        ({"kind": "glm-web", "transport": "http"}, "transport"),
        ({"kind": "kimi-web", "transport": "browser"}, '"tab"'),
        ({"kind": "grok-web", "base_url": "https://grok.com/c/1"}, "bare origin"),
    ],
)
async def test_a_bad_setting_is_named(tmp_path, table, named):
    result = await World(tmp_path, {"site": table}).cli("userscript", "--output", str(tmp_path / "out"))
    assert (result.code, named in result.err) == (1, True)


async def test_the_export_is_private_stable_and_only_the_controller_holds_the_key(tmp_path):
    world, folder = World(tmp_path / "home", TABS, port=8123), tmp_path / "new" / "folder"
    exports = []
    for _ in range(2):
        assert (await world.cli("userscript", "--output", str(folder))).code == 0
        exports.append({each.name: each.read_text(encoding="utf-8") for each in folder.iterdir()})
    scripts, key = exports[0], (world.home / "pairing-key").read_text().strip()
    assert scripts == exports[1]
    assert sorted(scripts) == ["sign-in-transfer.user.js", "tab-controller.user.js", "tab-observer.user.js"]
    assert [name for name, text in scripts.items() if key in text] == ["tab-controller.user.js"]
    assert '"http://127.0.0.1:8123"' in scripts["tab-controller.user.js"]
    for name in ("tab-controller.user.js", "tab-observer.user.js"):
        assert header_of(scripts[name])["match"] == [f"https://{site}/*" for site in SITES]
        assert sys.platform == "win32" or (folder / name).stat().st_mode & 0o077 == 0


async def test_an_export_that_cannot_work_says_why(tmp_path):
    (tmp_path / "file").touch()
    assert (await cli("userscript", "--output", str(tmp_path / "file"), home=tmp_path)).code == 1
    for key in ("\n", "short\n"):
        (tmp_path / "pairing-key").write_text(key)
        said = (await cli("userscript", "--output", str(tmp_path), home=tmp_path)).err
        assert ("pairing-key" in said, "Remove it" in said) == (True, True)
    assert (
        "fixed port" in (await World(tmp_path, {}, port=0).cli("userscript", "--output", str(tmp_path))).err
    )
