"""A server's own list of models: fetched when first needed, and kept for a while.

Every request for a short name asks every provider, so only the first look-up is waited for in full.
"""

import asyncio
from collections.abc import Iterable

from onceway._core.clock import MINUTE, Timer
from onceway._core.errors import Stop
from onceway._core.wording import neutral
from onceway._providers.api.endpoint import Endpoint, LookupFailed
from onceway._providers.api.settings import is_model_id
from onceway._providers.protocol import Context

Windows = dict[str, int | None]  # each model's id, with its context window if the server tells

_WINDOW_KEYS = ("context_length", "max_model_len", "context_window")  # OpenRouter, vLLM, Groq
_AFTER_FAILURE_SECONDS = 2
_PATIENCE_SECONDS = 1  # for a fresh list, from a server that answered last time


class Discovery:
    def __init__(self, endpoint: Endpoint, url: str, context: Context) -> None:
        self._endpoint = endpoint
        self._url = url
        self._context = context
        self._known: Windows | None = None
        self._failure: LookupFailed | None = None  # of the last look-up
        self._asked_at = 0.0
        self._lookup: asyncio.Task[None] | None = None
        self._timer: Timer | None = None

    async def models(self) -> Windows:
        """The same object for as long as the list stands. Raises Stop if there has never been one."""
        if self._known is None and self._failure is None:
            await asyncio.shield(self._look_up())  # requests that come together share one look-up
        elif self._is_due():
            lookup = self._look_up()
            if self._failure is None:
                await asyncio.wait([lookup], timeout=_PATIENCE_SECONDS)
        if self._failure and not self._known:
            raise self._stop(self._failure) from self._failure
        return self._known or {}

    async def close(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        if self._lookup is not None:
            self._lookup.cancel()
            await asyncio.wait([self._lookup])

    def _is_due(self) -> bool:
        if self._lookup is not None and not self._lookup.done():
            return False
        stands_for = MINUTE if self._known else _AFTER_FAILURE_SECONDS if self._failure else 0
        return not 0 <= self._context.clock.now() - self._asked_at < stands_for

    def _look_up(self) -> asyncio.Task[None]:
        if self._timer is not None:
            self._timer.cancel()
        if self._lookup is None or self._lookup.done():
            self._lookup = asyncio.create_task(self._refresh())
        return self._lookup

    async def _refresh(self) -> None:
        try:
            self._known, self._failure = self._read(await self._endpoint.look_up(self._url)), None
        except LookupFailed as failure:
            self._failure = failure
            # A server that is down is watched for. One that refuses is asked again only for a request.
            if not self._known and (failure.status is None or failure.status >= 500):
                self._timer = self._context.clock.call_later(_AFTER_FAILURE_SECONDS, self._look_again)
        self._asked_at = self._context.clock.now()

    def _look_again(self) -> None:
        self._look_up()

    def _read(self, listing: object) -> Windows:
        match listing:
            case {"data": list(entries)} | list(entries):
                return dict(self._entries(entries))
            case {"data": None}:  # Ollama, before its first model is pulled
                return {}
        raise LookupFailed(200, "its answer is not a list of models")

    def _entries(self, entries: list[object]) -> Iterable[tuple[str, int | None]]:
        for entry in entries:
            if isinstance(entry, dict) and isinstance(model := entry.get("id"), str) and self._fit(model):
                sizes = (entry.get(key) for key in _WINDOW_KEYS)
                yield model, next((size for size in sizes if type(size) is int and 0 < size < 2**63), None)

    def _fit(self, model: str) -> bool:
        """An id goes to clients as it is. Short keys are placeholders, such as "ollama", and no secret."""
        return is_model_id(model) and not any(
            len(key) > 12 and key in model for key in self._endpoint.secrets
        )

    def _stop(self, failure: LookupFailed) -> Stop:
        name = neutral(f"Provider `{self._context.name}`", "The provider")
        if failure.status is None or failure.status == 429 or failure.status >= 500:
            message = f"{name} did not answer when asked for its models. Nothing was generated."
            return Stop("unreachable", message, "Start its server, or check its `base_url`.", status=503)
        words = neutral(failure.detail)
        return Stop(
            "upstream_failure",
            f"{name} did not list its models{f' ({words})' if words else ''}. Nothing was generated.",
            "Check its `base_url` and key, or name its `models` in config.toml.",
        )
