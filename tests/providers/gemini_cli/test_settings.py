import json

import pytest

from onceway._core.errors import Problem
from onceway._providers.gemini_cli import Settings
from tests.support.sites import ANSWER
from tests.support.world import World


@pytest.mark.parametrize(
    ("command", "program"),
    [("agy", "agy"), ("~/my tools/agy", "agy"), (r"C:\npm\Gemini.cmd", "gemini"), ("/bin/gemini", "gemini")],
)
def test_the_commands_name_picks_the_protocol(command, program):
    assert Settings(kind="gemini-cli", command=command).program == program


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"command": "gemini --yolo"}, "no arguments"),
        ({"command": "npx"}, "agy or gemini"),
        ({"models": ["--yolo"]}, "slugs"),
        ({"models": {"a": "b & calc"}}, "slugs"),
        ({"models": ["auto"]}, "concrete"),
        ({"models": {"fast": "flash"}}, "concrete"),
        ({"models": "gemini-3.8-flash"}, "a list"),
    ],
)
async def test_a_bad_setting_stops_start_up_and_says_what_is_allowed(tmp_path, settings, words):
    with pytest.raises(Problem, match=words):
        await World(tmp_path, {"gemini": {"kind": "gemini-cli", **settings}}).start()


@pytest.mark.parametrize(("models", "name"), [(["slug-a"], "slug-a"), ({"gemini-a": "slug-a"}, "gemini-a")])
async def test_variables_alone_turn_it_on(tmp_path, agy, models, name):
    env = {"GEMINI_ENABLED": "1", "GEMINI_MODELS": json.dumps(models), "PROVIDER_MIN_INTERVAL": "0"}
    async with World(tmp_path, {}, env={**env, "PATH": str(agy.folder)}, model=name) as world:
        assert (await world.chat()).text == ANSWER
    assert agy.generations[0].model == "slug-a"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "GEMINI_MODELS"),
        ({"models": ["a"]}, "agy was not found"),
        ({"command": "gemini", "models": ["gemini-3.5-flash"]}, "with a newer model"),
    ],
)
async def test_what_will_not_work_is_said_at_start_up(tmp_path, caplog, settings, words):
    async with World(tmp_path, {"gemini": {"kind": "gemini-cli", **settings}}, env={"PATH": str(tmp_path)}):
        assert words in caplog.text
