"""Token counts in Gemini's `usageMetadata`, which leaves out a count that is zero."""

from onceway._core.replies import Usage
from onceway._wire.counts import count, total
from onceway._wire.fields import Json


def read(usage: object, searches: int | None = None) -> Usage | None:
    """None if no count was reported. Only the total shows that a missing count is zero."""
    given = total(count(usage, "promptTokenCount"), count(usage, "toolUsePromptTokenCount"))
    thoughts, stated = count(usage, "thoughtsTokenCount"), count(usage, "totalTokenCount")
    output, hits = (
        total(count(usage, "candidatesTokenCount"), thoughts),
        count(usage, "cachedContentTokenCount"),
    )
    if given is None and output is None:
        return None
    complete = given is not None and stated == total(given, output)
    return Usage(
        input_tokens=given,
        cache_hit_tokens=(hits or 0) if complete else hits,
        output_tokens=(output or 0) if complete else output,
        reasoning_tokens=thoughts,
        total_tokens=stated,
        searches=searches,
    )


def write(usage: Usage) -> Json:
    given, output, thoughts = usage.input_tokens, usage.output_tokens, usage.reasoning_tokens
    counts = {
        "promptTokenCount": given,
        "cachedContentTokenCount": usage.cache_hit_tokens,
        "candidatesTokenCount": output and max(output - (thoughts or 0), 0),
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": None if given is None or output is None else given + output,
    }
    return {name: value for name, value in counts.items() if value is not None}
