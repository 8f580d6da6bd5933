"""What `setup harness` does to Harness's files. The bridge's model list is the test's own."""

import os
import re
import stat
from dataclasses import dataclass
from pathlib import Path

import pytest

from onceway._clients.harness import credentials
from onceway._clients.harness.lean import PRESETS
from onceway._clients.harness.patch import POLICIES, Patch
from onceway._clients.harness.rows import DEFAULT_MODEL, NO_TITLES, OUR_PROVIDER, PLUGIN
from tests.support.cli import cli
from tests.support.upstream import Upstream, status

THEIRS = """\
# My patch. 注释
-   id: llm-pi-ai   # models
    config:
        providers:
            mine:
                baseURL: !!js process.env.URL ?? 'http://localhost:1'
                headers: {X-Key: "secret"}   # flow
                apiKeyEnv: !!js >-
                    require('fs').writeFileSync('evaluated', '')
                    || 'KEY'
                # more to come

-   id: compaction-basic
    config:
        modelPolicies:
            # small
            - {provider: mine, model: a, headroomTokens: 1}
-   id: session-title-llm
    disabled: false
# The end.
"""
FORMS = {
    "plain": THEIRS.encode(),
    "bom and crlf": b"\xef\xbb\xbf" + THEIRS.replace("\n", "\r\n").encode(),
    "mixed line ends": THEIRS.replace("\n", "\r\n", 6).encode(),
    "cr": THEIRS.replace("\n", "\r").encode(),
    "tabs after values": b"- id: x\t# why\n  disabled: true\t\n",
    "a last text without its line end": b"- id: x\n  config:\n    text: |\n      Hello",
    "a text that keeps blank lines": b"- id: x\n  config:\n    text: |+\n      Hello\n\n",
    "blanks before colons": b"- id : llm-pi-ai\n  config :\n    providers :\n",
    "like a date": b"- id: x\n  config: {release: 2024-13-45}\n",
    "no last line end": THEIRS.encode()[:-1],
    "harness's own": b"# Your patch layer\n[]\n",
    "empty values": b"---\n- id: llm-pi-ai\n  config:\n    providers:   # none yet\n- id: x\n...\n",
    "json": b'[{"id": "llm-pi-ai", "config": {"providers": {}}}, {"id": "x", "disabled": true}]',
}


@dataclass
class Desk:
    root: Path
    bridge: Upstream
    profile: str = "headless"

    @property
    def patch(self):
        return self.root / "dsh" / "profiles" / self.profile / "cordis.patch.yml"

    @property
    def layer(self):
        return self.root / "dsh" / "cordis.patch.yml"

    @property
    def keys(self):
        return self.root / "dsh" / ".credentials.yaml"

    @property
    def token(self):
        return (self.root / "home" / "api-token").read_text().strip()

    def write(self, data, path=None):
        self.patch.parent.mkdir(parents=True, exist_ok=True)
        (path or self.patch).write_bytes(data.encode() if isinstance(data, str) else data)

    def get(self, *key, path=None):
        return Patch((path or self.patch).read_text("utf-8-sig")).get(key)

    def files(self):
        return {path: path.read_bytes() for path in (self.root / "dsh").rglob("*") if path.is_file()}

    async def run(self, *flags, env=None):
        url = () if "--base-url" in flags else ("--base-url", self.bridge.base_url)
        env = {"DSH_HOME": str(self.root / "dsh"), **(env or {})}
        return await cli(
            "setup", "harness", "--profile", self.profile, *url, *flags, home=self.root / "home", env=env
        )

    async def setup(self, *flags, **options):
        done = await self.run(*flags, **options)
        assert done.code == 0, done.err
        return done

    async def refusal(self, *flags):
        before, done = self.files(), await self.run(*flags)
        assert (done.code, self.files()) == (1, before)
        return done.err


def listed(name, owner, **fields):
    return [{"id": each, "owned_by": owner, **fields} for each in (name, f"{owner}/{name}")]


