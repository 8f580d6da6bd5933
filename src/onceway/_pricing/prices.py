"""The prices that apply to one attempt, and DeepSeek's own table of them."""

from datetime import date
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from onceway._pricing.settings import Currency
from onceway._pricing.tariff import Period


class Rates(Struct, frozen=True, omit_defaults=True):
    """For a million tokens."""

    cache_hit: Decimal
    input: Decimal
    output: Decimal
    above: int = 0  # they apply to the whole of a request with more input tokens than this

    def cost(self, hits: int, misses: int, output: int) -> Decimal:
        return (hits * self.cache_hit + misses * self.input + output * self.output).scaleb(-6)


class Prices(Struct, frozen=True, kw_only=True, omit_defaults=True):
    source: Literal["deepseek", "config", "genai-prices", "free"]
    dated: str | None  # the day that they date from, or the version of a third party's list
    currency: Currency
    tariff: Literal["peak", "off-peak", "flat"]
    rates: tuple[Rates, ...]  # by rising `above`
    holidays_known: bool = True

    def rates_for(self, input_tokens: int) -> Rates:
        return next((each for each in reversed(self.rates) if input_tokens > each.above), self.rates[0])

    def worst_case(self, input_tokens: int, output_tokens: int) -> Decimal:
        """The most that up to this many tokens can cost."""
        return max(
            max(each.cost(0, input_tokens, output_tokens), each.cost(input_tokens, 0, output_tokens))
            for each in self.rates
            if each.above <= input_tokens
        )


def _rates(cache_hit: str, miss: str, output: str) -> Rates:
    return Rates(Decimal(cache_hit), Decimal(miss), Decimal(output))


PriceTable = dict[tuple[str, Currency, Period], Rates]

# The baseline stays at this table for good. Newer prices are a further entry of DEEPSEEK.
BASELINE_DATE = date(2026, 11, 1)
BASELINE: PriceTable = {
    ("deepseek-flash", "CNY", "off-peak"): _rates("0.02", "1", "4"),
    ("deepseek-flash", "CNY", "peak"): _rates("0.04", "2", "8"),
    ("deepseek-flash", "USD", "off-peak"): _rates("0.003", "0.15", "0.60"),
    ("deepseek-flash", "USD", "peak"): _rates("0.006", "0.30", "1.20"),
    ("deepseek-v4-pro", "CNY", "off-peak"): _rates("0.15", "4.5", "13.5"),
    ("deepseek-v4-pro", "CNY", "peak"): _rates("0.30", "9", "27"),
    ("deepseek-v4-pro", "USD", "off-peak"): _rates("0.022", "0.66", "1.98"),
    ("deepseek-v4-pro", "USD", "peak"): _rates("0.044", "1.32", "3.96"),
}
DEEPSEEK: dict[date, PriceTable] = {BASELINE_DATE: BASELINE}

_ALIASES = {"deepseek-v4-flash": "deepseek-flash", "deepseek-v4-flash-vision-exp": "deepseek-flash"}


def billed_as(model: str) -> str:
    return _ALIASES.get(model, model)


def deepseek_output(thinking: bool | None, effort: object) -> int:
    """The output limit that DeepSeek applies to a request without one. Thinking is on unless turned off."""
    if thinking is False:
        return 8 * 1024
    return 128 * 1024 if effort in ("max", "ultra") else 64 * 1024
