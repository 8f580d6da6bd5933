"""What the ledger says about single attempts."""

from collections.abc import Sequence
from functools import lru_cache

import msgspec
from msgspec import Struct

from onceway._core.replies import Usage
from onceway._pricing import billing, money
from onceway._pricing.billing import Basis, Tokens, UsageState
from onceway._pricing.prices import Prices
from onceway._store import ledger
from onceway._store.database import Tx


class Cost(Struct, frozen=True):
    amount: str  # a decimal string
    currency: str
    tariff: str
    basis: Basis


class Reservation(Struct, frozen=True):
    """The worst case that the caps count for as long as the cost is unknown."""

    amount: str
    currency: str
    input_tokens: int
    output_tokens: int


class Booking(Struct, frozen=True, kw_only=True):
    usage: Tokens | None
    cost: Cost | None
    usage_state: UsageState
    flags: tuple[str, ...]
    reported_model: str | None
    fingerprint: str | None
    prices: Prices | None
    reservation: Reservation | None
    searches: int | None  # by the provider's own tools
    turn: str
    calls: int


def bookings(tx: Tx, attempts: Sequence[str]) -> dict[str, Booking]:
    """An attempt that never came to be sent has none."""
    return {line.attempt: _booking(line) for line in ledger.lines(tx, attempts)}


@lru_cache(maxsize=256)
def read_prices(stored: str | None) -> Prices | None:
    return msgspec.json.decode(stored, type=Prices) if stored else None


def _booking(line: ledger.Line) -> Booking:
    usage = msgspec.json.decode(line.usage, type=Usage) if line.usage else None
    prices = read_prices(line.prices)
    flags = billing.faults(usage) if usage else []
    if prices and not prices.holidays_known:
        flags.append("no_holiday_data")
    amount = money.joined(line.cost_micro, line.cost_pico)
    reservation = Reservation(
        money.text_of(line.reserved), line.currency, line.input_bound, line.output_bound
    )
    return Booking(
        usage=Tokens.of(usage) if usage else None,
        cost=Cost(amount, line.currency, prices.tariff if prices else "flat", line.basis)
        if line.basis
        else None,
        usage_state=line.usage_state,
        flags=tuple(flags),
        reported_model=line.reported_model,
        fingerprint=line.fingerprint,
        prices=prices,
        reservation=reservation if line.reserved else None,
        searches=(usage.searches or 0) + (usage.file_searches or 0) or None if usage else None,
        turn=line.turn,
        calls=line.calls,
    )
