"""How `launch` gets a bridge: the running one, or a process that all launches on the home share."""

import json
import subprocess
import sys
import time
from contextlib import suppress

from onceway._app.context import Context
from onceway._core.errors import Problem
from onceway._system.launches import Launches

_POLL_SECONDS = 0.01
_LEAVING_SECONDS = 1


class SharedBridge:
    def __init__(self, context: Context, launches: Launches) -> None:
        """Begins the process at once, so that it loads while the caller does its own work."""
        self._home, self._launches = context.home, launches
        self._process = None if self._home.address() else _begin()
        self._port: int | None = None  # of a bridge that a launch started

    def reach(self, context: Context) -> str:
        """Its origin. Raises Problem if none can start."""
        if not (origin := self._home.address()):
            origin = self._start(context)
        elif self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None
        self._port = int(origin.rpartition(":")[2]) if self._launches.have_a_bridge() else None
        return origin

    def revive(self, context: Context) -> None:
        """If it has died, start another at the same address. The user's own bridge is the user's to start."""
        if self._port and not self._launches.have_a_bridge():
            try:
                self.reach(context)
            except Problem:
                self._port = self._process = None

    def await_end(self) -> None:
        """After the last launch, so that the next command does not find a bridge that is about to stop."""
        deadline = time.monotonic() + _LEAVING_SECONDS
        launches = self._launches
        while launches.have_a_bridge() and not launches.any_alive() and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)

    def _start(self, context: Context) -> str:
        process = self._process = self._process or _begin()
        assert process.stdin
        assert process.stdout
        variables, env_file = context.handed_on()
        order = {"variables": variables, "env_file": env_file, "port": self._port or context.config.port}
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps(order).encode())
        with process.stdout:
            while not (origin := self._home.address()):
                if process.poll():
                    words = process.stdout.read().decode(errors="replace").strip()
                    raise Problem(words or "The bridge did not start. Run `onceway serve` to see why.")
                if process.returncode == 0:  # it gave way to another, which has stopped since
                    self._process = None
                    return self._start(context)
                time.sleep(_POLL_SECONDS)
        return origin


def _begin() -> subprocess.Popen[bytes]:
    """Apart from the terminal, so that Ctrl-C and a closed window reach only the client."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "onceway._app.shared_bridge_main"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
    )
