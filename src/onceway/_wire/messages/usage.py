"""Token counts in Messages."""

from onceway._core.replies import Usage
from onceway._core.shapes import at
from onceway._wire.counts import count, total
from onceway._wire.fields import Json

_KINDS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


def read(usage: object) -> Usage | None:
    """None if no count was reported. A compaction's or an advisor's tokens are not in the totals."""
    rounds = at(usage, "iterations")
    apart = [each for each in rounds if at(each, "type") != "message"] if isinstance(rounds, list) else []
    fresh, hits, writes, output = (total(*[count(each, kind) for each in (usage, *apart)]) for kind in _KINDS)
    counts = Usage(
        input_tokens=None if fresh is None else total(fresh, hits, writes),
        cache_hit_tokens=hits,
        output_tokens=output,
        reasoning_tokens=count(usage, "output_tokens_details.thinking_tokens"),
    )
    return None if counts == Usage() else counts


def write(usage: Usage | None) -> Json:
    """Here `input_tokens` leaves out the cache hits. A count that was not reported is null."""
    usage = usage or Usage()
    given, hits = usage.input_tokens, usage.cache_hit_tokens
    counts: Json = {
        "input_tokens": usage.cache_miss_tokens if given is None else max(given - (hits or 0), 0),
        "cache_read_input_tokens": hits,
        "cache_creation_input_tokens": None if hits is None else 0,  # hits and misses are all of the input
        "output_tokens": usage.output_tokens,
    }
    if usage.reasoning_tokens is not None:
        counts["output_tokens_details"] = {"thinking_tokens": usage.reasoning_tokens}
    return counts