@pytest.fixture
def desk(tmp_path, upstream):
    upstream.models = [
        *listed("m1", "work", context_window=32768),
        *listed("tab", "glm", browser=True, account=True),
    ]
    return Desk(tmp_path, upstream)


@pytest.mark.parametrize("form", FORMS)
async def test_a_users_file_is_kept_backed_up_and_given_back(desk, form):
    desk.write(original := FORMS[form])
    await desk.setup()
    written = desk.patch.read_bytes()
    assert [model["id"] for model in desk.get(*OUR_PROVIDER)["models"]] == ["m1", "tab"]
    assert [path.read_bytes() for path in desk.patch.parent.glob("*.bak")] == [original]
    if b"mine" in original:
        lines = iter(written.splitlines())
        assert all(line in lines for line in original.splitlines())
        assert desk.get(*POLICIES[:-1])[0]["provider"] == "mine"
    if form == "bom and crlf":
        assert written.count(b"\n") == written.count(b"\r\n")

    before = desk.files()
    assert "Nothing to change" in (await desk.setup()).out
    assert desk.files() == before
    await desk.setup("--lean")
    await desk.setup("--undo")
    assert desk.patch.read_bytes() == original
    assert all(path == desk.patch or path.suffix == ".bak" for path in desk.patch.parent.iterdir())
    assert "nothing to undo" in (await desk.setup("--undo")).out
    assert desk.bridge.generations == 0
    assert set(desk.bridge.lookups) == {"/v1/models"}


@pytest.mark.parametrize("form", ["plain", "bom and crlf", "harness's own", "json"])
async def test_undo_keeps_what_was_added_meanwhile(desk, form):
    desk.write(original := FORMS[form])
    await desk.setup("--lean")
    note = b"# A later note\r\n" if b"\r" in original else b"\n# A later note\n"
    desk.write(desk.patch.read_bytes() + note)
    await desk.setup("--undo")
    assert desk.patch.read_bytes() == original + note


@pytest.mark.parametrize(
    "text",
    [
        "[\n  # one\n  # two\n]\n",
        "- id: llm-pi-ai\n  config:\n    providers: {  # one\n      # two\n    }\n",
        "- id: agent-default-model\n  config:\n    # one\n    provider: 'a # b'  # two\n    model: c\n",
    ],
)
async def test_comments_within_a_value_that_is_replaced_stay(desk, text):
    desk.write(text)
    await desk.setup("--default-model", "m1")
    assert re.findall("#.*", desk.patch.read_text()) == ["# one", "# two"]


async def test_undo_keeps_a_provider_a_row_and_a_choice_that_came_later(desk):
    await desk.setup("--default-model", "tab")
    text = desk.patch.read_text().replace("    providers:\n", "    providers:\n      late: {api: x}\n")
    text = text.replace("provider: onceway\n    model: tab", "provider: late\n    model: z")
    desk.write(text.replace("disabled: true", "disabled: false") + "- id: tool-web\n  disabled: true\n")
    await desk.setup("--undo")
    assert desk.patch.read_text() == (
        "- id: agent-default-model\n  config:\n    provider: late\n    model: z\n"
        "- id: session-title-llm\n  disabled: false\n"
        "- id: llm-pi-ai\n  config:\n    providers:\n      late: {api: x}\n"
        "- id: tool-web\n  disabled: true\n"
    )


async def test_the_users_default_stands_until_another_is_named_and_comes_back_on_undo(desk):
    desk.write("- id: agent-default-model\n  config: {provider: mine, model: a}\n")
    assert "Your default model stays" in (await desk.setup()).out
    await desk.setup("--default-model", "work/m1")
    assert desk.get(*DEFAULT_MODEL) == {"provider": "onceway", "model": "m1"}
    desk.write(desk.patch.read_text().replace("model: m1", "model: tab", 1))  # picked in Harness
    assert "start with tab" in (await desk.setup()).out
    await desk.setup("--undo")
    assert desk.get(*DEFAULT_MODEL) == {"provider": "mine", "model": "a"}


