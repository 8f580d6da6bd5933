"""A server's own list of models: fetched when first needed, and kept for a while.

Every request for a short name asks every provider, so only the first look-up is waited for in full.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from onceway._core.clock import MINUTE, Timer
from onceway._core.errors import Stop
from onceway._core.wording import neutral
from onceway._providers import tls
from onceway._providers.api.endpoint import LookupFailed
from onceway._providers.protocol import Context, Model

_AFTER_FAILURE_SECONDS = 2
_PATIENCE_SECONDS = 1  # for a list that a request can do without


class Discovery:
    def __init__(self, fetch: Callable[[], Awaitable[Sequence[Model]]], context: Context) -> None:
        """`fetch` raises LookupFailed."""
        self._fetch = fetch
        self._context = context
        self.known: Sequence[Model] | None = None
        self._failure: LookupFailed | None = None  # of the last look-up
        self._asked_at = 0.0
        self._lookup: asyncio.Task[None] | None = None
        self._timer: Timer | None = None

    async def models(self, *, needed: bool = True) -> Sequence[Model]:
        """Raises Stop if there has never been a list, and one is `needed`."""
        if self.known is None and self._failure is None:
            # Requests that come together share one look-up.
            await asyncio.wait([self._look_up()], timeout=None if needed else _PATIENCE_SECONDS)
        elif self._is_due():
            lookup = self._look_up()
            if self._failure is None:
                await asyncio.wait([lookup], timeout=_PATIENCE_SECONDS)
        if needed and self._failure and not self.known:
            raise self._stop(self._failure) from self._failure
        return self.known or ()

    async def refresh(self) -> LookupFailed | None:
        await asyncio.shield(self._look_up())
        return self._failure

    async def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._lookup is not None:
            self._lookup.cancel()
            await asyncio.wait([self._lookup])

    def _is_due(self) -> bool:
        if self._lookup is not None and not self._lookup.done():
            return False
        stands_for = MINUTE if self.known else _AFTER_FAILURE_SECONDS if self._failure else 0
        return not 0 <= self._context.clock.now() - self._asked_at < stands_for

    def _look_up(self) -> asyncio.Task[None]:
        if self._timer is not None:
            self._timer.cancel()
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(self._refresh())
        return self._lookup

    async def _refresh(self) -> None:
        try:
            self.known, self._failure = await self._fetch(), None
        except LookupFailed as failure:
            self._failure = failure
            # A server that is down is watched for. One that refuses is asked again only for a request.
            if not self.known and _may_pass(failure) and failure.status != 429:
                self._timer = self._context.clock.call_later(_AFTER_FAILURE_SECONDS, self._look_again)
        self._asked_at = self._context.clock.now()

    def _look_again(self) -> None:
        self._look_up()

    def _stop(self, failure: LookupFailed) -> Stop:
        name = neutral(f"Provider `{self._context.name}`", "The provider")
        if failure.unconnected and failure.unconnected.cause:
            return Stop("upstream_failure", f"{name} {tls.UNTRUSTED}. Nothing was generated.", tls.REMEDY)
        if _may_pass(failure):
            message = f"{name} did not answer when asked for its models. Nothing was generated."
            advice = "Start its server, or check its `base_url`."
            return Stop("provider_unreachable", message, advice, status=503)
        words = neutral(failure.detail)
        return Stop(
            "upstream_failure",
            f"{name} did not list its models{f' ({words})' if words else ''}. Nothing was generated.",
            "Check its `base_url` and key, or name its `models` in config.toml.",
        )


def _may_pass(failure: LookupFailed) -> bool:
    if failure.unconnected:
        return failure.unconnected.cause is None
    return failure.status is None or failure.status == 429 or failure.status >= 500
