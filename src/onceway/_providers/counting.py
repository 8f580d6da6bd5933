"""Providers that can count a request's tokens."""

from typing import Protocol, runtime_checkable

from onceway._core.messages import Original


@runtime_checkable
class CountsTokens(Protocol):
    async def count_tokens(self, model: str, original: Original) -> object:
        """The provider's own answer to a request of its wire. None if it gives none."""
