"""Token counts in Messages."""

from msgspec import structs

from onceway._core.replies import Usage
from onceway._core.shapes import at
from onceway._wire.counts import count, reported, total
from onceway._wire.fields import Json

_KINDS = (
    "input_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "cache_creation.ephemeral_1h_input_tokens",
    "output_tokens",
)


def read(usage: object) -> Usage | None:
    """A compaction's or an advisor's tokens are not in the totals."""
    rounds = at(usage, "iterations")
    apart = [each for each in rounds if at(each, "type") != "message"] if isinstance(rounds, list) else []
    advice = [each for each in apart if at(each, "type") == "advisor_message"]
    counts = structs.replace(
        _sum([usage, *apart]),
        reasoning_tokens=count(usage, "output_tokens_details.thinking_tokens"),
        searches=count(usage, "server_tool_use.web_search_requests") or None,
        advisor=_sum(advice) if advice else None,
    )
    return reported(counts, usage)


def _sum(rounds: list[object]) -> Usage:
    fresh, hits, writes, for_an_hour, output = (
        total(*[count(each, kind) for each in rounds]) for kind in _KINDS
    )
    return Usage(
        input_tokens=None if fresh is None else total(fresh, hits, writes),
        cache_hit_tokens=hits,
        cache_write_tokens=writes,
        hour_write_tokens=for_an_hour or None,
        output_tokens=output,
    )


def write(usage: Usage | None) -> Json:
    """Here `input_tokens` leaves out the cache's hits and writes. A count that was not reported is null."""
    usage = usage or Usage()
    given, hits, writes = usage.input_tokens, usage.cache_hit_tokens, usage.cache_write_tokens
    counts: Json = {
        "input_tokens": usage.cache_miss_tokens
        if given is None
        else max(given - (hits or 0) - (writes or 0), 0),
        "cache_read_input_tokens": hits,
        "cache_creation_input_tokens": writes
        if hits is None
        else writes or 0,  # the three are all of the input
        "output_tokens": usage.output_tokens,
    }
    if usage.reasoning_tokens is not None:
        counts["output_tokens_details"] = {"thinking_tokens": usage.reasoning_tokens}
    return counts
