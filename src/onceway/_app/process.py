"""What a process needs in order to be a bridge: the claim on the home, signals, and enough sockets."""

import asyncio
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from onceway._app import stores
from onceway._app.context import Context
from onceway._app.wiring import Bridge
from onceway._core import limits
from onceway._store.database import Server
from onceway._system.home import AlreadyRunning

_TRIES = 30  # of a second each


@contextmanager
def claim(context: Context) -> Iterator[bool]:
    """Replicas may share a home. The first one then holds the claim, and is the one that commands find."""
    with ExitStack() as stack:
        yield _claim_or_share(context, stack)


def _claim_or_share(context: Context, stack: ExitStack, tries: int = _TRIES) -> bool:
    try:
        stack.enter_context(context.home.claim())
    except AlreadyRunning:
        if not isinstance(context.named_store, Server):
            raise
        serving = context.home.address()
        if stores.is_shared(context.home):
            return False
        if serving or not tries:
            raise
        return _claim_or_share(context, stack, tries - 1)  # the other has yet to say which store it uses
    return True


async def announce(context: Context, bridge: Bridge, *, claimed: bool) -> None:
    """Tell commands the bridge's store and settings, and then its address."""
    await stores.adopt(context.home, bridge.engine.services.store)
    if claimed:
        bridge.settings.publish()
        context.home.advertise(bridge.origin)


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
