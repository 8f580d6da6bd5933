"""`onceway serve`."""

import asyncio
import gc
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from onceway._cli import kinds, wiring
from onceway._cli.context import Context, Given
from onceway._cli.output import say, warn
from onceway._core import limits
from onceway._core.errors import Problem
from onceway._engine import logs
from onceway._providers.http import is_loopback
from onceway._store.database import Server
from onceway._system.home import AlreadyRunning


async def serve(
    *,
    port: Annotated[int | None, Parameter(validator=validators.Number(gte=0, lte=65_535))] = None,
    host: str | None = None,
    allow_public: Annotated[bool, Parameter(negative=())] = False,
    allow_host: Annotated[tuple[str, ...], Parameter(negative=())] = (),
    log_format: Literal["text", "json"] = "text",
    log_level: Literal["debug", "info", "warning", "error"] = "info",
    context: Given,
) -> None:
    """Run the bridge until it is told to stop.

    Example: `onceway serve --port 8000`

    Parameters
    ----------
    port
        The port, or 0 for any free one. By default the config's, or 8000.
    host
        The address to listen on. By default the config's, or 127.0.0.1.
    allow_public
        Allow an address beyond loopback. The bridge speaks plain HTTP.
    allow_host
        A name, other than an address, by which clients reach the bridge.
    log_format
        With json, every line is one object, on standard error.
    log_level
        At info, each attempt is logged as it ends.
    """
    config = context.config
    host = config.host if host is None else host
    if not is_loopback(host) and not allow_public:
        raise Problem(
            f"The host {host} is beyond loopback. If other machines are to reach it, add --allow-public."
        )
    tell, caution = (logs.log.info, logs.log.warning) if log_format == "json" else (say, warn)
    _allow_many_sockets()

    told = asyncio.Event()
    on_signal: list[Callable[[], object]] = [told.set]
    with (
        logs.written(log_format, log_level),
        _claim(context) as claimed,
        _on_signals(lambda: on_signal[-1]()),
    ):
        async with wiring.running(context, host, config.port if port is None else port, allow_host) as bridge:
            if claimed:
                context.home.advertise(bridge.origin)
            tell(f"onceway is serving {bridge.origin}/v1")
            tell(f"Home, with the file api-token: {context.home.path}")
            if isinstance(context.store, Server):
                tell(f"Store: {bridge.engine.services.store.name}")
            if config.providers:
                tell(f"Providers: {', '.join(config.providers)}")
            else:
                caution(f"No provider is on. Set {kinds.DEEPSEEK_KEY}, or name one in {context.home.config}.")
            gc.freeze()  # what start-up made stays, so no collection need look at it
            await told.wait()
            on_signal.append(bridge.engine.cut_all)
            caution("Stopping. Attempts that were sent may finish first; a second signal cuts them.")


@contextmanager
def _claim(context: Context) -> Iterator[bool]:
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
def _on_signals(act: Callable[[], object]) -> Iterator[None]:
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


def _allow_many_sockets() -> None:
    """Each request in flight holds two, and the usual limit is 1,024 or 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 2 * limits.IN_FLIGHT + 1024
        if 0 <= soft < wanted:
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))
