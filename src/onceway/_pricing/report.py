"""Sums of attempts, as figures that keep what is unknown apart from what is zero."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from onceway._pricing import money


class Sums(NamedTuple):
    attempts: int
    requests: int
    turns: int
    messages: int
    calls: int
    complete: int
    no_cache_split: int
    inconsistent: int
    zero: int
    missing: int
    input_tokens: int
    split_tokens: int
    cache_hit_tokens: int
    output_tokens: int
    reasoning_tokens: int
    with_reasoning: int
    priced: int
    estimated: int
    cost_micro: int
    cost_pico: int
    with_baseline: int
    baseline_off_peak: int
    baseline_peak: int
    cache_write_tokens: int
    with_writes: int
    resends: int
    repairs: int
    fallbacks: int
    extra: int
    extra_priced: int
    extra_micro: int
    extra_pico: int


class Figures(Struct, frozen=True, kw_only=True):
    """Amounts are decimal strings. None means that no attempt of the group gave that figure."""

    currency: str | None
    turns: int
    requests: int
    attempts: int
    calls: int
    messages: int
    input_tokens: int | None
    cache_hit_tokens: int | None
    output_tokens: int | None
    reasoning_tokens: int | None
    cache_hit_rate: float | None
    cost: str | None
    cost_estimated: int  # attempts
    cost_unknown: int
    baseline_off_peak: str | None
    baseline_peak: str | None
    usage_complete: int
    usage_no_cache_split: int
    usage_inconsistent: int
    usage_zero: int
    usage_missing: int
    refused: int
    cache_write_tokens: int | None
    resends: int
    repairs: int
    fallbacks: int
    extra_generations: int  # those of these three that followed a generation for the same step
    extra_cost: str | None
    extra_cost_unknown: int


def add(parts: Iterable[Sequence[int]]) -> Sums:
    return Sums._make(map(sum, zip(*parts, strict=True)))


def figures(sums: Sums, currency: str) -> Figures:
    counted = sums.complete + sums.no_cache_split + sums.zero
    generated = counted + sums.inconsistent + sums.missing
    known_cost = currency and (sums.priced or not generated)
    known_extra = currency and (sums.extra_priced or not sums.extra)
    return Figures(
        currency=currency or None,
        turns=sums.turns,
        requests=sums.requests,
        attempts=sums.attempts,
        calls=sums.calls,
        messages=sums.messages,
        input_tokens=sums.input_tokens if counted else None,
        cache_hit_tokens=sums.cache_hit_tokens if sums.complete or counted == sums.zero > 0 else None,
        output_tokens=sums.output_tokens if counted else None,
        reasoning_tokens=sums.reasoning_tokens if sums.with_reasoning else None,
        cache_hit_rate=round(sums.cache_hit_tokens / sums.split_tokens, 4) if sums.split_tokens else None,
        cost=money.joined(sums.cost_micro, sums.cost_pico) if known_cost else None,
        cost_estimated=sums.estimated,
        cost_unknown=generated - sums.priced,
        baseline_off_peak=money.text_of(sums.baseline_off_peak, 9) if sums.with_baseline else None,
        baseline_peak=money.text_of(sums.baseline_peak, 9) if sums.with_baseline else None,
        usage_complete=sums.complete,
        usage_no_cache_split=sums.no_cache_split,
        usage_inconsistent=sums.inconsistent,
        usage_zero=sums.zero,
        usage_missing=sums.missing,
        refused=sums.attempts - generated,
        cache_write_tokens=sums.cache_write_tokens if sums.with_writes else None,
        resends=sums.resends,
        repairs=sums.repairs,
        fallbacks=sums.fallbacks,
        extra_generations=sums.extra,
        extra_cost=money.joined(sums.extra_micro, sums.extra_pico) if known_extra else None,
        extra_cost_unknown=sums.extra - sums.extra_priced,
    )
