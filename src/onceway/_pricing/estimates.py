"""Other providers' prices, in USD, from the list that comes with genai-prices. Importing this is slow."""

import re
from datetime import UTC, datetime
from decimal import ROUND_CEILING, Decimal

import genai_prices
from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ModelInfo, Provider, TieredPrices

from onceway._pricing import money
from onceway._pricing.prices import Prices, Rates

_SMALLEST = Decimal("0.000001")


class Listing:
    """One provider's part of the list."""

    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    def prices(self, model: str, now: float) -> Prices | None:
        if not (found := self._find(model)):
            return None
        listed = found.get_prices(datetime.fromtimestamp(now, UTC))
        miss, output = listed.input_mtok, listed.output_mtok
        if miss is None and output is None and model.endswith(":free"):
            miss = output = Decimal(0)
        if miss is None or output is None:
            return None
        hit = miss if listed.cache_read_mtok is None else listed.cache_read_mtok
        writes = (listed.cache_write_mtok, listed.cache_write_1h_mtok)
        tiered = [price for price in (hit, miss, output, *writes) if isinstance(price, TieredPrices)]
        rates = tuple(
            Rates(
                _above(hit, start),
                _above(miss, start),
                _above(output, start),
                start,
                *(_if_listed(price, start) for price in writes),
            )
            for start in sorted({0, *(tier.start for price in tiered for tier in price.tiers)})
        )
        return Prices(
            source="genai-prices",
            dated=genai_prices.__version__,
            currency="USD",
            tariff="flat",
            rates=rates,
            search=_if_listed(listed.web_searches_kcount),
            file_search=_if_listed(listed.storage_searches_kcount),
            request=_if_listed(listed.requests_kcount),
        )

    def context_window(self, model: str) -> int | None:
        return found.context_window if (found := self._find(model)) else None

    def _find(self, model: str) -> ModelInfo | None:
        return self._provider.find_model(model.lower(), all_providers=get_snapshot().providers)


def named(provider_id: str) -> Listing | None:
    provider = find_provider_by_id(get_snapshot().providers, provider_id)
    return Listing(provider) if provider else None


def serving(base_url: str) -> Listing | None:
    providers = get_snapshot().providers
    return next((Listing(each) for each in providers if re.match(each.api_pattern, base_url)), None)


def _if_listed(price: Decimal | TieredPrices | None, start: int = 0) -> Decimal | None:
    return None if price is None else _above(price, start)


def _above(price: Decimal | TieredPrices, start: int) -> Decimal:
    if isinstance(price, TieredPrices):
        price = next((tier.price for tier in reversed(price.tiers) if tier.start <= start), price.base)
    return Decimal(money.text(price.quantize(_SMALLEST, ROUND_CEILING)))
