"""A program that runs in a process group of its own, and whose output is read in lines."""

import asyncio
import os
import signal
import subprocess
import sys
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import cast

from onceway._core import limits
from onceway._core.events import TOO_LARGE, Lost

_STDERR_BYTES = 16 * limits.KIB
# Time to finish writing a renewed sign-in. A system's waits are real ones, whatever the bridge's clock says.
_GRACE_SECONDS = 1


class Child(asyncio.SubprocessProtocol):
    _transport: asyncio.SubprocessTransport

    def __init__(self, room: int) -> None:
        self.room = room  # how many more bytes of output are taken
        self.stderr = b""  # its end
        self.stopped = False  # by us, so its exit status says nothing
        self._lines: deque[bytes] = deque()
        self._partial: list[bytes] = []
        self._leaving: tuple[float, float] | None = None  # the grace given, and when it is over
        self._news = asyncio.Event()
        self._exited = asyncio.Event()
        self._closed = asyncio.Event()

    @property
    def status(self) -> int | None:
        return None if self.stopped else self._transport.get_returncode()

    @property
    def alive(self) -> bool:
        return not self._exited.is_set()

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def end_input(self) -> None:
        self._stdin.close()

    async def line(self, grace: float | None = None) -> bytes | None:
        """The next line, or None once the program has gone.

        With `grace`, its input ends, and so do its lines, that many seconds after the first such call.
        """
        if grace is None:
            self._leaving = None
            return await self._line()
        self.end_input()
        if not self._leaving or self._leaving[0] != grace:
            self._leaving = grace, asyncio.get_running_loop().time() + grace
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._leaving[1]):
                return await self._line()
        return None

    async def _line(self) -> bytes | None:
        while not self._lines:
            if self.room < 0:
                raise Lost(TOO_LARGE)
            if self._closed.is_set():
                return None
            self._news.clear()
            await self._news.wait()
        return self._lines.popleft()

    async def stop(self) -> None:
        """End the whole group: first by asking, then by force."""
        try:
            if self.alive:
                self.stopped = True
                _end_group(self._transport.get_pid(), force=False)
                await _within_grace(self._exited)
        finally:
            if self.alive:
                _end_group(self._transport.get_pid(), force=True)
        await _within_grace(self._closed)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._stdin = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-_STDERR_BYTES:]
            return
        if self.room < 0:
            return
        *ended, rest = data[: self.room].split(b"\n")
        self.room -= len(data)
        for piece in ended:
            self._lines.append(b"".join([*self._partial, piece, b"\n"]))
            self._partial.clear()
        self._partial.append(rest)
        self._news.set()

    def process_exited(self) -> None:
        self._exited.set()
        # What it left behind would hold the pipes open. End that now, before the group's id is reused.
        if sys.platform != "win32":
            _end_group(self._transport.get_pid(), force=True)

    def connection_lost(self, exc: Exception | None) -> None:
        if self.room >= 0 and (rest := b"".join(self._partial)):
            self._lines.append(rest + b"\n")
        self._closed.set()
        self._news.set()


@asynccontextmanager
async def running(
    command: Sequence[str], folder: Path, env: dict[str, str], room: int
) -> AsyncIterator[Child]:
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NEW_PROCESS_GROUP
    transport, child = await asyncio.get_running_loop().subprocess_exec(
        lambda: Child(room), *command, cwd=folder, env=env, start_new_session=True, creationflags=flags
    )
    try:
        yield child
    finally:
        try:
            await child.stop()
        finally:
            transport.close()


async def _within_grace(event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            await event.wait()


def _end_group(leader: int, *, force: bool) -> None:
    with suppress(OSError):
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/PID", str(leader), "/T", "/F"], capture_output=True, check=False)
        else:
            os.killpg(leader, signal.SIGKILL if force else signal.SIGTERM)
