"""`service`, against stand-ins for the three managers. No real service is ever installed."""

import asyncio
import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from onceway._system.home import Home
from tests.support.cli import cli
from tests.support.clock import FakeClock, until
from tests.support.needs import need

MANAGERS = ("systemd", "launchd", "windows")
ODD = """my 100%h $HOME ${X} "a" 'b' \\n & <é>"""
SECRETS = {"DEEPSEEK_API_KEY": "sk-PRIVATE", "ONCEWAY_API_TOKEN": "PRIVATE-token"}
STAND_IN = """#!/bin/sh
echo "$*" >> "$HOME/calls"
case "$*" in *"${REFUSE:-nothing}"*) echo "It says no."; exit 1;; esac
"""


class Machine:
    def __init__(self, root, manager):
        self.user, self.home, self.manager = root / "user", root / ODD, manager
        (programs := self.user / "bin").mkdir(parents=True)
        for name in ("systemctl", "launchctl", "schtasks"):
            (programs / name).write_text(STAND_IN)
            (programs / name).chmod(0o755)
        self.env = {"HOME": str(self.user), "PATH": str(programs), "USERNAME": "a&b"}
        self.home.mkdir()
        (self.home / "config.toml").write_text("port = 0\nshutdown_timeout = 100\n")

    def service(self, *words, **env):
        command = ("service", *words, "--manager", self.manager)
        return cli(*command, home=self.home, env=self.env | env, clock=FakeClock(hurry=True))

    async def installed(self, **env):
        done = await self.service("install", **env)
        assert done.code == 0, done.err
        return Path((await self.service("status", "--json")).json["file"])

    @property
    def calls(self):
        return (self.user / "calls").read_text().splitlines() if (self.user / "calls").exists() else []

    @property
    def files(self):
        return [path for path in self.user.rglob("*onceway*") if path.is_file()]


@pytest.fixture(params=MANAGERS)
def machine(request, tmp_path):
    return Machine(tmp_path, request.param)


@pytest.mark.parametrize("folder", ["with space 100%h", ODD])
async def test_systemd_reads_the_unit_as_it_was_meant(tmp_path, monkeypatch, folder):
    if sys.platform != "linux":
        pytest.skip("systemd is Linux's")
    analyze = need(shutil.which("systemd-analyze"), "systemd")
    (python := tmp_path / "venv" / folder / "python").parent.mkdir(parents=True)
    python.symlink_to(sys.executable)
    monkeypatch.setattr(sys, "executable", str(python))
    machine = Machine(tmp_path, "systemd")
    unit = await machine.installed()
    env = {"HOME": str(machine.user), "XDG_RUNTIME_DIR": str(machine.user)}

    def verify(**more):
        command = [analyze, "verify", "--user", "--man=no", "--generators=no", unit]
        return subprocess.run(command, env=env | more, capture_output=True, text=True, check=True)

    assert "onceway.service" not in verify().stderr
    read = verify(SYSTEMD_LOG_LEVEL="debug").stdout
    assert f"Environment: ONCEWAY_HOME={machine.home}\n" in read
    assert "TimeoutStopSec: 1min 55s" in read
    # It shows the words as a shell would take them, before it turns each $$ into $.
    words = [word.replace("\\$\\$", "$") for word in shlex.split(re.search("Command Line: (.*)", read)[1])]
    assert words[-5:] == [str(python), "-P", "-m", "onceway", "serve"]
    assert words[:-5] in ([], ["/bin/sh", "-c", 'exec "$@"', "sh"])


async def serves(machine, command, env):
    """Run a service's own command line, as its manager would."""
    process = await asyncio.create_subprocess_exec(*command, env=env, stdout=subprocess.DEVNULL)
    try:
        await until(Home(machine.home).address, patience=60)
    finally:
        process.terminate()
    return await process.wait() == 0


async def test_the_launchd_file_parses_and_its_program_serves_the_home(tmp_path):
    machine = Machine(tmp_path, "launchd")
    job = plistlib.loads((await machine.installed()).read_bytes())
    assert (job["RunAtLoad"], job["StandardErrorPath"]) == (True, str(machine.home / "service.log"))
    assert await serves(machine, job["ProgramArguments"], job["EnvironmentVariables"])


