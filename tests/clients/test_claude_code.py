import pytest

from tests.clients.agent_helpers import CLAUDE_CODE, User


@pytest.fixture
async def user(new_world, tmp_path):
    return User(CLAUDE_CODE, await new_world(models=["m1", "m2"], context_window=100_000), tmp_path)


async def test_what_would_override_the_set_up_is_blanked_until_undo(user):
    saved = {"ANTHROPIC_API_KEY": "my-own-key", "ANTHROPIC_MODEL": "big", "CLAUDE_CODE_SUBAGENT_MODEL": "m2"}
    user.write(theirs := {"env": saved, "fallbackModel": "big", "apiKeyHelper": "my-helper"})
    user.env["CLAUDE_CODE_USE_BEDROCK"] = "1"
    assert "my-own-key" not in (await user.setup("--dry-run")).out
    await user.setup()
    variables = user.settings["env"]
    assert [variables[name] for name in (*saved, "CLAUDE_CODE_USE_BEDROCK")] == ["", "", "m2", ""]
    assert "fallbackModel" not in user.settings
    user.write(user.settings | {"theme": "dark"})
    await user.setup("--undo")
    assert user.settings == theirs | {"theme": "dark"}


@pytest.mark.parametrize(
    ("shell", "wanted"), [("b.example, localhost", "a.example,b.example,localhost,127.0.0.1,::1"), ("*", "*")]
)
async def test_the_users_exemptions_from_the_proxy_stay(user, shell, wanted):
    user.write({"env": {"NO_PROXY": "a.example"}})
    user.env["no_proxy"] = shell
    await user.setup()
    assert (user.settings["env"]["NO_PROXY"], user.settings["env"]["no_proxy"]) == (wanted, wanted)
    assert "Nothing to change" in (await user.setup()).out


async def test_comments_stay_with_a_warning_that_claude_code_cannot_read_them(user):
    user.write("// mine\n{}\n")
    assert "Claude Code ignores" in (await user.setup()).err
    assert (user.text.startswith("// mine\n"), "Claude Code ignores" in user.check()) == (True, True)


async def test_check_sees_a_key_that_was_added_later(user):
    await user.setup()
    user.replace('"ANTHROPIC_AUTH_TOKEN": ""', '"ANTHROPIC_AUTH_TOKEN": "my-own-key"')
    assert ("ANTHROPIC_AUTH_TOKEN" in user.check(), "my-own-key" in user.check()) == (True, False)


async def test_auto_mode_and_a_search_that_the_model_lacks_are_off_until_undo(user):
    user.write({"permissions": {"deny": ["Bash(login PRIVATE)"], "defaultMode": "auto"}})
    assert "PRIVATE" not in (await user.setup("--dry-run")).out
    await user.setup()
    assert user.settings["disableAutoMode"] == "disable"
    assert user.settings["permissions"] == {
        "deny": ["Bash(login PRIVATE)", "WebSearch"],
        "defaultMode": "auto",
    }
    user.replace('"WebSearch"', '"WebSearch", "Later"')
    await user.setup()
    await user.setup("--undo")
    assert user.settings == {"permissions": {"deny": ["Bash(login PRIVATE)", "Later"], "defaultMode": "auto"}}


async def test_the_long_context_is_off_only_for_a_model_without_it(user, upstream):
    for window, switch in ((999_999, "1"), (1_000_000, None)):
        upstream.models = [{"id": "m1", "context_window": window}]
        await user.setup("--base-url", upstream.base_url)
        assert user.settings["env"].get("CLAUDE_CODE_DISABLE_1M_CONTEXT") == switch


async def test_a_model_that_can_search_keeps_the_tool(user, upstream):
    upstream.models = [{"id": "m1", "web_search": ["messages"]}]
    await user.setup("--base-url", upstream.base_url)
    assert "permissions" not in user.settings
