"""A user who runs `onceway launch` as a process of its own, headless or in tmux."""

import asyncio
import json
import os
import shlex
import shutil
import signal
import sys
from contextlib import asynccontextmanager, suppress

from onceway._system.home import Home
from tests.support.needs import need
from tests.support.world import World

KEY = "key-4fQ9zLm27XbTnW81vKc5"
ONCEWAY = (sys.executable, "-m", "onceway")
# `init` looks for Ollama on the simulator's port, and nowhere else.
FRESH = """import sys
from onceway._app.first_config import USUAL_PORTS
from onceway._cli.main import main
USUAL_PORTS.update(ollama=int(sys.argv.pop(1)), llamacpp=0)
main()"""


def configured(root, provider, **top):
    """A home whose bridge is not running, and the variables that lead to it."""
    World(root / "home", {"work": provider | {"api_key_env": "WORK_KEY"}}, port=0, **top)
    return {"ONCEWAY_HOME": str(root / "home"), "WORK_KEY": KEY}


async def eventually(look, seconds=60):
    async with asyncio.timeout(seconds):
        while not (found := await seen if asyncio.iscoroutine(seen := look()) else seen):
            await asyncio.sleep(0.02)
    return found


async def bridge_ends(root):
    await eventually(lambda: not Home(root / "home").address())


@asynccontextmanager
async def started(command, env, cwd):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(
        *map(str, command), env={**env, "PWD": str(cwd)}, cwd=cwd, start_new_session=True, **pipes
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


async def finished(command, env, cwd, stdin="", seconds=120):
    """The exit status, stdout and stderr."""
    async with started(command, env, cwd) as process:
        out, err = await asyncio.wait_for(process.communicate(stdin.encode()), seconds)
    return process.returncode, out.decode(), err.decode()


def stand_in(root, name, source, version):
    """A client that is this Python source. Returns a PATH with it alone."""
    (path := root / "bin" / name).parent.mkdir(exist_ok=True)
    head = f"import json, os, signal, sys, time\nif '--version' in sys.argv: sys.exit(print({version!r}))"
    path.write_text(f"#!{sys.executable} -S\n{head}\n{source}\n")
    path.chmod(0o755)
    return str(path.parent)


class Terminal:
    """A tmux server of its own, with one window. `status` is the command's, once it has ended."""

    def __init__(self, root, command, env, cwd):
        self._tmux = (need(shutil.which("tmux"), "tmux"), "-S", root / "tmux", "-f", os.devnull)
        self._status = root / "status"
        line = (
            f"trap : INT; {shlex.join(map(str, command))}; echo $? > {shlex.quote(str(self._status))}; read _"
        )
        self._start = ("new-session", "-d", "-x", 150, "-y", 45, "-c", cwd, "sh", "-c", line)
        self._env, self._cwd = env | {"LANG": "C.UTF-8"}, cwd

    async def __aenter__(self):
        await self.tmux(*self._start)
        return self

    async def __aexit__(self, kind, *error):
        if kind:
            print(await self.screen())
        await self.tmux("kill-server")

    async def tmux(self, *words):
        process = await asyncio.create_subprocess_exec(
            *map(str, (*self._tmux, *words)), env=self._env, cwd=self._cwd, stdout=asyncio.subprocess.PIPE
        )
        return (await process.communicate())[0].decode()

    async def screen(self):
        return await self.tmux("capture-pane", "-p", "-J")

    async def shows(self, text):
        async def look():
            return text in await self.screen()

        await eventually(look)

    async def type(self, text):
        await self.tmux("send-keys", "-l", text)
        await self.shows(text)
        await asyncio.sleep(0.5)  # or the line's end counts as part of a paste
        await self.tmux("send-keys", "Enter")

    async def status(self):
        return json.loads(await eventually(lambda: self._status.exists() and self._status.read_text()))
