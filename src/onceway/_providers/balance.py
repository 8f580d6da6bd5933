"""Providers that can tell how much money is left in the account."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Protocol, runtime_checkable

from msgspec import Struct


class Balance(Struct, frozen=True):
    currency: str
    total: Decimal
    granted: Decimal
    topped_up: Decimal


@runtime_checkable
class HasBalance(Protocol):
    async def balance(self) -> Sequence[Balance]:
        """One entry for each currency. It needs no `start`, but a `close` afterwards. Raises Problem."""
