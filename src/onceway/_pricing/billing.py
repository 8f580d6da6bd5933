"""What a provider's report of usage is worth, and what it comes to."""

from decimal import Decimal
from typing import Literal

from msgspec import Struct, structs

from onceway._core.replies import Usage
from onceway._pricing.prices import BASELINE, Prices, billed_as

# "void" is no report at all: the provider refused, so nothing was generated.
UsageState = Literal["complete", "no_cache_split", "inconsistent", "zero", "missing", "void"]
Basis = Literal["reported", "estimated"]

MOST_TOKENS = 100_000_000  # far beyond any one generation, and small enough to add up safely


class Tokens(Struct, frozen=True):
    input_tokens: int | None = None
    cache_hit_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None


class Bill(Struct, frozen=True):
    state: UsageState
    tokens: Tokens = Tokens()  # those that totals may count
    amount: Decimal | None = None
    basis: Basis | None = None
    baseline: tuple[Decimal, Decimal] | None = None  # off-peak, and at peak


def faults(usage: Usage) -> list[str]:
    """The checks that a report fails. A count that is not there fails none."""
    given, hits, output, reasoning, misses, total = counts = structs.astuple(usage)
    failed = []
    if any(count is not None and not 0 <= count <= MOST_TOKENS for count in counts):
        failed.append("implausible_count")
    if given is not None:
        parts = (hits or 0) + (misses or 0)
        if parts > given or (parts < given and hits is not None and misses is not None):
            failed.append("input_is_not_hits_plus_misses")
        if output is not None and total is not None and total != given + output:
            failed.append("total_is_not_input_plus_output")
    if output is not None and (reasoning or 0) > output:
        failed.append("reasoning_exceeds_output")
    return failed


def bill(usage: Usage | None, model: str, prices: Prices | None) -> Bill:
    if usage and faults(usage):
        return Bill("inconsistent")
    if not usage or usage.input_tokens is None or usage.output_tokens is None:
        return Bill("missing")
    given, hits, output = usage.input_tokens, usage.cache_hit_tokens, usage.output_tokens
    if hits is None and usage.cache_miss_tokens is not None:
        hits = given - usage.cache_miss_tokens
    state: UsageState = "zero" if not (given or output) else "no_cache_split" if hits is None else "complete"
    tokens = Tokens(given, hits, output, usage.reasoning_tokens)
    if not prices:
        return Bill(state, tokens)
    billed = (hits or 0, given - (hits or 0), output)
    guessed = prices.source == "genai-prices" or (state == "no_cache_split" and prices.source != "free")
    amount = prices.rates_for(given).cost(*billed)
    return Bill(
        state, tokens, amount, "estimated" if guessed else "reported", _baseline(model, prices, billed)
    )


def largest_reading(usage: Usage, prices: Prices) -> Decimal:
    """The most that a faulty or partial report can mean. Counts that cannot be true mean nothing."""
    given, hits, output, reasoning, misses, total = (
        count if count and 0 < count <= MOST_TOKENS else 0 for count in structs.astuple(usage)
    )
    given = max(given, hits + misses)
    return prices.worst_case(given, max(output, reasoning, total - given if given else 0))


def _baseline(model: str, prices: Prices, billed: tuple[int, int, int]) -> tuple[Decimal, Decimal] | None:
    name = billed_as(model)
    if not (off_peak := BASELINE.get((name, prices.currency, "off-peak"))):
        return None
    return off_peak.cost(*billed), BASELINE[name, prices.currency, "peak"].cost(*billed)
