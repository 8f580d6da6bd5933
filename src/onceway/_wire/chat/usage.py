"""Token counts in Chat Completions."""

from onceway._core.replies import Usage
from onceway._wire.counts import count, reported
from onceway._wire.fields import Json

_WRITES = [
    f"prompt_tokens_details.{name}"
    for name in ("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens")
]


def read(usage: object) -> Usage | None:
    counts = Usage(
        input_tokens=count(usage, "prompt_tokens"),
        cache_hit_tokens=count(
            usage, "prompt_cache_hit_tokens", "prompt_tokens_details.cached_tokens", "cached_tokens"
        ),
        output_tokens=count(usage, "completion_tokens"),
        reasoning_tokens=count(usage, "completion_tokens_details.reasoning_tokens", "reasoning_tokens"),
        cache_miss_tokens=count(usage, "prompt_cache_miss_tokens"),
        total_tokens=count(usage, "total_tokens"),
        cache_write_tokens=count(usage, *_WRITES),
        searches=count(
            usage, "server_tool_use.web_search_requests", "server_tool_use_details.web_search_requests"
        ),
    )
    return reported(counts, usage)


def write(usage: Usage | None) -> Json | None:
    """A count that the provider did not report is left out, never given as 0."""
    if usage is None:
        return None
    total = usage.total_tokens
    if total is None and usage.input_tokens is not None and usage.output_tokens is not None:
        total = usage.input_tokens + usage.output_tokens
    hits, reasoning = usage.cache_hit_tokens, usage.reasoning_tokens
    cached = {"cached_tokens": hits, "cache_write_tokens": usage.cache_write_tokens}
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": total,
        "prompt_cache_hit_tokens": hits,
        "prompt_cache_miss_tokens": usage.cache_miss_tokens,
        "prompt_tokens_details": {name: each for name, each in cached.items() if each is not None} or None,
        "completion_tokens_details": None if reasoning is None else {"reasoning_tokens": reasoning},
    }
    return {name: each for name, each in counts.items() if each is not None} or None
