"""What `setup opencode`, `setup codex` and `setup claude-code` all promise."""

import codecs
import os

import pytest

from onceway._clients.agents import NOT_SET_UP
from onceway._core.shapes import at
from tests.clients.agent_helpers import CLAUDE_CODE, CLIENTS, CODEX, OPENCODE, User
from tests.support.world import API_TOKEN, openai

THEIRS = {
    OPENCODE: """\
// mine
{
\t"theme": "dark", // mine too
\t"model": "other/big",
\t"provider": {
\t\t"other": {"options": {"baseURL": "http://127.0.0.1:1/v1"}}, /* work */
\t},
\t"agent": {"title": {"temperature": 0.5}},
\t"mcp": {"files": {"type": "local", "command": ["serve-files"]}},
}
""",
    CODEX: """\
# mine
theme = "dark"  # mine too
model = "big"
model_provider = "other"

# work
[model_providers.other]
base_url = "http://127.0.0.1:1/v1"

# files
[mcp_servers.files]
command = "serve-files"

[[hooks.Stop]]
hooks = [{ type = "command", command = "chime" }]

[tui]
animations = false
""",
    CLAUDE_CODE: """\
{
    "theme": "dark",
    "model": "big",
    "env": {
        "EDITOR": "vi",
        "ANTHROPIC_BASE_URL": "http://127.0.0.1:1"
    },
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "chime"}]}]},
    "enabledMcpjsonServers": ["files"]
}
""",
}
REPLACED = ("big", "model_provider =", "ANTHROPIC_BASE_URL", '"title"')


@pytest.fixture(params=CLIENTS, ids=lambda client: client.name)
async def user(request, new_world, tmp_path):
    return User(request.param, await new_world(models=["m1", "m2"], context_window=100_000), tmp_path)


def model(user):
    return user.settings["model"].removeprefix(user.client.prefix)


async def test_a_first_set_up_is_idempotent_and_undone_without_a_trace(user):
    result = await user.setup()
    assert ("New sessions start with m1." in result.out, result.err, model(user)) == (True, "", "m1")
    written = user.files()
    assert "Nothing to change" in (await user.setup()).out
    assert user.files() == written
    await user.setup("--undo")
    assert user.files() == {}
    assert "nothing to undo" in (await user.setup("--undo")).out


@pytest.mark.parametrize(
    ("mark", "end"), [(b"", "\n"), (codecs.BOM_UTF8, "\r\n")], ids=["plain", "BOM, CRLF"]
)
async def test_the_users_lines_stay_and_the_bytes_are_backed_up(user, mark, end):
    user.write(original := mark + THEIRS[user.client].replace("\n", end).encode())
    await user.setup("--default-model", "work/m2")
    assert (model(user), user.check()) == ("m2", None)
    lines = [line.rstrip(",") for line in user.text.split(end)]
    kept = [
        line.rstrip(",") for line in THEIRS[user.client].split("\n") if not any(map(line.count, REPLACED))
    ]
    remaining = iter(lines)
    assert all(line in remaining for line in kept)
    assert (user.file.read_bytes().startswith(mark), "\n" in "".join(lines)) == (True, False)
    assert [path.read_bytes() for path in user.file.parent.glob("*.bak")] == [original]
    assert "Nothing to change" in (await user.setup()).out
    await user.setup("--undo")
    assert user.files() == {user.file: original}


async def test_undo_keeps_later_edits_and_restores_what_was_replaced(user):
    user.write(THEIRS[user.client])
    await user.setup("--default-model", "m1")
    await user.setup("--default-model", "m2", "--retries", "2")
    user.replace("dark", "light")
    await user.setup("--undo")
    assert user.text == THEIRS[user.client].replace("dark", "light")


async def test_a_model_picked_in_the_clients_menu_stays_until_undo(user):
    user.write(THEIRS[user.client])
    await user.setup("--default-model", "m1")
    user.replace(f'"{user.client.prefix}m1"', f'"{user.client.prefix}m2"')
    await user.setup()
    assert model(user) == "m2"
    await user.setup("--undo")
    assert user.text == THEIRS[user.client]


