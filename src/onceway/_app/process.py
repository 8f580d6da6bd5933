"""What a process needs in order to be a bridge: the claim on the home, signals, and enough sockets."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from onceway._app.context import Context
from onceway._core import limits
from onceway._store.database import Server
from onceway._system.home import AlreadyRunning


@contextmanager
def claim(context: Context) -> Iterator[bool]:
    """Replicas may share a home. The first one then holds the claim, and is the one that commands find."""
    with ExitStack() as stack:
        try:
            stack.enter_context(context.home.claim())
            claimed = True
        except AlreadyRunning:
            if not isinstance(context.store, Server):
                raise
            claimed = False
        yield claimed


@contextmanager
def on_signals(act: Callable[[], object]) -> Iterator[None]:
    loop = asyncio.get_running_loop()
    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(act))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def allow_many_sockets() -> None:
    """Each request in flight holds two, and the usual limit is 1,024 or 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * limits.IN_FLIGHT + 1024
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))
