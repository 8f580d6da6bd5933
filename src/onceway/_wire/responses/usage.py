"""Token counts in Responses."""

from collections.abc import Sequence

from onceway._core.replies import Usage
from onceway._core.shapes import at
from onceway._wire.counts import count, reported
from onceway._wire.fields import Json


def read(response: Json, items: Sequence[Json]) -> Usage | None:
    """Opening a page that a search found has no fee of its own."""
    usage, stated = response.get("usage"), count(response, "tool_usage.web_search.num_requests")
    made = [item for item in items if item.get("status") != "failed"]
    web = [item for item in made if item["type"] == "web_search_call"]
    searches = sum(at(item, "action", "type") in ("search", None) for item in web)
    counts = Usage(
        input_tokens=count(usage, "input_tokens"),
        cache_hit_tokens=count(usage, "input_tokens_details.cached_tokens"),
        output_tokens=count(usage, "output_tokens"),
        reasoning_tokens=count(usage, "output_tokens_details.reasoning_tokens"),
        total_tokens=count(usage, "total_tokens"),
        cache_write_tokens=count(usage, "input_tokens_details.cache_write_tokens"),
        searches=stated or searches or None,
        file_searches=sum(item["type"] == "file_search_call" for item in made) or None,
    )
    return reported(counts, usage)


def write(usage: Usage | None) -> Json | None:
    """Without both totals there is none. The wire requires the details, which count what was reported."""
    if usage is None or usage.input_tokens is None or usage.output_tokens is None:
        return None
    return {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "total_tokens": usage.input_tokens + usage.output_tokens,
        "input_tokens_details": {
            "cached_tokens": usage.cache_hit_tokens or 0,
            "cache_write_tokens": usage.cache_write_tokens or 0,
        },
        "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
    }