@pytest.mark.parametrize("profile", ["headless", "web"])
async def test_a_run_with_fewer_flags_takes_the_others_away(desk, profile):
    desk.profile = profile
    await desk.setup()
    plain = desk.patch.read_bytes()
    await desk.setup(
        "--lean", "--stop-on-error", "--stop-on-read-error", "--no-goal-review", "--retries", "2"
    )
    config = desk.get(*PLUGIN)["config"]
    assert [config[name] for name in ("stopOnError", "stopOnReadError", "goalReview")] == [True, True, False]
    await desk.setup("--allow-read-repair")
    assert desk.patch.read_bytes() == plain


async def test_only_an_accounts_default_switches_retries_and_titles_off(desk):
    def state():
        return desk.get(*OUR_PROVIDER)["retryPolicy"]["maxRetries"], desk.get(*NO_TITLES)

    await desk.setup("--default-model", "tab")
    assert state() == (0, True)
    await desk.setup("--default-model", "m1")
    assert state() == (15, None)
    await desk.setup("--retries", "2")
    assert state() == (2, None)


async def test_a_dry_run_shows_a_diff_and_writes_nothing(desk):
    desk.write(THEIRS)
    before, shown = desk.files(), (await desk.setup("--dry-run", "--default-model", "tab")).out
    assert "\n+            onceway:\n" in shown
    assert "\n-    disabled: false\n" in shown
    assert desk.files() == before
    await desk.setup()
    before = desk.files()
    assert "\n-            onceway:\n" in (await desk.setup("--undo", "--dry-run")).out
    assert desk.files() == before


@pytest.mark.parametrize(
    "held",
    [
        "headers: {Authorization: Bearer PRIVATE-123}",
        '"headers": {"x-api-key": "PRIVATE-123"}',
        "baseURL: 'https://me:PRIVATE-123@host/v1'",
        "headers: {A: !!js env.A ?? 'sk-PRIVATE-123'}",
    ],
)
async def test_a_dry_run_shows_none_of_the_users_keys(desk, held):
    desk.profile = "web"
    desk.write(f"- id: llm-pi-ai\n  config:\n    providers:\n      mine:\n        {held}\n")
    desk.write("version: 1\nrefs:\n  MINE: PRIVATE-123\n", desk.keys)
    shown = (await desk.setup("--dry-run")).out
    assert ("PRIVATE" in shown, desk.token in shown) == (False, False)
    assert "+        apiKeyEnv: ONCEWAY_WEB_TOKEN\n" in shown


async def test_each_profile_with_a_settings_page_has_its_token_in_harnesss_store_until_undone(desk):
    desk.write(theirs := "version: 1\nrefs:\n  MINE: abc  # work\n", desk.keys)
    for desk.profile in ("web", "desktop"):
        desk.write("[]\n")
        await desk.setup()
        assert "!!js" not in desk.patch.read_text()
    assert stat.S_IMODE(desk.keys.stat().st_mode) == 0o600
    before = desk.files()
    await desk.setup()
    assert desk.files() == before
    await desk.setup("--undo")
    assert [credentials.held(desk.keys.parent, each) for each in ("web", "desktop")] == [desk.token, None]
    desk.profile = "web"
    await desk.setup("--undo")
    assert desk.keys.read_text() == theirs
    desk.write("MINE: abc\n", desk.keys)
    assert "`version: 1`" in await desk.refusal()


async def test_lean_goes_before_a_preset_that_the_user_chose_until_undone(desk):
    desk.profile = "web"
    desk.write("- id: agent-preset-registry\n  config: {default: minimal, selectedDefault: ptc}\n")
    await desk.setup("--lean")
    assert desk.get(*PRESETS) == {"default": "minimal", "selectedDefault": "onceway-lean"}
    await desk.setup()
    assert desk.get(*PRESETS) == {"default": "minimal", "selectedDefault": "ptc"}


