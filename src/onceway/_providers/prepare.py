"""Providers with slow work to do before their first generation."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class Preparable(Protocol):
    async def prepare(self) -> None:
        """Do that work now, so that no request's time limit covers it. Raises Problem if it fails."""
