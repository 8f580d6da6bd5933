"""A credential in a model's words reaches a client, and nothing that is shown to a person."""

import asyncio
import json
import os
import sys

import pytest

from onceway._core import fingerprints
from tests.support.cli import cli
from tests.support.upstream import say
from tests.support.world import API_TOKEN, TOOLS, World, openai

KEY, ODD_KEY = "gsk_4fQ9zLm27XbTnW81vKc5", 'p@ss"w0rd<&\\x'
ECHO = f"The key is {KEY}."


def mask(text, *secrets):
    return fingerprints.mask(text, fingerprints.of(secrets))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"a {KEY}b {KEY}", "a [redacted]b [redacted]"),
        (f'"{KEY[:12]}"}}', '"[redacted]"}'),
        (json.dumps(json.dumps([ODD_KEY])), '"[\\"[redacted]\\"]"'),
        ("Bearer tokens begin with sk-proj, or anything.", None),
    ],
)
def test_known_keys_alone_are_masked(text, shown):
    assert mask(text, KEY, ODD_KEY, "anything", "x") == (shown or text)


@pytest.fixture
def bridge(tmp_path, upstream):
    provider = openai(upstream, api_key_env="WORK", repair=False, journal="full")
    return World(tmp_path / "home", {"work": provider}, env={"WORK": KEY})


async def test_a_shell_without_the_key_shows_it_nowhere(bridge, upstream, tmp_path):
    async def shown(*arguments, stdin=""):
        result = await cli(*arguments, home=bridge.home, env={"ONCEWAY_API_TOKEN": API_TOKEN}, stdin=stdin)
        assert KEY[:10] not in result.out + result.err
        return result.out + result.err

    upstream.default = say(ECHO)
    (tmp_path / "notes").write_text("Some notes.")
    async with bridge:
        for flags in ([], ["--json"]):
            assert "The key is [redacted]." in await shown("ask", "Which key?", *flags)
            assert "[redacted]" in await shown("excerpt", tmp_path / "notes", "Which key?", *flags)
        assert (await bridge.chat(ECHO)).text == ECHO
        upstream.script(say(calls=[(KEY, {"path": KEY})]))
        rejected = (await bridge.chat(ECHO, tools=TOOLS)).attempt
        receipt = (await bridge.admin("GET", f"/attempts/{rejected}")).json
        assert "[redacted]" in receipt["detail"]
    for flags in (["--json"], ["--part", "reply"], ["--part", "request"]):
        assert "[redacted]" in await shown("show", rejected, *flags)
    await shown("continue", rejected)
    assert "[redacted]" in await shown("decode", stdin=ECHO)


async def test_a_private_bridge_masks_its_key_and_keeps_it_in_no_file_of_its_own(bridge, upstream):
    upstream.script(say(f"{ECHO} So is {API_TOKEN}."))
    assert (await bridge.cli("ask", "Which key?")).out == "The key is [redacted]. So is [redacted].\n"
    assert KEY[:4] not in (bridge.home / "key-fingerprints").read_text()


async def test_a_key_that_no_bridge_has_held_yet_is_masked(bridge):
    assert (await bridge.cli("decode", "--json", stdin=ECHO)).json["text"] == "The key is [redacted]."


async def test_a_pipe_gets_utf8_whatever_the_code_page(world, upstream):
    upstream.script(say("你好"))
    env = os.environ | world.env | {"ONCEWAY_HOME": str(world.home), "PYTHONIOENCODING": "cp1252"}
    command = (sys.executable, "-m", "onceway", "ask", "Greet me.")
    process = await asyncio.create_subprocess_exec(*command, env=env, stdout=asyncio.subprocess.PIPE)
    assert (await process.communicate())[0].strip() == "你好".encode()