async def test_a_preset_chosen_after_lean_keeps_the_default_that_harness_requires(desk):
    desk.profile = "web"
    await desk.setup("--lean")
    desk.write(desk.patch.read_text().replace("selectedDefault: onceway-lean", "selectedDefault: ptc"))
    await desk.setup("--undo")
    assert desk.get(*PRESETS) == {"default": "standard", "selectedDefault": "ptc"}
    assert not desk.keys.exists()


async def test_an_export_is_private_and_goes_only_to_an_ordinary_file(desk):
    desk.write("[]\n", export := desk.root / "patch.yml")
    export.chmod(0o644)
    await desk.setup("--output", export)
    assert stat.S_IMODE(export.stat().st_mode) == 0o600
    os.mkfifo(pipe := desk.root / "pipe")
    assert "not an ordinary file" in await desk.refusal("--output", pipe)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- id: a\n  config: {key: sk-secret\n", "not valid YAML (line 3"),
        ("- id: a\n  key: sk-secret\n  key: sk-secret\n", "duplicate key"),
        ("id: a\n", "not a list of rows"),
        ("- id: é".encode("utf-16"), "not saved as UTF-8"),
        ("- id: llm-pi-ai\n  config: !!js makeConfig()\n", "`config` in row 1 is a !!js expression"),
        ("- id: llm-pi-ai\n  config: {providers: [a]}\n", "is not a mapping"),
        ("- id: llm-pi-ai\n  config: &both {providers: {}}\n- id: a\n  config: *both\n", "anchor"),
        ("- id: a\n  config: &both {providers: {}}\n- id: llm-pi-ai\n  config: *both\n", "anchor"),
        ("- id: llm-pi-ai\n  disabled: true\n", "disables llm-pi-ai"),
    ],
)
async def test_a_file_that_cannot_be_edited_is_left_alone(desk, text, cause):
    desk.write(text)
    message = await desk.refusal()
    assert (cause in message, str(desk.patch) in message, "sk-secret" in message) == (True, True, False), (
        message
    )


async def test_a_bridge_that_is_down_or_strange_and_an_unknown_model_write_nothing(desk):
    desk.write(THEIRS)
    assert "no model named m2" in await desk.refusal("--default-model", "m2")
    assert "must end in /v1" in await desk.refusal("--base-url", desk.bridge.origin)
    assert "--base-url must be an address" in await desk.refusal("--base-url", "8000")
    for answer, cause in [
        ([], "no model"),
        (status(401), "API token"),
        (status(200, "<p>"), "no model list"),
    ]:
        desk.bridge.models = answer
        assert cause in await desk.refusal()
    async with Upstream() as gone:
        pass
    assert "`onceway serve`" in await desk.refusal("--base-url", gone.base_url)
    done = await cli("setup", "harness", "--home", desk.root / "dsh", home=desk.root / "home")
    assert (done.code, "not running" in done.err) == (1, True)


@pytest.mark.parametrize(
    "row",
    [
        "id: llm-pi-ai, config: {providers: {}}",
        "id: session-title-llm, disabled: false",
        "id: agent-default-model, config: {provider: a, model: b}",
        "id: onceway, disabled: true",
    ],
)
async def test_a_layer_that_would_override_ours_is_refused(desk, row):
    desk.write(f"- {{{row}}}\n", desk.layer)
    message = await desk.refusal("--default-model", "tab")
    assert (str(desk.layer) in message, "--output" in message) == (True, True)


async def test_a_layer_that_agrees_or_is_about_other_things_is_no_obstacle(desk):
    desk.write("- {id: session-title-llm, disabled: true}\n- {id: tool-web, disabled: true}\n", desk.layer)
    await desk.setup()
    assert desk.get(*OUR_PROVIDER)["displayName"] == "Local account bridge"


