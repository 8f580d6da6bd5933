"""The bridge that `launch` starts. It reads its variables from stdin, and ends with the last launch."""

import asyncio
import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, redirect_stderr, suppress
from pathlib import Path

from onceway._app import process, tuning, wiring
from onceway._app.context import Context
from onceway._core.errors import Problem, Stop
from onceway._engine import logs
from onceway._system import ports
from onceway._system.clock import SystemClock
from onceway._system.home import AlreadyRunning
from onceway._system.launches import Launches

_HOST = "127.0.0.1"
_LOOK_SECONDS = 0.1


async def serve(context: Context, port: int) -> None:
    """If `port` is taken, any free one serves."""
    launches, told = Launches(context.home), asyncio.Event()
    with ExitStack() as stack:
        if not await _claim(context, launches, stack):
            return
        stack.enter_context(launches.bridge)
        log = os.open(context.home.path / "launch.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        stack.enter_context(redirect_stderr(stack.enter_context(os.fdopen(log, "w", encoding="utf-8"))))
        stack.enter_context(logs.written("text", "info"))
        on_signal: list[Callable[[], object]] = [told.set]
        stack.enter_context(process.on_signals(lambda: on_signal[-1]()))
        process.allow_many_sockets()
        async with wiring.running(context, _HOST, 0 if ports.obstacle(_HOST, port) else port) as bridge:
            await process.announce(context, bridge, claimed=True)
            tuning.collect_less()
            tuning.keep_buffers()
            while not told.is_set() and await asyncio.to_thread(_is_needed, context, launches):
                with suppress(TimeoutError):
                    await asyncio.wait_for(told.wait(), _LOOK_SECONDS)
            on_signal.append(bridge.engine.cut_all)


async def _claim(context: Context, launches: Launches, stack: ExitStack) -> bool:
    """False if another bridge serves first. One that is stopping, or a command, is waited for."""
    while not context.home.address() and launches.any_alive():
        try:
            stack.enter_context(context.home.claim(patience=0))
        except AlreadyRunning:
            await asyncio.sleep(_LOOK_SECONDS)
        else:
            return True
    return False


def _is_needed(context: Context, launches: Launches) -> bool:
    """The last launch withdraws the address as it ends, unless it is killed."""
    with launches.turn:
        if not launches.any_alive():
            context.home.withdraw()
        return context.home.address() is not None


def main() -> int:
    tuning.start_without_collecting()
    with open(0, "rb", closefd=False) as stdin:
        given = stdin.read()
    if not given:
        return 0
    order = json.loads(given)
    context = Context(order["variables"], SystemClock(), order["env_file"] and Path(order["env_file"]))
    try:
        with asyncio.Runner(loop_factory=tuning.quicker_loop()) as runner:
            runner.run(serve(context, order["port"]))
    except (Problem, Stop, OSError) as problem:
        os.write(1, str(problem).encode(errors="backslashreplace"))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
