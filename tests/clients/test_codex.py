import json

import pytest

from tests.clients.agent_helpers import CODEX, User


@pytest.fixture
async def user(new_world, tmp_path):
    return User(CODEX, await new_world(models=["m1", "m2"], context_window=32_000), tmp_path)


async def test_side_requests_go_to_our_models(user):
    user.write('review_model = "big"\n[agents]\ndefault_subagent_model = "m2"\n')
    await user.setup()
    assert ("review_model" in user.settings, user.settings["agents"]) == (
        False,
        {"default_subagent_model": "m2"},
    )
    assert set(user.settings["memories"].values()) == {"m1"}
    user.write(f"# later\n{user.text}")
    await user.setup("--undo")
    assert user.settings == {"review_model": "big", "agents": {"default_subagent_model": "m2"}}


async def test_a_comment_stays_above_its_table(user):
    user.write('# head\n\n# files\n[mcp_servers.files]\ncommand = "a"\n')
    await user.setup()
    assert "# files\n[mcp_servers.files]" in user.text


@pytest.mark.parametrize(
    "text",
    [
        'model_providers.other.name = "Other"\nfeatures.apps = false\n',
        'model_providers = { other = { name = "Other" } }\nfeatures = { apps = false }\n',
        '[model_providers.other]\nname = "Other"\n[features]\napps = false\n[model_providers.more]',
    ],
    ids=["dotted", "inline", "apart"],
)
async def test_tables_may_be_written_in_any_way(user, text):
    user.write(text)
    before = user.settings
    await user.setup("--retries", 1)
    assert (user.check(), user.settings["model_providers"]["other"]) == (None, {"name": "Other"})
    assert user.settings["features"] == {"apps": False, "unbounded_connection_retries": False}
    user.write(f"# later\n{user.text}")
    await user.setup("--undo")
    assert user.settings == before


async def test_the_catalogue_lists_each_model_once(user):
    await user.setup()
    entries = json.loads((user.file.parent / "onceway" / "models.json").read_bytes())["models"]
    assert [(each["slug"], each["context_window"]) for each in entries] == [("m1", 32_000), ("m2", 32_000)]


async def test_the_catalogue_has_efforts_and_sends_none_unasked(user):
    await user.setup()
    entry = json.loads((user.file.parent / "onceway" / "models.json").read_bytes())["models"][0]
    assert [each["effort"] for each in entry["supported_reasoning_levels"]] == [
        "none",
        "low",
        "medium",
        "high",
    ]
    assert "default_reasoning_level" not in entry


@pytest.mark.parametrize("before", [None, "high", "xhigh"])
@pytest.mark.parametrize("picked", ["none", "low"])
async def test_an_effort_picked_for_our_model_goes_on_undo(user, before, picked):
    user.write(theirs := f'model_reasoning_effort = "{before}"\n' if before else "")
    await user.setup()
    assert user.settings.get("model_reasoning_effort") == ("high" if before == "high" else None)
    user.write(f'model_reasoning_effort = "{picked}"\n{user.text.removeprefix(theirs)}')
    await user.setup("--undo")
    assert user.text == theirs


async def test_a_window_meant_for_another_model_is_set_aside_until_undo(user):
    user.write(theirs := "model_context_window = 8000\n")
    await user.setup()
    assert "model_context_window" not in user.settings
    await user.setup("--undo")
    assert user.text == theirs


async def test_the_users_variables_stay(user):
    user.write("# mine\r\nNO_PROXY=corp.example", file := user.file.with_name(".env"))
    await user.setup()
    assert file.read_bytes().startswith(b'# mine\r\nNO_PROXY=corp.example\r\nNO_PROXY="127.0.0.1,')
    user.write(file.read_bytes() + b"LATER=1\r\n", file)
    await user.setup("--undo")
    assert file.read_bytes() == b"# mine\r\nNO_PROXY=corp.example\r\nLATER=1\r\n"


async def test_check_sees_a_lost_catalogue_and_another_provider(user):
    await user.setup()
    (user.file.parent / "onceway" / "models.json").unlink()
    assert "models.json is missing" in user.check()
    await user.setup()
    user.replace('model_provider = "onceway"', 'model_provider = "other"')
    assert "`model_provider`" in user.check()
