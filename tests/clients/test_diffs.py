"""`setup --dry-run` shows none of the user's values, however the file is laid out."""

import json

import pytest

from onceway._clients import agents, diffs
from onceway._clients.changes import Change
from onceway._clients.documents import Unfit
from onceway._clients.harness.patch import Patch
from tests.clients.agent_helpers import CLAUDE_CODE, CODEX, OPENCODE, User
from tests.support.world import API_TOKEN

DSN = "postgres://me:PRIVATE@db/x"
SERVER = {"command": "serve", "args": ["--pat", "PRIVATE", DSN], "env": {"DB_PASS": 20241231}}
VARIABLES = {
    "ANTHROPIC_BASE_URL": "https://gateway.example/PRIVATE",
    "ANTHROPIC_CUSTOM_HEADERS": 'X-Team: "PRIVATE"',
    "ANTHROPIC_API_KEY": "PRIVATE",
    "GITHUB_PAT": "a PRIVATE phrase",
}
CLAUDE = {"model": "big", "apiKeyHelper": f"echo {API_TOKEN}", "mcpServers": {"db": SERVER}, "env": VARIABLES}
BY_HAND = {"options": {"apiKey": API_TOKEN, "headers": {"X-Team": "PRIVATE"}}}
OPEN = {"model": "other/big", "provider": {"onceway": BY_HAND}, "mcp": {"db": SERVER}}
FILES = [
    *((CLAUDE_CODE, json.dumps(CLAUDE, indent=indent)) for indent in (None, 2)),
    *((OPENCODE, json.dumps(OPEN, indent=indent)) for indent in (None, 2)),
    (CODEX, 'model = "big" # PRIVATE\nmodel_providers = { x = { http_headers = { A = "PRIVATE" } } }\n'),
    (CODEX, f'model = "big"\n[model_providers.onceway]\nbearer = "{API_TOKEN}"\nq = """\nPRIVATE\n"""'),
]


@pytest.mark.parametrize(("client", "text"), FILES, ids=range(len(FILES)))
async def test_neither_a_set_up_nor_its_undo_shows_a_secret(client, text, world, tmp_path):
    user = User(client, world, tmp_path)
    user.write(text)
    user.write("DB_PASS=PRIVATE", user.file.with_name(".env"))
    shown = [(await user.setup("--dry-run", *flags)).out for flags in (["--default-model", "m1"], ["--undo"])]
    await user.setup("--default-model", "m1")
    shown.append((await user.setup("--undo", "--dry-run")).out)
    user.write(user.text.replace(agents.GROUP, "PRIVATE") + "\n")
    shown.append((await user.setup("--undo", "--dry-run")).out)
    assert [secret for secret in ("PRIVATE", "20241231", API_TOKEN) if secret in "".join(shown)] == []
    assert all(word in each for word in ("big", "m1", world.origin) for each in (shown[0], *shown[2:]))


async def test_an_export_shows_none_of_the_providers_that_it_copies(world, tmp_path):
    patch = tmp_path / "dsh" / "profiles" / "web" / "cordis.patch.yml"
    patch.parent.mkdir(parents=True)
    patch.write_text(json.dumps([{"id": "llm-pi-ai", "config": {"providers": {"mine": SERVER}}}]))
    for flags in ([], ["--output", tmp_path / "out.yml"]):
        shown = (await world.cli("setup", "harness", "--home", tmp_path / "dsh", "--dry-run", *flags)).out
        assert ("PRIVATE" in shown, "20241231" in shown, world.base_url in shown) == (False, False, True)


def test_only_the_lines_that_change_are_shown(tmp_path):
    before, after = b'{\n"a": 1,\n"b": 2\n}', b'{\n"a": 1,\n"b": 2,\n"ours": "x", "c": [3, "d"]\n}'
    change = Change(tmp_path / "file", before, after, public=diffs.words({"ours": "x"}))
    assert diffs.shown([change]).splitlines()[2:] == ["@@ -3,0 +4,1 @@", '+"ours": "x", <hidden>]']


@pytest.mark.parametrize("value", ["*PRIVATE", "!PRIVATE x", "{PRIVATE: 1, PRIVATE: 2}", "!!int PRIVATE"])
def test_an_error_quotes_nothing_of_the_file(value):
    with pytest.raises(Unfit, match="not valid YAML") as raised:
        Patch(f"- id: x\n  password: {value}\n")
    assert "PRIVATE" not in str(raised.value)


@pytest.mark.parametrize(
    "url", ["https://me:PRIVATE@host", "https://host/PRIVATE/v1", "https://host?PRIVATE"]
)
def test_a_stale_address_is_named_by_its_host(url):
    assert agents.address(url) == "https://host"
