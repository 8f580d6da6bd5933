"""The bridge's side of the process that runs the model."""

import asyncio
import contextlib
import sys
from collections.abc import Mapping
from typing import Self

import aiohttp
import msgspec
from msgspec import Struct

from onceway._core import jsonio, limits
from onceway._core.errors import Problem
from onceway._providers import http
from onceway._providers.local.header import Header
from onceway._providers.local.template import Template

_WORKER = "onceway._providers.local.worker"
# By default the runtime's threads spin while they wait for each other. On a busy machine, where one of
# them is often not running, that makes it ten times slower.
_QUIET_WAITING = {"OMP_WAIT_POLICY": "passive"}


class Job(Struct, frozen=True, kw_only=True):
    path: str
    repository: str | None  # where to get the model, if `path` is not there
    key: str
    window: int | None
    threads: int | None


class Ready(Struct, frozen=True, tag=True):
    address: str
    window: int
    header: Header


class Failed(Struct, frozen=True, tag=True):
    message: str


class Runtime:
    def __init__(self, process: asyncio.subprocess.Process, ready: Ready, key: str) -> None:
        self.process = process
        self.ready = ready
        self.template = Template(ready.header)
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._session = http.new_session()

    @classmethod
    async def launch(cls, job: Job, env: Mapping[str, str]) -> Self:
        """Download the model if need be, and load it. Raises Problem."""
        try:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", _WORKER),  # -P: import nothing from the current folder
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env={**_QUIET_WAITING, **env},
                limit=16 * limits.MIB,
                start_new_session=True,  # Ctrl-C is for the bridge, which lets sent attempts finish
            )
        except OSError as error:
            raise Problem(f"The local model's process could not be started: {error.strerror}.") from None
        try:
            return cls(process, await _hand_over(process, job), job.key)
        except BaseException:
            await _end(process)
            raise

    @property
    def alive(self) -> bool:
        return self.process.returncode is None

    async def post(self, path: str, body: bytes) -> aiohttp.ClientResponse:
        url = self.ready.address + path
        return await self._session.post(url, data=body, headers=self._headers, allow_redirects=False)

    async def tokenize(self, pieces: list[str]) -> list[int]:
        """Each piece is read by itself, so no token spans two. Raises Problem."""
        bos = self.ready.header.bos
        begun = bool(bos) and pieces[0].startswith(bos)  # by the template; else the model's file decides
        body = jsonio.dumps({"content": pieces, "add_special": not begun, "parse_special": True})
        try:
            async with await self.post("/tokenize", body) as response:
                response.raise_for_status()
                tokens: list[int] = jsonio.loads(await response.read())["tokens"]
        except aiohttp.ClientError:
            raise Problem("The local model's process could not read the prompt.") from None
        return tokens

    async def close(self) -> None:
        await self._session.close()
        await _end(self.process)


async def _hand_over(process: asyncio.subprocess.Process, job: Job) -> Ready:
    assert process.stdin
    assert process.stdout
    process.stdin.write(jsonio.dumps(job) + b"\n")  # not as an argument, where others could read the key
    line = await process.stdout.readline()
    if not line.endswith(b"\n"):
        raise Problem(f"The runtime died while loading {job.path}: it may be damaged, or too big for memory.")
    answer: Ready | Failed = msgspec.convert(jsonio.loads(line), Ready | Failed)
    if isinstance(answer, Failed):
        raise Problem(answer.message)
    return answer


async def _end(process: asyncio.subprocess.Process) -> None:
    assert process.stdin
    process.stdin.close()
    with contextlib.suppress(ProcessLookupError):
        process.kill()
    await process.wait()
