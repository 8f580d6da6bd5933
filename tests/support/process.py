"""`onceway serve` as a process of its own, which a test can signal or kill."""

import asyncio
import os
import re
import signal
import sys

import aiohttp

from onceway._system.clock import SystemClock
from tests.support.world import World


class ServedWorld(World):
    """A `World` on the real clock. `log` gathers all that the bridge printed."""

    program = (sys.executable, "-m", "onceway")

    def __init__(self, home, providers=None, *, arguments=(), **options):
        super().__init__(home, providers, clock=SystemClock(), **options)
        self.arguments, self.log, self._origin = arguments, "", ""

    @property
    def origin(self):
        return self._origin

    async def start(self, port=0):
        self.process = await asyncio.create_subprocess_exec(
            *(*self.program, "serve", "--port", str(port), *self.arguments),
            env={"PATH": os.environ["PATH"], "ONCEWAY_HOME": str(self.home), **self.env},
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        while not (found := re.search(r"serving (http://\S+)/v1", line := await self._line())):
            assert line, f"the bridge did not start:\n{self.log}"
        self._origin = found[1]
        self._reading = asyncio.create_task(self._read_all())
        self.http = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        if self.process.returncode is None:
            self.process.send_signal(how)
        await self._reading
        await self.http.close()
        return await self.process.wait()

    async def kill_and_restart(self):
        await self.stop(signal.SIGKILL)
        await self.start(int(self.origin.rpartition(":")[2]))

    async def _line(self):
        line = (await self.process.stdout.readline()).decode()
        self.log += line
        return line

    async def _read_all(self):
        while await self._line():
            pass
