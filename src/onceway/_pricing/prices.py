"""The prices that apply to one attempt, and DeepSeek's own table of them."""

from datetime import date
from decimal import Decimal
from typing import Literal, NamedTuple

from msgspec import Struct

from onceway._pricing.settings import Currency
from onceway._pricing.tariff import Period

# For a thousand, where a provider reports searches and their price is not known.
_USUAL_SEARCH: dict[Currency, Decimal] = {"USD": Decimal(10), "CNY": Decimal(75)}
_FREE = Decimal(0)


class Billed(NamedTuple):
    """Tokens by their price. Each is in one count only."""

    hits: int = 0
    misses: int = 0
    output: int = 0
    writes: int = 0
    hour_writes: int = 0


class Rates(Struct, frozen=True, omit_defaults=True):
    """For a million tokens."""

    cache_hit: Decimal
    input: Decimal
    output: Decimal
    above: int = 0  # they apply to the whole of a request with more input tokens than this
    cache_write: Decimal | None = None  # None: as other input
    cache_write_1h: Decimal | None = None  # None: twice the input's, if writes have a price at all

    def cost(self, tokens: Billed) -> Decimal:
        amount = tokens.hits * self.cache_hit + tokens.misses * self.input + tokens.output * self.output
        if tokens.writes or tokens.hour_writes:
            amount += tokens.writes * self._write(hour=False) + tokens.hour_writes * self._write(hour=True)
        return amount.scaleb(-6)

    def worst_case(self, input_tokens: int, output_tokens: int, *, hour: bool) -> Decimal:
        dearest = max(self.cache_hit, self.input, self._write(hour=False), self._write(hour=hour))
        return (input_tokens * dearest + output_tokens * self.output).scaleb(-6)

    def _write(self, *, hour: bool) -> Decimal:
        if hour and self.cache_write_1h is not None:
            return self.cache_write_1h
        if self.cache_write is None:
            return self.input
        return max(2 * self.input, self.cache_write) if hour else self.cache_write


class Prices(Struct, frozen=True, kw_only=True, omit_defaults=True):
    source: Literal["deepseek", "config", "genai-prices", "free"]
    dated: str | None  # the day that they date from, or the version of a third party's list
    currency: Currency
    tariff: Literal["peak", "off-peak", "flat"]
    rates: tuple[Rates, ...]  # by rising `above`
    holidays_known: bool = True
    # For a thousand.
    search: Decimal | None = None
    file_search: Decimal | None = None
    request: Decimal | None = None
    advisor: "Prices | None" = None  # of the model that this request lets its own consult

    @property
    def guesses_searches(self) -> bool:
        return self.search is None and self.source in ("config", "genai-prices")

    def rates_for(self, input_tokens: int) -> Rates:
        return next((each for each in reversed(self.rates) if input_tokens > each.above), self.rates[0])

    def fees(self, searches: int = 0, file_searches: int = 0) -> Decimal:
        """What a request costs besides its tokens."""
        search = _USUAL_SEARCH[self.currency] if self.guesses_searches else self.search or _FREE
        file_search = search if self.file_search is None else self.file_search
        return ((self.request or _FREE) + searches * search + file_searches * file_search).scaleb(-3)

    def worst_case(
        self, input_tokens: int, output_tokens: int, uses: int = 0, *, hour: bool = False
    ) -> Decimal:
        """The most that these tokens and uses of server tools can cost. `hour`: writes may last so long."""
        tokens = max(
            each.worst_case(input_tokens, output_tokens, hour=hour)
            for each in self.rates
            if each.above < max(input_tokens, 1)
        )
        advice = self.advisor.worst_case(input_tokens, output_tokens, hour=hour) if self.advisor else _FREE
        return tokens + advice + max(self.fees(uses), self.fees(0, uses))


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