async def test_the_windows_task_parses_and_its_program_serves_the_home(tmp_path):
    machine = Machine(tmp_path, "windows")
    task = ElementTree.parse(await machine.installed())
    assert task.findtext(".//{*}LogonTrigger/{*}UserId") == "a&b"
    line = f"{task.findtext('.//{*}Command')} {task.findtext('.//{*}Arguments')}"
    assert "%" not in line
    assert await serves(machine, shlex.split(line), {"HOME": str(machine.user)})
    assert "onceway is serving" in (machine.home / "service.log").read_text()


async def test_install_status_and_uninstall(machine):
    assert (await machine.service("status", "--json")).json["installed"] is False
    file = await machine.installed()
    started, stopped = {
        "systemd": ("--user enable --now onceway.service", "--user disable --now onceway.service"),
        "launchd": (f"bootstrap gui/{os.getuid()} {file}", f"bootout gui/{os.getuid()}/onceway"),
        "windows": (f"/Create /TN onceway /XML {file} /F", "/Delete /TN onceway /F"),
    }[machine.manager]
    assert (started in machine.calls, stopped in machine.calls) == (True, False)
    assert "starts at each login" in (await machine.service("status")).out
    assert "switched off" in (await machine.service("status", REFUSE="onceway")).out
    await machine.installed()
    assert [call for call in machine.calls if call in (started, stopped)] == [started, stopped, started]
    assert (await machine.service("uninstall")).code == 0
    assert (machine.files, machine.calls.count(stopped)) == ([], 2)
    assert "No service is installed" in (await machine.service("uninstall")).out


async def test_a_dry_run_shows_the_file_and_does_nothing(machine):
    shown = await machine.service("install", "--dry-run")
    assert (machine.files, machine.calls) == ([], [])
    file = await machine.installed()
    assert file.read_text("utf-16" if machine.manager == "windows" else "utf-8") == shown.out
    calls = machine.calls
    assert str(file) in (await machine.service("uninstall", "--dry-run")).out
    assert (machine.files, machine.calls) == ([file], calls)


async def test_a_dry_run_makes_no_home(tmp_path):
    shutil.rmtree((machine := Machine(tmp_path, "systemd")).home)
    for action in ("install", "uninstall"):
        assert ((await machine.service(action, "--dry-run")).code, machine.home.exists()) == (0, False)


async def test_no_secret_is_written_and_one_that_the_service_would_lack_is_named(machine):
    (machine.home / ".env").write_text("ONCEWAY_API_TOKEN=PRIVATE-token\n")
    done = await machine.service("install", **SECRETS)
    assert f"will not see your DEEPSEEK_API_KEY. Put that in {machine.home / '.env'}" in done.err
    assert (
        b"PRIVATE" not in machine.files[0].read_bytes().replace(b"\0", b"") + (done.out + done.err).encode()
    )


async def test_so_are_the_variables_of_headers_and_certificates(machine):
    table = 'kind = "openai"\nbase_url = "https://work.example/v1"\nheaders = { X-Team = "${TEAM}" }'
    (machine.home / "config.toml").write_text(f"[providers.work]\n{table}\n")
    done = await machine.service("install", "--dry-run", TEAM="a", SSL_CERT_FILE="ours.pem")
    assert "will not see your SSL_CERT_FILE, TEAM." in done.err


async def test_a_manager_that_refuses_or_is_missing_leaves_no_file(machine):
    refused = await machine.service("install", REFUSE="onceway")
    assert (refused.code, "It says no." in refused.err, machine.files) == (1, True, [])
    missing = await machine.service("install", PATH=str(machine.home))
    assert (missing.code, "is not on PATH" in missing.err, machine.files) == (1, True, [])


async def test_another_homes_service_is_touched_only_once_confirmed(machine, tmp_path):
    file = await machine.installed()
    before, machine.home = file.read_bytes(), tmp_path / ODD[:5]
    assert "is for another home" in (await machine.service("status")).out
    assert [(await machine.service(verb)).code for verb in ("install", "uninstall")] == [1, 1]
    assert file.read_bytes() == before
    assert (await machine.service("install", "--yes")).code == 0
    assert (await machine.service("status", "--json")).json["for_this_home"]


async def test_what_would_keep_the_service_from_starting_is_said_first(tmp_path):
    machine = Machine(tmp_path, "systemd")
    with Home(machine.home).claim():
        Home(machine.home).advertise("http://127.0.0.1:0")
        assert "already running" in (await machine.service("install")).err
    (machine.home / "config.toml").write_text("prot = 1")
    assert "`prot` is not a setting" in (await machine.service("install")).err
    machine.home = tmp_path / "two\nlines"
    assert "cannot hold" in (await machine.service("install")).err
    assert (machine.files, machine.calls) == ([], [])