async def test_an_export_carries_the_providers_that_it_would_replace(desk):
    desk.write(THEIRS, desk.layer)
    before, export = desk.files(), desk.root / "out" / "patch.yml"
    assert f'--patch "{export}"' in (await desk.setup("--output", export)).out
    assert desk.files() == before
    providers = desk.get(*OUR_PROVIDER[:-1], path=export)
    assert providers == desk.get(*OUR_PROVIDER[:-1], path=desk.layer) | {"onceway": providers["onceway"]}
    assert Path(desk.get(*PLUGIN, path=export)["name"]).is_file()
    assert "already reads" in await desk.refusal("--output", desk.layer)


async def test_an_export_over_an_installed_plugin_does_not_add_a_second(desk):
    await desk.setup()
    await desk.setup("--output", export := desk.root / "patch.yml", "--stop-on-error")
    assert desk.get(*PLUGIN, path=export) is None
    assert desk.get("onceway", "config", "stopOnError", path=export)


async def test_without_browser_leaves_out_tab_models_but_never_the_default(desk):
    assert "needs the browser" in await desk.refusal("--without-browser", "--default-model", "tab")
    await desk.setup("--default-model", "tab")
    assert "needs the browser" in await desk.refusal("--without-browser")
    await desk.setup("--without-browser", "--default-model", "m1")
    assert [model["id"] for model in desk.get(*OUR_PROVIDER)["models"]] == ["m1"]
    desk.bridge.models = listed("tab", "glm", browser=True)
    assert "no longer on offer" in await desk.refusal()
    assert "would leave none" in await desk.refusal("--without-browser")


async def test_an_id_and_its_alias_are_one_item_and_a_shared_id_keeps_its_long_forms(desk):
    shared = [{"id": f"{owner}/same", "owned_by": owner} for owner in "ab"]
    odd = ["a/nested", "1e3", "no", "x: #y", "模型"]
    desk.bridge.models = [*shared, *(entry for name in odd for entry in listed(name, "a"))]
    await desk.setup()
    assert [model["id"] for model in desk.get(*OUR_PROVIDER)["models"]] == ["a/same", "b/same", *odd]


async def test_the_desktop_profile_must_have_been_made_by_the_app(desk):
    desk.profile = "desktop"
    assert "Start the Harness app once" in await desk.refusal()
    desk.write(FORMS["harness's own"])
    url = ("--base-url", desk.bridge.base_url)
    done = await cli("setup", "harness", "--home", desk.root / "dsh", *url, home=desk.root / "home")
    assert "Add API Key, then Set up later" in done.out
    entry = desk.get(*PLUGIN)
    assert (desk.patch.parent / entry["name"]).is_file()
    assert (entry["config"]["profile"], len(entry["config"]["compaction"])) == ("desktop", 2)


async def test_a_token_from_a_variable_goes_only_to_a_private_file_in_the_home(desk):
    await desk.setup(env={"ONCEWAY_API_TOKEN": "from-a-variable"})
    (holder,) = [
        path for path in desk.root.rglob("*") if path.is_file() and b"from-a-var" in path.read_bytes()
    ]
    assert (holder.is_relative_to(desk.root / "home"), stat.S_IMODE(holder.stat().st_mode)) == (True, 0o600)
    assert str(holder) in desk.patch.read_text()


async def test_a_link_stays_a_link_and_a_mode_stays(desk):
    desk.write(THEIRS, kept := desk.root / "dotfile.yml")
    kept.chmod(0o640)
    desk.patch.symlink_to(kept)
    await desk.setup()
    assert (desk.patch.is_symlink(), stat.S_IMODE(kept.stat().st_mode)) == (True, 0o640)
    assert desk.get(*OUR_PROVIDER, path=kept)


async def test_undo_needs_no_bridge_and_removes_a_file_that_set_up_made(desk):
    await desk.setup()
    desk.bridge.lookups.clear()
    await desk.setup("--undo")
    assert (desk.patch.exists(), desk.bridge.lookups) == (False, [])
