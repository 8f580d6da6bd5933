"""Token counts in Chat Completions."""

from onceway._core.replies import Usage
from onceway._wire.counts import count
from onceway._wire.fields import Json


def read(usage: object) -> Usage | None:
    """None if no count was reported."""
    counts = Usage(
        input_tokens=count(usage, "prompt_tokens"),
        cache_hit_tokens=count(
            usage, "prompt_cache_hit_tokens", "prompt_tokens_details.cached_tokens", "cached_tokens"
        ),
        output_tokens=count(usage, "completion_tokens"),
        reasoning_tokens=count(usage, "completion_tokens_details.reasoning_tokens", "reasoning_tokens"),
        cache_miss_tokens=count(usage, "prompt_cache_miss_tokens"),
        total_tokens=count(usage, "total_tokens"),
    )
    return None if counts == Usage() else counts


def write(usage: Usage | None) -> Json | None:
    """A count that the provider did not report is left out, never given as 0."""
    if usage is None:
        return None
    total = usage.total_tokens
    if total is None and usage.input_tokens is not None and usage.output_tokens is not None:
        total = usage.input_tokens + usage.output_tokens
    hits, reasoning = usage.cache_hit_tokens, usage.reasoning_tokens
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": total,
        "prompt_cache_hit_tokens": hits,
        "prompt_cache_miss_tokens": usage.cache_miss_tokens,
        "prompt_tokens_details": None if hits is None else {"cached_tokens": hits},
        "completion_tokens_details": None if reasoning is None else {"reasoning_tokens": reasoning},
    }
    return {name: each for name, each in counts.items() if each is not None} or None
