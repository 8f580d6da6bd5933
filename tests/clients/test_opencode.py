import pytest

from tests.clients.agent_helpers import OPENCODE, User
from tests.support.world import World, openai

PROXY = "http://127.0.0.1:1"  # never contacted


@pytest.fixture
def user(world, tmp_path):
    return User(OPENCODE, world, tmp_path)


async def test_another_providers_default_stays_unless_one_is_named(user):
    user.write(theirs := {"model": "other/big", "small_model": "other/small"})
    assert "Your default model stays" in (await user.setup()).out
    assert user.settings.items() >= theirs.items()
    await user.setup("--default-model", "m1")
    assert (user.settings["model"], user.settings["small_model"]) == ("onceway/m1", "onceway/m1")


async def test_the_users_lists_of_providers_let_ours_load(user):
    text = '{\n  "enabled_providers": [\n    "a" // work\n  ],\n  "disabled_providers": ["b", "onceway"]\n}'
    user.write(text)
    await user.setup()
    await user.setup()
    assert (user.settings["enabled_providers"], user.settings["disabled_providers"]) == (
        ["a", "onceway"],
        ["b"],
    )
    user.write(f"// later\n{user.text}")
    await user.setup("--undo")
    assert user.text == f"// later\n{text}"


async def test_the_set_up_moves_to_the_file_that_overrides_the_others(user):
    await user.setup()
    user.write("// mine\n{}", later := user.file.with_suffix(".jsonc"))
    await user.setup()
    assert (user.file.exists(), "onceway/m1" in later.read_text(), user.check()) == (False, True, None)
    await user.setup("--undo")
    assert user.files() == {later: b"// mine\n{}"}


@pytest.mark.parametrize(
    ("variable", "value", "file"),
    [("XDG_CONFIG_HOME", "xdg", "xdg/opencode/opencode.json"), ("OPENCODE_CONFIG", "my.jsonc", "my.jsonc")],
)
async def test_its_other_variables_are_honoured(user, variable, value, file):
    user.env[variable] = str(user.folder / value)
    await user.setup()
    assert ((user.folder / file).exists(), user.file.exists(), user.check()) == (True, False, None)


async def test_a_default_in_a_lower_file_counts(user):
    user.write({"model": "other/big"})
    user.env["OPENCODE_CONFIG_DIR"] = str(user.folder / "extra")
    assert "Your default model stays" in (await user.setup()).out


async def test_the_plugin_comes_only_with_a_proxy_that_would_get_our_requests(user):
    plugin = user.file.parent / "plugins" / "onceway.js"
    user.env |= {"http_proxy": PROXY, "NO_PROXY": "corp.example, 127.0.0.1"}
    await user.setup()
    assert (plugin.exists(), user.check()) == (False, None)
    del user.env["NO_PROXY"]
    assert "your proxy" in user.check()
    await user.setup()
    assert (plugin.exists(), user.check()) == (True, None)
    del user.env["http_proxy"]
    assert "Nothing to change" in (await user.setup()).out
    await user.setup("--undo")
    assert user.files() == {}


async def test_it_says_that_retries_cannot_be_set(user):
    assert "no setting for its retries" in (await user.setup("--retries", "2")).err


async def test_a_models_name_cannot_make_opencode_read_a_file(new_world, tmp_path):
    user = User(OPENCODE, await new_world(models=["{file:notes}", "m1"]), tmp_path)
    await user.setup()
    assert ("notes" in user.text, user.settings["model"]) == (False, "onceway/m1")


async def test_a_home_that_opencode_cannot_name_is_refused(upstream, tmp_path):
    async with World(tmp_path / "{home}", {"work": openai(upstream)}) as world:
        result = await (user := User(OPENCODE, world, tmp_path)).run()
    assert (result.code, "ONCEWAY_HOME" in result.err, user.files()) == (1, True, {})