async def test_the_users_own_model_of_the_same_name_outlasts_undo(user):
    user.write(theirs := THEIRS[user.client].replace("big", "m2"))
    await user.setup()
    user.replace("dark", "light")
    await user.setup("--undo")
    assert user.text == theirs.replace("dark", "light")


async def test_a_dry_run_shows_a_diff_and_writes_nothing(user):
    user.write(THEIRS[user.client])
    before = user.files()
    result = await user.setup("--dry-run")
    assert any(line.startswith("+") and user.world.origin in line for line in result.out.splitlines())
    assert (user.files(), API_TOKEN in result.out) == (before, False)
    await user.setup()
    written = user.files()
    assert "\n-" in (await user.setup("--undo", "--dry-run")).out
    assert user.files() == written


async def test_the_token_is_only_in_a_private_file_of_the_bridge(user, upstream):
    await user.setup()
    files = [path for path in user.root.rglob("*") if path.is_file()]
    [holder] = [path for path in files if API_TOKEN.encode() in path.read_bytes()]
    assert holder.is_relative_to(user.world.home)
    assert os.name != "posix" or holder.stat().st_mode & 0o077 == 0
    assert upstream.generations == 0


async def test_the_folder_comes_from_the_flag_before_the_clients_variable(user, tmp_path):
    user.env[user.client.variable] = str(tmp_path / "moved")
    await user.setup("--home", tmp_path / "named")
    assert ((tmp_path / "named" / user.file.name).exists(), user.check()) == (True, NOT_SET_UP)
    await user.setup()
    assert ((tmp_path / "moved" / user.file.name).exists(), user.check(), user.files()) == (True, None, {})


async def test_the_configs_models_are_the_default_and_the_side_model(user, upstream):
    providers = {"work": openai(upstream, models=["m1", "m2"])}
    user.world.configure(providers, default_model="work/m2", small_model="m1")
    await user.setup()
    side = {
        OPENCODE: ("small_model",),
        CODEX: ("memories", "extract_model"),
        CLAUDE_CODE: ("env", "ANTHROPIC_DEFAULT_HAIKU_MODEL"),
    }
    assert (model(user), at(user.settings, *side[user.client])) == ("m2", f"{user.client.prefix}m1")
    user.world.configure(providers, small_model="m3")
    assert "`small_model` is m3" in (await user.setup()).err
    assert at(user.settings, *side[user.client]) == f"{user.client.prefix}m2"


async def test_an_unknown_default_model_is_an_error_before_any_write(user):
    result = await user.run("--default-model", "m3")
    assert (result.code, "m1, m2" in result.err, user.files()) == (1, True, {})


async def test_a_default_that_is_gone_is_not_swapped_unasked(user, upstream):
    await user.setup("--default-model", "m2")
    user.world.configure({"work": openai(upstream)})
    await user.world.restart()
    result = await user.run()
    assert (result.code, "--default-model m1" in result.err, model(user)) == (1, True, "m2")
    assert "is unknown" in (await user.setup("--default-model", "m1")).err
    assert not any(b"m2" in data for path, data in user.files().items() if path.suffix in (".json", ".toml"))


async def test_a_window_too_small_for_the_client_is_named(user, upstream):
    user.world.configure({"work": openai(upstream, context_window=4096)})
    await user.world.restart()
    assert "too little room" in (await user.setup()).err


@pytest.mark.parametrize("content", [b'{"model": = [', "# ü".encode("utf-16")], ids=["syntax", "encoding"])
async def test_a_broken_file_is_named_and_left_alone(user, content):
    user.write(content)
    result = await user.run()
    assert (result.code, str(user.file) in result.err, user.files()) == (1, True, {user.file: content})
    assert str(user.file) in user.check()


async def test_check_tells_a_stale_address_or_token(user):
    user.write(THEIRS[user.client])
    assert user.check() is NOT_SET_UP
    await user.setup("--base-url", f"{user.world.base_url}/")
    assert (user.check(), user.check(base_url=None)) == (None, None)
    remedy = f"Run `onceway setup {user.client.name}`."
    assert user.check(base_url="http://127.0.0.1:2/v1").endswith(f"is at http://127.0.0.1:2/v1. {remedy}")
    assert user.check(token="a-newer-one").endswith(f"API token. {remedy}")
    await user.setup("--undo")
    assert user.check() is NOT_SET_UP
