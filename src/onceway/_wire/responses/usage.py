"""Token counts in Responses."""

from onceway._core.replies import Usage
from onceway._wire.counts import count
from onceway._wire.fields import Json


def read(usage: object) -> Usage | None:
    """None if no count was reported."""
    counts = Usage(
        input_tokens=count(usage, "input_tokens"),
        cache_hit_tokens=count(usage, "input_tokens_details.cached_tokens"),
        output_tokens=count(usage, "output_tokens"),
        reasoning_tokens=count(usage, "output_tokens_details.reasoning_tokens"),
        total_tokens=count(usage, "total_tokens"),
    )
    return None if counts == Usage() else counts


def write(usage: Usage | None) -> Json | None:
    """Without both totals there is none. The wire requires the details, which count what was reported."""
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "input_tokens_details": {"cached_tokens": usage.cache_hit_tokens or 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
    }
