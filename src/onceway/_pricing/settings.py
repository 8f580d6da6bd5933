"""What the config says about an API provider's money: its currency, prices and budget."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Literal

from msgspec import Meta, field

from onceway._core.settings import ProviderSettings, Seconds, Table

Currency = Literal["CNY", "USD"]

_LARGEST = 1_000_000
_SMALLEST = Decimal("0.000001")


class Budget(Table, frozen=True, kw_only=True):
    """Money is in the provider's currency. None is no limit."""

    cost_per_day: Decimal | None = None
    """Money in any 24 hours."""
    cost_per_month: Decimal | None = None
    """Money in any 30 days."""
    cost_per_session: Decimal | None = None
    """Money for one client session, for as long as it lasts."""
    generations_per_session: Annotated[int, Meta(ge=0, le=1_000_000_000)] | None = None
    """Generations for one client session."""

    def __post_init__(self) -> None:
        _check_money(self, "cost_per_day", "cost_per_month", "cost_per_session")


class Price(Table, frozen=True, kw_only=True):
    """One of the user's own prices, for a million tokens, in the provider's currency."""

    model: str
    """An id, or a pattern such as `"qwen3-*"`."""
    input: Decimal
    """For a million input tokens that miss the cache."""
    output: Decimal
    """For a million output tokens, reasoning included."""
    cache_hit: Decimal | None = None
    """For a million tokens read from the cache. Without it, as `input`."""
    cache_write: Decimal | None = None
    """For a million written to it. Without it, as `input`, or 1.25 times that for kind `anthropic`."""
    cache_write_1h: Decimal | None = None
    """The same, kept for an hour. Without it, twice `input`, if writes have a price at all."""
    search: Decimal | None = None
    """For a thousand uses of a server's search tool. Without it, USD 10 or CNY 75, as an estimate."""
    since: date | None = None
    """The first day of this price, in Beijing. Without it, always."""
    tariff: Literal["peak", "off-peak"] | None = None
    """The hours at which it holds. Without it, all."""
    max_output: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None
    """The most output to reserve for a request that sets no limit."""

    def __post_init__(self) -> None:
        _check_money(self, "input", "output", "cache_hit", "cache_write", "cache_write_1h", "search")


class ApiSettings(ProviderSettings, frozen=True, kw_only=True):
    on_unknown: Literal["hold", "resend"] = "resend"
    max_wait: Annotated[float, Meta(ge=0, le=86_400)] = 60
    """Seconds to wait for a busy provider, or for room under a cap. 0 turns waiting off."""
    silence: Seconds | None = None
    """Seconds without a byte that close a stream. Without it, 300, and no limit on loopback."""
    currency: Currency | None = None
    """That of its prices and caps. Without it, CNY with DeepSeek's prices, and else USD."""
    budget: Budget = field(default_factory=Budget)
    prices: tuple[Price, ...] = ()
    """The user's own prices. An id wins over a pattern, then the later `since`, then one with a `tariff`."""
    price_list: str | None = None
    """`"deepseek"`, `"free"`, or a provider's id in `genai-prices`. Without it, that of the service."""
    holidays: tuple[date, ...] = ()
    """More off-peak days for DeepSeek's tariff, for years that the built-in table lacks."""


def _check_money(table: Table, *keys: str) -> None:
    for key in keys:
        amount = getattr(table, key)
        if amount is None:
            continue
        if not (amount.is_finite() and 0 <= amount <= _LARGEST and amount == amount.quantize(_SMALLEST)):
            raise ValueError(f"`{key}` must be an amount from 0 to {_LARGEST}, with at most six decimals")
