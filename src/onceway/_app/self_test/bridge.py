"""A real bridge, as a process of its own in a temporary home, so that it can be killed."""

import asyncio
import os
import secrets
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from onceway._app.self_test.provider import MODEL
from onceway._core.errors import Problem

# What Python needs in order to start. None of the user's keys or settings is passed on.
_INHERITED = ("PATH", "PYTHON", "SYSTEMROOT", "HOME", "USERPROFILE", "APPDATA", "LD_", "DYLD_", "LANG", "LC_")
_SERVING = b"onceway is serving "
# The defaults, but for shorter pauses between attempts.
_CONFIG = """\
port = 0
[providers.built-in]
kind = "openai"
base_url = "{base_url}"
models = ["{model}"]
max_wait = 1
"""


class Bridge:
    def __init__(self, home: Path) -> None:
        self.token = secrets.token_urlsafe()
        inherited = {name: value for name, value in os.environ.items() if name.startswith(_INHERITED)}
        self._env = {**inherited, "ONCEWAY_HOME": str(home), "ONCEWAY_API_TOKEN": self.token}
        self._process: asyncio.subprocess.Process | None = None
        self._listening = asyncio.Event()
        self._base_url = ""

    async def base_url(self) -> str:
        await self._listening.wait()
        return self._base_url

    async def start(self) -> None:
        self._process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "onceway", "serve", "--log-level", "error"),
            env=self._env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
        )
        assert self._process.stdout
        line = await self._process.stdout.readline()
        if not line.startswith(_SERVING):
            raise Problem("The self-test's bridge did not start. Its own message is above.")
        self._base_url = line.removeprefix(_SERVING).decode().strip()
        self._listening.set()

    async def kill(self) -> None:
        self._listening.clear()
        if self._process:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()
            self._process = None


@asynccontextmanager
async def running(provider_url: str) -> AsyncIterator[Bridge]:
    with tempfile.TemporaryDirectory(prefix="onceway-self-test-", ignore_cleanup_errors=True) as folder:
        config = _CONFIG.format(base_url=provider_url, model=MODEL)
        Path(folder, "config.toml").write_text(config, encoding="utf-8")
        bridge = Bridge(Path(folder))
        try:
            await bridge.start()
            yield bridge
        finally:
            await bridge.kill()
