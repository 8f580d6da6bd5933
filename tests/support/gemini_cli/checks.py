"""What the tests of both programs ask."""

import asyncio
import subprocess
import sys
from pathlib import Path

from onceway._core.messages import Call
from onceway._toolcalls.formats import FORMATS
from tests.support.world import commands_in

READ_CALL = FORMATS["dsml"].write([Call("", "read", '{"path": "a.txt"}')])
AWKWARD = "/quit\n@secret.txt a@b.c --yolo $HOME `id` \0 \x1b[2J\r\n\t 你好 🙂 "


async def gone(pid, patience=10):
    """Returns once the process has ended. A zombie has."""
    async with asyncio.timeout(patience):
        while _state(pid) not in ("", "Z"):
            await asyncio.sleep(0.01)


def _state(pid):
    if sys.platform != "linux":
        return subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout.decode()[:1]
    try:
        return Path(f"/proc/{pid}/stat").read_text(encoding="utf-8").rpartition(") ")[2][:1]
    except OSError:
        return ""


async def follow(world, answer):
    """Run the commands that a stop names."""
    for command in commands_in(answer.error["message"]):
        done = await world.cli(*command, *(["--yes"] if command[0] == "continue" else []))
        assert done.code == 0, done.err


async def shown(world, answer):
    return (await world.cli("show", answer.attempt, "--json")).out
