"""Run the command line in this process. An async command runs on the test's own event loop."""

import asyncio
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from unittest import mock

from onceway._cli.main import run
from onceway._system.clock import SystemClock


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


async def cli(*arguments, home, env=None, clock=None, stdin="", merged=False):
    """`env` is the whole environment. `stdin` is text, bytes, or a file object.

    With `merged`, both `out` and `err` have all that was printed, as a terminal would.
    """
    loop = asyncio.get_running_loop()
    out = io.StringIO()
    err = out if merged else io.StringIO()
    if isinstance(stdin, str | bytes):
        stdin = io.TextIOWrapper(io.BytesIO(stdin.encode() if isinstance(stdin, str) else stdin), "utf-8")
    with redirect_stdout(out), redirect_stderr(err), mock.patch("sys.stdin", stdin):
        code = await asyncio.to_thread(
            run,
            [str(argument) for argument in arguments],
            {"ONCEWAY_HOME": str(home), **(env or {})},
            clock or SystemClock(),
            lambda command: asyncio.run_coroutine_threadsafe(command, loop).result(),
        )
    return Result(code, out.getvalue(), err.getvalue())
