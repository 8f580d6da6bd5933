"""What a provider's report of usage is worth, and what it comes to."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct, structs

from onceway._core.replies import Usage
from onceway._pricing import money
from onceway._pricing.prices import BASELINE, Billed, Prices, billed_as

# "void" is no report at all: the provider refused, so nothing was generated.
UsageState = Literal["complete", "no_cache_split", "inconsistent", "zero", "missing", "void"]
Basis = Literal["reported", "estimated"]

MOST_TOKENS = 100_000_000  # far beyond any one generation, and small enough to add up safely


class Tokens(Struct, frozen=True, kw_only=True):
    input_tokens: int | None = None
    cache_hit_tokens: int | None = None
    cache_write_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None

    @classmethod
    def of(cls, usage: Usage) -> "Tokens":
        return cls(**{name: getattr(usage, name) for name in cls.__struct_fields__})


class Charge(Struct, frozen=True):
    amount: Decimal
    currency: str
    basis: Basis


class Bill(Struct, frozen=True):
    state: UsageState
    tokens: Tokens = Tokens()  # those that totals may count
    charge: Charge | None = None
    baseline: tuple[Decimal, Decimal] | None = None  # off-peak, and at peak


def faults(usage: Usage) -> list[str]:
    """The checks that a report fails. A count that is not there fails none."""
    given, hits, writes, misses, output, reasoning, total, *_ = counts = _counts(usage)
    failed = []
    if any(count is not None and not 0 <= count <= MOST_TOKENS for count in counts):
        failed.append("implausible_count")
    if given is not None:
        parts = (hits or 0) + (misses or 0)
        if parts > given or (parts < given and hits is not None and misses is not None):
            failed.append("input_is_not_hits_plus_misses")
        elif writes and writes + (hits or 0) > given:
            failed.append("cache_exceeds_input")
        if output is not None and total is not None and total != given + output:
            failed.append("total_is_not_input_plus_output")
    if output is not None and (reasoning or 0) > output:
        failed.append("reasoning_exceeds_output")
    return failed


def bill(usage: Usage | None, model: str, prices: Prices | None) -> Bill:
    stated = _stated(usage, prices) if usage else None
    if usage and faults(usage):
        return Bill("inconsistent", charge=stated)
    if not usage or usage.input_tokens is None or usage.output_tokens is None:
        return Bill("missing", charge=stated)
    if usage.cache_hit_tokens is None and usage.cache_miss_tokens is not None:
        usage = structs.replace(usage, cache_hit_tokens=usage.input_tokens - usage.cache_miss_tokens)
    state: UsageState = "no_cache_split" if usage.cache_hit_tokens is None else "complete"
    state = state if usage.input_tokens or usage.output_tokens else "zero"
    if not prices:
        return Bill(state, Tokens.of(usage), stated)
    charge = stated or Charge(_cost(usage, prices), prices.currency, _basis(usage, state, prices))
    return Bill(state, Tokens.of(usage), charge, _baseline(model, prices, usage))


def largest_reading(usage: Usage, prices: Prices) -> Decimal:
    """The most that a faulty or partial report can mean. Counts that cannot be true mean nothing."""
    given, hits, writes, misses, output, reasoning, total, hour_writes, *uses = (
        count if count and 0 < count <= MOST_TOKENS else 0 for count in _counts(usage)
    )
    given = max(given, hits + max(misses, writes))
    output = max(output, reasoning, total - given if given else 0)
    return prices.worst_case(given, output, sum(uses), hour=bool(hour_writes))


def _counts(usage: Usage) -> tuple[int | None, ...]:
    return (
        usage.input_tokens,
        usage.cache_hit_tokens,
        usage.cache_write_tokens,
        usage.cache_miss_tokens,
        usage.output_tokens,
        usage.reasoning_tokens,
        usage.total_tokens,
        usage.hour_write_tokens,
        usage.searches,
        usage.file_searches,
    )


def _stated(usage: Usage, prices: Prices | None) -> Charge | None:
    """It is booked in the currency of the prices, since that is the one that the caps hold."""
    if usage.stated_cost is None:
        return None
    currency = prices.currency if prices else "USD"
    amount = money.exchanged(Decimal(usage.stated_cost), "USD", currency)
    return Charge(amount, currency, "reported" if currency == "USD" else "estimated")


def _cost(usage: Usage, prices: Prices) -> Decimal:
    own, cost = _billed(usage), prices.fees(usage.searches or 0, usage.file_searches or 0)
    if usage.advisor and prices.advisor:
        advised = _billed(usage.advisor)
        own = Billed._make(max(whole - part, 0) for whole, part in zip(own, advised, strict=True))
        cost += _priced(advised, prices.advisor)
    return cost + _priced(own, prices)


def _priced(tokens: Billed, prices: Prices) -> Decimal:
    return prices.rates_for(sum(tokens) - tokens.output).cost(tokens)


def _billed(usage: Usage) -> Billed:
    hits, writes = usage.cache_hit_tokens or 0, usage.cache_write_tokens or 0
    misses, for_an_hour = (usage.input_tokens or 0) - hits - writes, min(usage.hour_write_tokens or 0, writes)
    return Billed(hits, misses, usage.output_tokens or 0, writes - for_an_hour, for_an_hour)


def _basis(usage: Usage, state: UsageState, prices: Prices) -> Basis:
    guessed = (
        prices.source == "genai-prices"
        or state == "no_cache_split"
        or ((usage.searches or usage.file_searches) and prices.guesses_searches)
        or (usage.advisor and not (prices.advisor and prices.advisor.source == "config"))
    )
    return "estimated" if guessed and prices.source != "free" else "reported"


def _baseline(model: str, prices: Prices, usage: Usage) -> tuple[Decimal, Decimal] | None:
    name = billed_as(model)
    if not (off_peak := BASELINE.get((name, prices.currency, "off-peak"))):
        return None
    return off_peak.cost(billed := _billed(usage)), BASELINE[name, prices.currency, "peak"].cost(billed)
