"""`onceway launch` as a process, with a few lines of Python in the client's place."""

import asyncio
import json
import os
import signal
import sys
from unittest.mock import AsyncMock, Mock

import psutil
import pytest

from onceway._app import first_config
from onceway._core.errors import Problem
from onceway._system.home import Home
from tests.clients.launching import (
    FRESH,
    KEY,
    ONCEWAY,
    Terminal,
    bridge_ends,
    configured,
    eventually,
    finished,
    stand_in,
    started,
)
from tests.support.cli import cli
from tests.support.world import API_TOKEN, openai

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are scripts")

TELLS = """
settings = json.load(open(sys.argv[2]))
print(json.dumps({"arguments": sys.argv[3:], "settings": settings, "env": dict(os.environ), "in": input()}))
open(os.path.expanduser("~/.claude/settings.json"), "w").write('{"model": "m1", "theme": "light"}')
sys.exit(7)
"""
GOES_ON_PRESSING = """
time.sleep(0.2)
launch, client = os.pidfd_open(os.getppid()), os.getpid()
if os.fork():
    os._exit(7)
try:
    while time.sleep(0.002) is None:
        if os.getppid() != client:
            signal.pidfd_send_signal(launch, signal.SIGINT)
except ProcessLookupError:
    pass
"""
# For each line that it reads, it asks the bridge once.
ASKS = """
import urllib.request
settings = json.load(open(sys.argv[2]))
token = open(settings["apiKeyHelper"].split()[-1]).read().strip()
name, _, value = settings["env"]["ANTHROPIC_CUSTOM_HEADERS"].partition(": ")
headers = {"x-api-key": token, name: value, "x-session-id": "one", "content-type": "application/json"}
signal.signal(signal.SIGINT, lambda *_: os.write(1, b"interrupted\\n"))
for line in sys.stdin:
    body = json.dumps({"model": "m1", "messages": [{"role": "user", "content": line}]}).encode()
    url = settings["env"]["ANTHROPIC_BASE_URL"] + "/v1/chat/completions"
    print(urllib.request.urlopen(urllib.request.Request(url, body, headers)).status, flush=True)
"""


async def asked(process, words):
    process.stdin.write(f"{words}\n".encode())
    return await process.stdout.readline() == b"200\n"


def bridge_of(process):
    (bridge,) = [each for each in psutil.Process(process.pid).children() if os.getsid(each.pid) == each.pid]
    return bridge


async def test_arguments_input_and_status_pass_and_no_key_or_menu_choice_does(new_world, tmp_path):
    world = await new_world(api_key_env="WORK_KEY", env={"WORK_KEY": KEY})
    (settings := tmp_path / ".claude" / "settings.json").parent.mkdir()
    settings.write_text('{"model": "big"}')
    env = world.env | {"ONCEWAY_HOME": str(world.home), "HOME": str(tmp_path), "COPY": KEY, "MINE": "stays"}
    env["PATH"] = stand_in(tmp_path, "claude", TELLS, "9.0.0")
    own = json.dumps({"statusLine": {"type": "command", "command": "mine"}})
    words = ["--help", "--model", "two words", "--", "--settings"]
    command = [*ONCEWAY, "launch", "claude", "--", "--settings", own, *words]
    code, out, err = await finished(command, env, tmp_path, "typed")
    told = json.loads(out)
    assert (code, told["arguments"], told["in"], told["env"]["MINE"]) == (7, words, "typed", "stays")
    assert (KEY in out, API_TOKEN in out, told["settings"]["statusLine"]["command"]) == (False, False, "mine")
    assert json.loads(settings.read_text()) == {"model": "big", "theme": "light"}
    assert "Claude Code 9.0.0 is not tested" in err
    assert err.splitlines()[-1] == "onceway: 0 steps, no cost, 0 faults survived"
    assert Home(world.home).address() == world.origin


async def test_codex_gets_its_retries_back_from_a_set_up_that_had_them_off(world, tmp_path):
    world.env |= {"HOME": str(tmp_path), "PATH": stand_in(tmp_path, "codex", "print(*sys.argv)", "0.177.3")}
    await world.cli("setup", "codex", "--retries", 0)
    env = world.env | {"ONCEWAY_HOME": str(world.home)}
    _, out, _ = await finished([*ONCEWAY, "launch", "codex"], env, tmp_path)
    assert ("stream_max_retries = 5" in out, "x-onceway-launch" in out) == (True, True)


async def test_two_launches_share_a_bridge_that_ends_with_the_last(upstream, tmp_path):
    env = configured(tmp_path, openai(upstream)) | {"HOME": str(tmp_path)}
    env["PATH"] = stand_in(tmp_path, "claude", ASKS, "2.1.358")
    command = [*ONCEWAY, "launch", "claude-code"]
    async with started(command, env, tmp_path) as first:
        assert await asked(first, "one")
        async with started(command, env, tmp_path) as second:
            assert await asked(second, "two")
            first.send_signal(signal.SIGINT)
            assert await first.stdout.readline() == b"interrupted\n"
            first.terminate()
            assert await first.wait() == -signal.SIGTERM
            assert await asked(second, "three")
            _, err = await second.communicate(b"")
    assert (err.decode(), Home(tmp_path / "home").address()) == (
        "onceway: 2 steps, cost unknown, 0 faults survived\n",
        None,
    )


