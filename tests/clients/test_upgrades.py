"""Set-ups that switched retries and titles off for every model, as version 0.1.0 wrote them."""

import base64
import json

import pytest

from onceway._clients.agents import SwitchedOff
from tests.clients.agent_helpers import CLAUDE_CODE, CODEX, OPENCODE, User
from tests.support.accounts import on_account

EARLIER = {
    CLAUDE_CODE: {
        ("env", "CLAUDE_CODE_MAX_RETRIES"): "0",
        ("env", "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK"): "1",
        ("env", "CLAUDE_CODE_DISABLE_TERMINAL_TITLE"): "1",
    },
    OPENCODE: {("agent", "title", "disable"): True},
}
THEIRS = '# mine\nmodel = "big"\n\n[tui]\nanimations = false\n'
CODEX_CONFIG = """\
# mine
model = "m1"
model_provider = "onceway"
model_reasoning_effort = "none"

[tui]
animations = false
auto_recap = false

[features]
unbounded_connection_retries = false

[model_providers.onceway]
stream_max_retries = 0

[model_providers.onceway.auth]
command = "cat"
"""
CODEX_WROTE = [
    (["model"], "big", "m1"),
    (["model_provider"], None, "onceway"),
    (["features", "unbounded_connection_retries"], None, False),
    (["tui", "auto_recap"], None, False),
    (["model_providers", "onceway"], None, {"stream_max_retries": 0, "auth": {"command": "cat"}}),
]


@pytest.mark.parametrize("again", [False, True])
async def test_nothing_of_an_earlier_codex_set_up_outlasts_a_new_one_or_its_undo(world, tmp_path, again):
    user = User(CODEX, world, tmp_path)
    settings = [dict(zip(("key", "before", "written"), each, strict=True)) for each in CODEX_WROTE]
    record = {"settings": settings, "made": [["features"], ["model_providers"]], "untouched": ""}
    record["original"] = base64.b64encode(THEIRS.encode()).decode()
    user.write(CODEX_CONFIG)
    user.write(record, user.file.with_name("config.toml.onceway-undo"))
    user.write({"models": [{"slug": "m1"}]}, user.file.parent / "onceway" / "models.json")
    if again:
        await user.setup()
        assert [word for word in ("retries", "recap", "effort", "features") if word in user.text] == []
    await user.setup("--undo")
    assert user.files() == {user.file: THEIRS.encode()}


@pytest.mark.parametrize("client", EARLIER, ids=lambda client: client.name)
async def test_what_an_earlier_set_up_switched_off_is_seen_and_taken_out(client, world, tmp_path):
    user = User(client, world, tmp_path)
    await user.setup()
    wanted, settings = user.text, user.settings
    record = json.loads((path := user.file.with_name(f"{user.file.name}.onceway-undo")).read_text())
    for key, value in EARLIER[client].items():
        table = settings
        for length, name in enumerate(key[:-1], 1):
            table = table.setdefault(name, {})
            record["made"].append(key[:length])
        table[key[-1]] = value
        record["settings"].append({"key": key, "before": None, "written": value})
    user.write(settings)
    user.write(record, path)
    assert "title requests" in user.check().things
    await user.setup()
    assert (user.settings, user.check()) == (json.loads(wanted), None)


@pytest.mark.parametrize("client", [CLAUDE_CODE, CODEX, OPENCODE], ids=lambda client: client.name)
async def test_on_an_account_they_are_off_and_the_doctor_agrees(client, tmp_path):
    async with on_account(tmp_path / "home") as world:
        user = User(client, world, tmp_path)
        await user.setup()
        assert isinstance(user.check(), SwitchedOff)
        assert "NONSTREAMING" not in user.text
        world.env |= user.env
        found = {each["check"]: each for each in (await world.cli("doctor", "--json")).json["findings"]}
        assert found[client.name]["status"] == "ok"
