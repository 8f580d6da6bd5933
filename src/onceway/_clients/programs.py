"""The clients as programs: where each one is, how it is installed, and which version is tested."""

import re
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from onceway._core.errors import Problem
from onceway._system.files import write_private

_VERSION = re.compile(r"\d+\.\d+\.\d+[\w.-]*")
_SECONDS = 20


@dataclass(frozen=True)
class Program:
    title: str
    command: str
    tested: str
    install: str
    variable: str  # names its folder
    folder: str  # the usual one, from the user's

    def find(self, env: Mapping[str, str]) -> str | None:
        return shutil.which(self.command, path=env.get("PATH", ""))

    def need(self, env: Mapping[str, str]) -> str:
        if path := self.find(env):
            return path
        raise Problem(f"{self.title} is not installed: PATH has no `{self.command}`. Run `{self.install}`.")

    def untested(self, env: Mapping[str, str], notes: Path) -> str | None:
        """A warning, if its version is not the tested one. That is asked for once, and kept in `notes`."""
        if not (path := self.find(env)):
            return None
        status, note = Path(path).stat(), notes / f"{self.command}.version"
        stamp = f"{status.st_ino} {status.st_size} {status.st_ctime_ns} "
        known = note.read_text(errors="replace") if note.exists() else ""
        if not known.startswith(stamp):
            known = stamp + _version(
                path, {"DSH_HOME": str(notes), **env}
            )  # `dsh` does not start without one
            with suppress(OSError):
                notes.mkdir(mode=0o700, exist_ok=True)
                write_private(note, known.encode())
        if (version := known.removeprefix(stamp)) == self.tested:
            return None
        which = f"{self.title} {version}" if version else f"This {self.title}, which names no version,"
        return f"{which} is not tested with onceway. If it fails, get {self.tested} with `{self.install}`."


def _from_npm(title: str, command: str, package: str, tested: str, variable: str, folder: str) -> Program:
    return Program(title, command, tested, f"npm install -g {package}@{tested}", variable, folder)


# By their names in `setup`.
PROGRAMS = {
    "harness": Program(
        "Harness",
        "dsh",
        "0.2.1-rc.2",
        "pip install deepseek-harness-runtime-bin==0.2.1rc2",
        "DSH_HOME",
        ".dsh",
    ),
    "opencode": _from_npm(
        "OpenCode", "opencode", "opencode-ai", "1.19.5", "OPENCODE_CONFIG_DIR", ".config/opencode"
    ),
    "codex": _from_npm("Codex", "codex", "@openai/codex", "0.177.3", "CODEX_HOME", ".codex"),
    "claude-code": _from_npm(
        "Claude Code", "claude", "@anthropic-ai/claude-code", "2.1.358", "CLAUDE_CONFIG_DIR", ".claude"
    ),
}


def _version(path: str, env: Mapping[str, str]) -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        asked = subprocess.run(
            [path, "--version"], env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS
        )
        if found := _VERSION.search(asked.stdout.decode(errors="replace")):
            return found[0]
    return ""
