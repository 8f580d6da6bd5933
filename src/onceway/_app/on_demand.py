"""How `ask` and `excerpt` get a bridge: the one that is running, or a private one for the call."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp

from onceway._app import kinds, wiring
from onceway._app.context import Context
from onceway._app.variables import key_variable
from onceway._core.clients import OWNER
from onceway._core.errors import Problem
from onceway._engine.running import Cut
from onceway._loop.endpoint import Endpoint
from onceway._providers import http
from onceway._providers.prepare import Preparable
from onceway._system.home import AlreadyRunning

_POLL_SECONDS = 0.2


@asynccontextmanager
async def reach(
    context: Context, model: str | None, key: tuple[str, str] | None = None
) -> AsyncIterator[Endpoint]:
    """`key` is a variable and its value. Only a private bridge gets it, which no other command can find."""
    context = context.with_variable(*key) if key else context
    async with AsyncExitStack() as stack:
        if origin := await _find_or_claim(context, stack):
            token = context.home.token("api", context.env)
            model = model or context.config.default_model or await _first_model(origin, token)
        else:
            bridge = await stack.enter_async_context(wiring.running(context, "127.0.0.1", 0))
            origin, token = bridge.origin, bridge.token
            model = model or context.config.default_model or await _first_model(origin, token)
            adapter = (await bridge.engine.router.resolve(model, OWNER)).targets[0].provider.adapter
            if isinstance(adapter, Preparable):
                await adapter.prepare()
            # Whoever asked has gone or has its answer, so there is nothing to wait for.
            stack.callback(bridge.engine.cut_all, Cut.LEFT)
        yield Endpoint(f"{origin}/v1", token, model)


@asynccontextmanager
async def any_bridge(context: Context) -> AsyncIterator[str]:
    """Its origin, for a question that generates nothing."""
    async with AsyncExitStack() as stack:
        yield (
            await _find_or_claim(context, stack)
            or (await stack.enter_async_context(wiring.running(context, "127.0.0.1", 0))).origin
        )


def missing_key(context: Context, model: str | None) -> str | None:
    """The variable of a key that a private bridge would need, and that is not set."""
    if context.home.address():
        return None
    providers = context.config.providers
    for settings in providers.values():
        variable = key_variable(settings)
        if variable and not context.env.get(variable, "").strip():
            return variable
    automatic = list(providers) == kinds.automatic(context.env) and "deepseek-api" not in providers
    wanted = not providers or (model or context.config.default_model or "").startswith("deepseek")
    return kinds.DEEPSEEK_KEY if automatic and wanted else None


async def _find_or_claim(context: Context, stack: AsyncExitStack) -> str | None:
    """The running bridge's origin; or None, once this process holds the claim on the home."""
    waited = 0
    while not (origin := context.home.address()):
        try:
            stack.enter_context(context.home.claim(patience=0))
        except AlreadyRunning:
            if (waited := waited + 1) == 10:
                context.warn(
                    "Waiting for another command on this home. `onceway serve` lets them run together."
                )
            await asyncio.sleep(_POLL_SECONDS)
        else:
            return None
    return origin


async def _first_model(origin: str, token: str) -> str:
    headers = {"Authorization": f"Bearer {token}"}
    try:
        async with (
            http.new_session(silence=60) as session,
            session.get(f"{origin}/v1/models", headers=headers, allow_redirects=False) as got,
        ):
            listing = await got.json()
    except (aiohttp.ClientError, TimeoutError, ValueError):
        raise Problem(
            f"The bridge at {origin} does not answer. Stop it, and run `onceway serve` again."
        ) from None
    if "error" in listing:
        raise Problem(listing["error"]["message"])
    if not listing["data"]:
        raise Problem(
            f"No model is on offer. Set {kinds.DEEPSEEK_KEY}, install the extra `local`, or name "
            "a provider in the config and see that it is running. `onceway status` shows which are on."
        )
    return str(listing["data"][0]["id"])
