"""How each platform starts a program at login: the file that describes it, and the commands for it."""

import base64
import getpass
import os
import plistlib
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal
from xml.sax.saxutils import escape

from onceway._core.errors import Problem

Manager = Literal["systemd", "launchd", "windows"]
Command = tuple[str, ...]

NAME = "onceway"
_SERVE = ("-P", "-m", "onceway", "serve")  # -P: a folder named onceway in the working directory is not us
_DESCRIPTION = "onceway, a local bridge between coding agents and models"


@dataclass(frozen=True, kw_only=True)
class Wanted:
    home: Path
    python: Path
    env: Mapping[str, str]  # the user's. Of all this, only PATH goes into a file.
    stop_seconds: int

    @property
    def user_folder(self) -> Path:
        return Path(self.env.get("HOME") or Path.home())

    @property
    def variables(self) -> dict[str, str]:
        path = self.env.get("PATH")  # for a provider that runs a program
        return {"ONCEWAY_HOME": str(self.home), **({"PATH": path} if path else {})}


@dataclass(frozen=True, kw_only=True)
class Service:
    file: Path
    text: str
    encoding: str = "utf-8"
    mark: str  # what the text of any service for this home holds
    start: tuple[Command, ...]
    stop: tuple[Command, ...]  # these may fail for a service that is not loaded
    forget: tuple[Command, ...] = ()  # once the file is gone
    enabled: Command  # succeeds if the manager will start it
    log: Path | str  # a file, or the command that shows it


def native() -> Manager:
    managers: dict[str, Manager] = {"darwin": "launchd", "win32": "windows"}
    return managers.get(sys.platform, "systemd")


def describe(manager: Manager, wanted: Wanted) -> Service:
    for value in (str(wanted.python), *wanted.variables.values()):
        if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", value):
            raise Problem(f"A service's file cannot hold {value!r}. Use paths that are plain UTF-8 text.")
    return _MANAGERS[manager](wanted)


def log_file(home: Path) -> Path:
    return home / "service.log"


def _systemd(wanted: Wanted) -> Service:
    python = str(wanted.python)
    # In the place of the program, systemd refuses quotes and backslashes and has no escape for $.
    through = ("/bin/sh", "-c", 'exec "$@"', "sh") if set(python) & set("\"'\\$") else ()
    words = (_unit_word(word.replace("$", "$$")) for word in (*through, python, *_SERVE))
    variables = [f"Environment={_unit_word(f'{name}={value}')}" for name, value in wanted.variables.items()]
    lines = [
        *("[Unit]", f"Description={_DESCRIPTION}", "StartLimitIntervalSec=120", "StartLimitBurst=5", ""),
        *("[Service]", f"ExecStart={' '.join(words)}", *variables, "Restart=on-failure", "RestartSec=5"),
        "# Only the bridge is told to stop, so that attempts that were sent can finish.",
        *("KillMode=mixed", f"TimeoutStopSec={wanted.stop_seconds}", ""),
        *("[Install]", "WantedBy=default.target", ""),
    ]
    unit, control = f"{NAME}.service", ("systemctl", "--user")
    folder = Path(wanted.env.get("XDG_CONFIG_HOME") or wanted.user_folder / ".config")
    return Service(
        file=folder / "systemd" / "user" / unit,
        text="\n".join(lines),
        mark=variables[0],
        start=((*control, "daemon-reload"), (*control, "enable", "--now", unit)),
        stop=((*control, "disable", "--now", unit), (*control, "reset-failed", unit)),
        forget=((*control, "daemon-reload"),),
        enabled=(*control, "is-enabled", unit),
        log=f"`journalctl --user --unit {NAME}`",
    )


def _unit_word(word: str) -> str:
    if re.fullmatch(r"[\w/.-]+", word, re.ASCII):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _launchd(wanted: Wanted) -> Service:
    log = str(log_file(wanted.home))
    job = {
        "Label": NAME,
        "ProgramArguments": [str(wanted.python), *_SERVE],
        "EnvironmentVariables": wanted.variables,
        "RunAtLoad": True,
        "KeepAlive": {"SuccessfulExit": False},
        "ExitTimeOut": wanted.stop_seconds,
        "Umask": 0o077,
        "StandardOutPath": log,
        "StandardErrorPath": log,
    }
    file = wanted.user_folder / "Library" / "LaunchAgents" / f"{NAME}.plist"
    user = 0
    if sys.platform != "win32":
        user = os.getuid()
    return Service(
        file=file,
        text=plistlib.dumps(job).decode(),
        mark=f"<string>{escape(str(wanted.home))}</string>",
        start=(("launchctl", "bootstrap", f"gui/{user}", str(file)),),
        stop=(("launchctl", "bootout", f"gui/{user}/{NAME}"),),
        enabled=("launchctl", "print", f"gui/{user}/{NAME}"),
        log=log_file(wanted.home),
    )


_TASK = """\
<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo><Description>{description}</Description></RegistrationInfo>
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Principals>
    <Principal id="Author"><UserId>{user}</UserId><LogonType>InteractiveToken</LogonType></Principal>
  </Principals>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
  </Settings>
  <Actions Context="Author">
    <Exec><Command>"{python}"</Command><Arguments>{arguments}</Arguments></Exec>
  </Actions>
</Task>
"""


def _windows(wanted: Wanted) -> Service:
    """A task can set no variable, and has no escape for %NAME%. So the home is an argument, in Base64."""
    windowless = wanted.python.with_name("pythonw.exe")
    python = str(windowless if windowless.exists() else wanted.python)
    if re.search(r"%[^%]+%", python):
        raise Problem(f"The Task Scheduler would take part of {python} for a variable. Install it elsewhere.")
    home = base64.b64encode(str(wanted.home).encode()).decode()
    arguments = subprocess.list2cmdline(("-P", "-m", "onceway._cli.service_task", home))
    account = (wanted.env.get("USERDOMAIN"), wanted.env.get("USERNAME") or getpass.getuser())
    parts = {"user": "\\".join(filter(None, account)), "python": python, "arguments": arguments}
    file, task = wanted.user_folder / "AppData" / "Local" / f"{NAME}-task.xml", ("/TN", NAME)
    return Service(
        file=file,
        text=_TASK.format(description=_DESCRIPTION, **{key: escape(part) for key, part in parts.items()}),
        encoding="utf-16",
        mark=f" {home}<",
        start=(("schtasks", "/Create", *task, "/XML", str(file), "/F"), ("schtasks", "/Run", *task)),
        stop=(("schtasks", "/End", *task), ("schtasks", "/Delete", *task, "/F")),
        enabled=("schtasks", "/Query", *task),
        log=log_file(wanted.home),
    )


_MANAGERS: dict[Manager, Callable[[Wanted], Service]] = {
    "systemd": _systemd,
    "launchd": _launchd,
    "windows": _windows,
}
