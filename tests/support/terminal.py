"""A program in a real terminal: a tmux server of its own, whose screen a test reads."""

import asyncio
import shutil
import tempfile
from pathlib import Path

from tests.support.needs import need


class Terminal:
    def __init__(self, command, cwd, env):
        self._tmux, self._command = need(shutil.which("tmux"), "tmux"), command
        self._cwd, self._env = cwd, {**env, "LANG": "C.UTF-8"}

    async def __aenter__(self):
        self._folder = tempfile.TemporaryDirectory()  # a socket's path must be short
        await self._run("-f", "/dev/null", "new-session", "-d", "-x", "160", "-y", "100", *self._command)
        return self

    async def __aexit__(self, *error):
        await self._run("kill-server")
        self._folder.cleanup()

    async def shows(self, text, patience=60):
        """Returns the screen, once it has this text."""
        deadline = asyncio.get_running_loop().time() + patience
        while text not in (screen := await self._run("capture-pane", "-p")):
            assert asyncio.get_running_loop().time() < deadline, f"no {text!r} in:\n{screen.rstrip()}"
            await asyncio.sleep(0.1)
        return screen

    async def _run(self, *arguments):
        process = await asyncio.create_subprocess_exec(
            *(self._tmux, "-S", Path(self._folder.name, "tmux"), *arguments),
            cwd=self._cwd,
            env=self._env,
            stdout=asyncio.subprocess.PIPE,
        )
        return (await process.communicate())[0].decode()