@pytest.mark.soak
async def test_a_killed_bridge_comes_back_and_a_killed_launch_leaves_none(upstream, tmp_path):
    env = configured(tmp_path, openai(upstream)) | {"HOME": str(tmp_path)}
    env["PATH"] = stand_in(tmp_path, "claude", ASKS, "2.1.358")
    async with started([*ONCEWAY, "launch", "claude"], env, tmp_path) as launch:
        assert await asked(launch, "one")
        origin = (home := Home(tmp_path / "home")).address()
        bridge_of(launch).kill()
        await bridge_ends(tmp_path)
        assert (await eventually(home.address), await asked(launch, "two")) == (origin, True)
    await bridge_ends(tmp_path)


@pytest.mark.soak
async def test_launches_that_begin_together_share_one_bridge(upstream, tmp_path):
    env = configured(tmp_path, openai(upstream)) | {"HOME": str(tmp_path)}
    env["PATH"] = stand_in(tmp_path, "claude", ASKS, "2.1.358")
    command = [*ONCEWAY, "launch", "claude"]
    async with started(command, env, tmp_path) as first, started(command, env, tmp_path) as second:
        assert (await asked(first, "one"), await asked(second, "two")) == (True, True)
    await bridge_ends(tmp_path)


@pytest.mark.parametrize(
    ("settings", "flags", "named"),
    [({}, ["--model", "m9"], "no model named m9"), ({"WORK_KEY": ""}, [], "WORK_KEY")],
    ids=["model", "key"],
)
@pytest.mark.soak
async def test_what_keeps_it_from_starting_is_named(upstream, tmp_path, settings, flags, named):
    env = configured(tmp_path, openai(upstream)) | settings
    env["PATH"] = stand_in(tmp_path, "codex", "print('ran')", "0.177.3")
    code, out, err = await finished([*ONCEWAY, "launch", "codex", *flags], env, tmp_path)
    assert (code, out, named in err, "Traceback" in err) == (1, "", True, False), err
    await bridge_ends(tmp_path)


@pytest.mark.soak
async def test_in_a_terminal_it_asks_for_no_key_and_ctrl_c_comes_once(upstream, tmp_path):
    counts = "got = []\nsignal.signal(signal.SIGINT, lambda *_: got.append(1))\nprint('ready')\ninput()\n"
    path = stand_in(tmp_path, "claude", f"{counts}sys.exit(40 + len(got))", "2.1.358")
    env = {"ONCEWAY_HOME": str(tmp_path / "home"), "HOME": str(tmp_path), "PATH": f"{path}:{os.defpath}"}
    (tmp_path / "env").write_text("PORT=0")
    command = (sys.executable, "-c", FRESH, upstream.port, "--env-file", tmp_path / "env", "launch", "claude")
    async with Terminal(tmp_path, command, env, tmp_path) as terminal:
        await terminal.shows("ready")
        await terminal.tmux("send-keys", "C-c")
        await terminal.type("go on")
        assert await terminal.status() == 41


async def test_a_flag_for_the_agent_is_shown_its_place(tmp_path):
    result = await cli("launch", "claude", "-p", "two words", "--model", "m1", home=tmp_path)
    assert (result.code, "`onceway launch claude -- -p 'two words'`" in result.err) == (1, True)


@pytest.mark.parametrize("edit", ["", "# Mine.\n"])
async def test_a_first_config_that_found_nothing_is_written_anew_unless_edited(tmp_path, monkeypatch, edit):
    monkeypatch.setattr("onceway._app.discovery.servers", AsyncMock(return_value=[]))
    monkeypatch.setattr("onceway._app.kinds.automatic", lambda env: [])
    monkeypatch.setattr(
        "onceway._app.shared_bridge.SharedBridge.reach", Mock(side_effect=Problem("Reached."))
    )
    (path := tmp_path / "config.toml").write_text(before := first_config.config(0, (), {}) + edit)
    env = {"PATH": stand_in(tmp_path, "codex", "", "0.177.3"), "GROQ_API_KEY": KEY}
    result = await asyncio.to_thread(asyncio.run, cli("launch", "codex", home=tmp_path, env=env))
    if edit:
        assert (path.read_text(), "`onceway provider add groq`" in result.err) == (before, True)
    else:
        assert (path.read_text(), "Reached." in result.err) == (first_config.config(0, ["groq"], {}), True)


async def test_a_missing_client_is_named_with_its_install_command(tmp_path):
    result = await cli("launch", "codex", home=tmp_path, env={"PATH": str(tmp_path)})
    assert (result.code, "`npm install -g @openai/codex@" in result.err) == (1, True)


async def test_set_up_names_a_harness_that_is_not_tested(world, tmp_path):
    for version, warned in (("0.2.1-rc.2", False), ("0.3.0", True)):
        world.env["PATH"] = stand_in(tmp_path, "dsh", "", version)
        result = await world.cli("setup", "harness", "--home", tmp_path / "dsh", "--dry-run")
        assert ("Harness 0.3.0 is not tested" in result.err) == warned


async def test_a_ctrl_c_too_many_changes_nothing_once_the_client_has_ended(world, tmp_path):
    env = world.env | {"ONCEWAY_HOME": str(world.home), "HOME": str(tmp_path)}
    env["PATH"] = stand_in(tmp_path, "claude", GOES_ON_PRESSING, "2.1.358")
    code, _, err = await finished([*ONCEWAY, "launch", "claude"], env, tmp_path)
    assert (code, err.splitlines()[-1]) == (7, "onceway: 0 steps, no cost, 0 faults survived")
