"""How `launch` gets a bridge: the running one, or a process that all launches on the home share."""

import json
import time
from contextlib import suppress

from onceway._app.context import Context
from onceway._core.errors import Problem
from onceway._system import background
from onceway._system.launches import Launches

_MAIN = "onceway._app.shared_bridge_main"
_POLL_SECONDS = 0.005


class SharedBridge:
    def __init__(self, context: Context) -> None:
        """Begins the process at once, so that it loads while the caller does its own work."""
        self._home, self._launches = context.home, Launches(context.home)
        self._process = None if self._home.address() else background.fork_or_start(_MAIN)
        self._port: int | None = None  # of a bridge that a launch started

    def reach(self, context: Context) -> str:
        """Its origin. Raises Problem if none can start."""
        origin = self._home.address() or self._start(context)
        if self._process:  # another bridge was quicker. Without an order, ours ends
            self._process.stdin.close()
        self._process = None
        self._port = int(origin.rpartition(":")[2]) if self._launches.have_a_bridge() else None
        return origin

    def revive(self, context: Context) -> None:
        """If it has died, start another at the same address. The user's own bridge is the user's to start."""
        if self._port and not self._launches.have_a_bridge():
            try:
                self.reach(context)
            except Problem:
                self._port = None

    def leave(self) -> None:
        """After the last launch, the next command must not find a bridge that is about to stop."""
        with self._launches.turn:
            if self._launches.have_a_bridge() and not self._launches.any_alive():
                self._home.withdraw()

    def _start(self, context: Context) -> str:
        process, self._process = self._process or background.start(_MAIN), None
        variables, env_file = context.handed_on()
        order = {"variables": variables, "env_file": env_file, "port": self._port or context.config.port}
        with suppress(BrokenPipeError), process.stdin:
            process.stdin.write(json.dumps(order).encode())
        with process.stdout:
            while not (origin := self._home.address()):
                if status := process.poll():
                    words = process.stdout.read().decode(errors="replace").strip()
                    raise Problem(words or "The bridge did not start. Run `onceway serve` to see why.")
                if status == 0:  # it gave way to another, which has stopped since
                    return self._start(context)
                time.sleep(_POLL_SECONDS)
        return origin
