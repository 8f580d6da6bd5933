"""What the bridge did for its user, and what broken cache prefixes cost: only what the journal supports."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from itertools import zip_longest

from msgspec import Struct

from onceway._ledger.bookings import read_prices
from onceway._ledger.usage import span
from onceway._operator.reports.trends import Spend
from onceway._pricing import money
from onceway._pricing.prices import Billed, Prices
from onceway._store import breaks, replays, troubles
from onceway._store.breaks import Missed
from onceway._store.database import Tx


class Amount(Struct, frozen=True):
    """In one currency, with the names that `Figures` has for the same."""

    currency: str | None
    cost: str | None
    cost_estimated: int
    cost_unknown: int


class Tally(Struct, frozen=True):
    count: int
    amounts: list[Amount]


class Benefits(Struct, frozen=True):
    faults_survived: int
    extra: Tally  # the generations that surviving them took
    replays: Tally  # with what the same replies had cost
    breaks: Tally


def between(tx: Tx, since: date, until: date, spend: Spend) -> Benefits:
    start, end = span(since, until)
    rows = replays.worth(tx, start, end)
    worth = [
        Amount(currency or None, money.joined(micro, pico) if priced else None, estimated, count - priced)
        for currency, count, priced, estimated, micro, pico in rows
    ]
    return Benefits(
        troubles.survived(tx, start, end),
        extra_generations(spend),
        Tally(sum(row["replays"] for row in rows), worth),
        cost_of_breaks(breaks.between(tx, start, end)),
    )


def extra_generations(spend: Spend) -> Tally:
    amounts = [
        Amount(each.currency, each.extra_cost, each.cost_estimated, each.extra_cost_unknown)
        for each in spend.currencies
        if each.extra_generations
    ]
    return Tally(spend.whole.extra_generations, amounts)


def cost_of_breaks(found: Sequence[Missed]) -> Tally:
    """The input that the request before had paid for and that missed the cache, less its price as hits.

    It is an estimate, since the cache might have let those tokens go anyway.
    """
    by_prices = defaultdict(list)
    for stored, given, hits, writes, earlier in found:
        if given is not None and hits is not None and earlier is not None:
            by_prices[stored].append((given, max(min(given, earlier) - hits, 0), writes or 0))
    costs, counts = defaultdict[str, Decimal](Decimal), defaultdict[str, int](int)
    for stored, same in by_prices.items():
        if prices := read_prices(stored):
            costs[prices.currency] += _surcharge(prices, same)
            counts[prices.currency] += len(same)
    amounts = [
        Amount(currency, money.text(costs[currency]), counts[currency], 0) for currency in sorted(costs)
    ]
    unknown = len(found) - sum(counts.values())
    return Tally(len(found), [*amounts, Amount(None, None, 0, unknown)] if unknown else amounts)


def _surcharge(prices: Prices, steps: Sequence[tuple[int, int, int]]) -> Decimal:
    """Each step has its input, the tokens of that which it lost, and those that it wrote to the cache."""
    total = Decimal(0)
    for rates, dearer in zip_longest(prices.rates, prices.rates[1:]):
        own = [each for each in steps if rates.above < each[0] and (not dearer or each[0] <= dearer.above)]
        lost, written = sum(each[1] for each in own), sum(min(each[1:]) for each in own)
        total += rates.cost(Billed(hits=-lost, misses=lost - written, writes=written))
    return max(total, Decimal(0))
