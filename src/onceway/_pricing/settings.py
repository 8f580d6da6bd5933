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
    cost_per_month: Decimal | None = None
    cost_per_session: Decimal | None = None
    generations_per_session: Annotated[int, Meta(ge=0, le=1_000_000_000)] | None = None

    def __post_init__(self) -> None:
        _check_money(self, "cost_per_day", "cost_per_month", "cost_per_session")


class Price(Table, frozen=True, kw_only=True):
    """One of the user's own prices, for a million tokens, in the provider's currency."""

    model: str  # an id, or a pattern such as "qwen3-*"
    input: Decimal
    output: Decimal
    cache_hit: Decimal | None = None  # None: a hit costs what a miss does
    cache_write: Decimal | None = None  # None: as a miss, and 1.25 times that for kind `anthropic`
    cache_write_1h: Decimal | None = None  # None: twice a miss, if writes have a price at all
    search: Decimal | None = None  # for a thousand uses of a server's search tool
    since: date | None = None  # None: always
    tariff: Literal["peak", "off-peak"] | None = None  # None: at all hours
    max_output: Annotated[int, Meta(ge=1, le=100_000_000)] | None = None  # if a request sets no limit

    def __post_init__(self) -> None:
        _check_money(self, "input", "output", "cache_hit", "cache_write", "cache_write_1h", "search")


class ApiSettings(ProviderSettings, frozen=True, kw_only=True):
    on_unknown: Literal["hold", "resend"] = "resend"
    max_wait: Annotated[float, Meta(ge=0, le=86_400)] = 60  # seconds, for a provider that is busy
    silence: Seconds | None = None  # None: 300, and no limit on loopback
    currency: Currency | None = None  # None: CNY with our own table, else USD
    budget: Budget = field(default_factory=Budget)
    prices: tuple[Price, ...] = ()
    # "deepseek" (our own table), "free", or a provider's id in genai-prices. None: go by `base_url`.
    price_list: str | None = None
    holidays: tuple[date, ...] = ()  # more off-peak days, for years that our own table lacks


def _check_money(table: Table, *keys: str) -> None:
    for key in keys:
        amount = getattr(table, key)
        if amount is None:
            continue
        if not (amount.is_finite() and 0 <= amount <= _LARGEST and amount == amount.quantize(_SMALLEST)):
            raise ValueError(f"`{key}` must be an amount from 0 to {_LARGEST}, with at most six decimals")
