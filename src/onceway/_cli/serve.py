"""`onceway serve`."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Literal

from cyclopts import Parameter, validators

from onceway._app import kinds, process, tuning, wiring
from onceway._cli.output import say, warn
from onceway._cli.parameters import Given
from onceway._core.errors import Problem
from onceway._engine import logs
from onceway._providers.http import is_loopback
from onceway._store.database import Server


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
    process.allow_many_sockets()

    told = asyncio.Event()
    on_signal: list[Callable[[], object]] = [told.set]
    with (
        logs.written(log_format, log_level),
        process.claim(context) as claimed,
        process.on_signals(lambda: on_signal[-1]()),
    ):
        async with wiring.running(context, host, config.port if port is None else port, allow_host) as bridge:
            await process.announce(context, bridge, claimed=claimed)
            tell(f"onceway is serving {bridge.origin}/v1")
            tell(f"Home, with the file api-token: {context.home.path}")
            if isinstance(context.store, Server):
                tell(f"Store: {bridge.engine.services.store.name}")
            if config.providers:
                tell(f"Providers: {', '.join(config.providers)}")
            else:
                caution(f"No provider is on. Set {kinds.DEEPSEEK_KEY}, or name one in {context.home.config}.")
            bridge.settings.look_at_plugins()
            tuning.collect_less()
            tuning.keep_buffers()
            await told.wait()
            on_signal.append(bridge.engine.cut_all)
            caution("Stopping. Attempts that were sent may finish first; a second signal cuts them.")
