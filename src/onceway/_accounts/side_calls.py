"""Counted calls to a site that generate nothing: a look-up, or a probe."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Literal

from msgspec import Struct

from onceway._accounts import allowances
from onceway._core.errors import Problem
from onceway._providers.allowance import Allowance
from onceway._store import attempts
from onceway._store.database import Tx


class SideGate(Struct, frozen=True):
    """An adapter's gate that lets no generation through."""

    charge: Callable[[], Awaitable[None]]

    async def spend(self, call: Literal["http", "chat"]) -> None:
        await self.charge()

    async def send(self, body: bytes, notes: Sequence[str] = ()) -> None:
        raise RuntimeError("a side call generates nothing")

    def record(self, data: bytes) -> None:
        """An attempt's evidence is its own stream, and stays so."""


def charge(tx: Tx, provider: str, allowance: Allowance, purpose: str, now: float) -> None:
    """For a call that is no part of a request, which a pause allows. `purpose` is an attempt, or a label."""
    if any(each.provider == provider for each in attempts.still_open(tx)):
        raise Problem("The account is serving a request, and takes one at a time. Let that one end first.")
    allowances.charge(tx, provider, allowance, ("http",), purpose, now)
