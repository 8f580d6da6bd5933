"""Where one provider's prices come from: the user's own first, then the list that the provider goes by."""

import re
from datetime import date
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from onceway._pricing.prices import BASELINE_DATE, DEEPSEEK, Prices, Rates, billed_as
from onceway._pricing.settings import ApiSettings, Currency, Price
from onceway._pricing.tariff import Tariff, tariff_at

if TYPE_CHECKING:
    from onceway._pricing.estimates import Listing

# For a model whose own limit nobody has told us: DeepSeek's highest, which no other API is known to pass.
LONGEST_OUTPUT = 384 * 1024
# The most that OpenAI's models write, which its list of them does not say.
_FAMILIES = {r"gpt-4": 32_768, r"o\d": 100_000, r"gpt-5(?!.*-pro)": 128_000}
_DEEPSEEK_HOST = "api.deepseek.com"
_ANTHROPIC_WRITE = Decimal("1.25")  # times the price of other input
_NOTHING = Rates(Decimal(0), Decimal(0), Decimal(0))


class PriceList:
    def __init__(self, settings: ApiSettings) -> None:
        self._settings = settings
        self._base_url: str = getattr(settings, "base_url", None) or ""
        at_deepseek = urlsplit(self._base_url).hostname == _DEEPSEEK_HOST
        self._name = settings.price_list or ("deepseek" if at_deepseek else None)
        self.currency: Currency = settings.currency or ("CNY" if self._name == "deepseek" else "USD")

    def exists(self) -> bool:
        """Whether `price_list` names a list. This loads the third party's, if the provider goes by that."""
        return self._listing is not None or self._name in (None, "deepseek", "free")

    def prices(self, model: str, now: float, *, free: bool = False) -> Prices | None:
        """`free`: its server has turned out to run it on this machine."""
        tariff = tariff_at(now, self._settings.holidays)
        if own := self._own(model, tariff):
            return self._from_config(own, tariff)
        if self._name == "deepseek":
            return self._from_deepseek(model, tariff)
        if self._name == "free" or (free and self._name is None):
            return Prices(source="free", dated=None, currency=self.currency, tariff="flat", rates=(_NOTHING,))
        return self._listing.prices(model, now) if self._listing and self.currency == "USD" else None

    def longest_output(self, model: str, now: float) -> int | None:
        """The most that a request without a limit may produce. None: as `deepseek_output` says."""
        own = self._own(model, tariff_at(now, self._settings.holidays))
        if own and own.max_output:
            return own.max_output
        if self._name == "deepseek":
            return None
        given = getattr(self._settings, "context_window", None)
        window: int | None = given.get(model) if isinstance(given, dict) else given
        family = (most for name, most in _FAMILIES.items() if self._listing and re.match(name, model))
        return min(window or self.context_window(model) or LONGEST_OUTPUT, next(family, LONGEST_OUTPUT))

    def context_window(self, model: str) -> int | None:
        """As the third party's list has it."""
        return self._listing.context_window(model) if self._listing else None

    @cached_property
    def _listing(self) -> "Listing | None":
        if self._name in ("deepseek", "free") or not (self._name or self._base_url.startswith("https:")):
            return None
        from onceway._pricing import estimates

        return estimates.named(self._name) if self._name else estimates.serving(self._base_url)

    def _own(self, model: str, tariff: Tariff) -> Price | None:
        """An id wins over a pattern; then the later `since`, a named tariff, and the later entry."""
        names = (model, billed_as(model))
        fitting = [
            price
            for price in reversed(self._settings.prices)
            if any(name == price.model or fnmatchcase(name, price.model) for name in names)
            and (price.since or date.min) <= tariff.day
            and price.tariff in (None, tariff.period)
        ]
        return max(
            fitting,
            key=lambda price: (price.model in names, price.since or date.min, bool(price.tariff)),
            default=None,
        )

    def _from_config(self, price: Price, tariff: Tariff) -> Prices:
        cache_hit = price.input if price.cache_hit is None else price.cache_hit
        write = price.cache_write
        if write is None and self._settings.kind == "anthropic":
            write = price.input * _ANTHROPIC_WRITE
        return Prices(
            source="config",
            dated=price.since.isoformat() if price.since else None,
            currency=self.currency,
            tariff=price.tariff or "flat",
            rates=(Rates(cache_hit, price.input, price.output, 0, write, price.cache_write_1h),),
            search=price.search,
            holidays_known=tariff.holidays_known or not price.tariff,
        )

    def _from_deepseek(self, model: str, tariff: Tariff) -> Prices | None:
        dated = max((day for day in DEEPSEEK if day <= tariff.day), default=BASELINE_DATE)
        if not (rates := DEEPSEEK[dated].get((billed_as(model), self.currency, tariff.period))):
            return None
        return Prices(
            source="deepseek",
            dated=dated.isoformat(),
            currency=self.currency,
            tariff=tariff.period,
            rates=(rates,),
            holidays_known=tariff.holidays_known,
        )
