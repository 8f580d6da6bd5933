"""Token counts as a provider reports them, which may be anything."""

from decimal import Decimal
from typing import Any, Literal

from msgspec import structs

from onceway._core.replies import Usage
from onceway._core.shapes import at

Side = Literal["input", "output"]

_TICKS = 10**10  # to the dollar
_DEAREST = 1_000_000  # dollars: no one generation costs more


def count(usage: object, *paths: str) -> int | None:
    """The first of these that is a count which the store can hold."""
    for path in paths:
        value: Any = usage
        for key in path.split("."):
            value = value.get(key) if type(value) is dict else None
        if type(value) is int and 0 <= value < 2**63:
            return value
    return None


def total(*counts: int | None) -> int | None:
    """None if not one of them was reported."""
    return None if all(each is None for each in counts) else min(sum(filter(None, counts)), 2**63 - 1)


def reported(counts: Usage, usage: object) -> Usage | None:
    """These counts, with any cost that the wire's `usage` states. None if nothing was reported."""
    given, output, reasoning = counts.input_tokens, counts.output_tokens, counts.reasoning_tokens
    if reasoning and output is not None and counts.total_tokens == total(given, output, reasoning):
        counts = structs.replace(counts, output_tokens=output + reasoning)  # it was counted apart
    if (cost := _stated_cost(usage)) is not None:
        counts = structs.replace(counts, stated_cost=f"{cost:f}")
    return None if counts == Usage() else counts


def made_up_to_the_total(usage: Usage, side: Side) -> Usage:
    """For a service that shows some tokens of this side only in the total."""
    given, output, whole = usage.input_tokens, usage.output_tokens, usage.total_tokens
    if given is None or output is None or whole is None or (rest := whole - given - output) <= 0:
        return usage
    if side == "input":
        return structs.replace(usage, input_tokens=given + rest)
    return structs.replace(
        usage, output_tokens=output + rest, reasoning_tokens=usage.reasoning_tokens or rest
    )


def _stated_cost(usage: object) -> Decimal | None:
    if (ticks := count(usage, "cost_in_usd_ticks")) is not None and ticks <= _DEAREST * _TICKS:
        return Decimal(ticks) / _TICKS
    cost = at(usage, "cost")
    amount = _dollars(cost.get("total_cost") if isinstance(cost, dict) else cost)
    if amount is None or at(usage, "is_byok") is not True:
        return amount
    # With the user's own key, the bill is the upstream provider's, and `cost` only a fee on top.
    upstream = _dollars(at(usage, "cost_details", "upstream_inference_cost"))
    return None if upstream is None else amount + upstream


def _dollars(value: object) -> Decimal | None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= _DEAREST:
        return round(abs(Decimal(str(value))), 12).normalize()
    return None
