"""What a model answered: raw as the provider gave it, and as the judge released it."""

from typing import Literal

from msgspec import Struct

from onceway._core.messages import Call, Message


class Usage(Struct, frozen=True, omit_defaults=True):
    """Token counts as reported. None is "not reported", which is never the same as 0."""

    input_tokens: int | None = None  # cache hits and writes included
    cache_hit_tokens: int | None = None
    output_tokens: int | None = None  # reasoning included
    reasoning_tokens: int | None = None
    cache_miss_tokens: int | None = None
    total_tokens: int | None = None
    cache_write_tokens: int | None = None
    hour_write_tokens: int | None = None  # those of the writes that last an hour
    searches: int | None = None  # of the web, by a server tool
    file_searches: int | None = None
    advisor: "Usage | None" = None  # the part of these counts that another model used
    stated_cost: str | None = None  # in USD, as a decimal


class RawReply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A reply that came to an end, before anyone has judged it."""

    # "stop" and "tool_calls" are normal and "length" is a cut. Any other word is an abnormal end.
    finish: str
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()  # native calls; an id or a name that never came is ""
    role: str = "assistant"
    choices: int = 1
    detail: str = ""  # the provider's own words on an abnormal end, scrubbed of credentials
    usage: Usage | None = None
    model: str | None = None  # as the provider reported it
    fingerprint: str | None = None
    skipped: tuple[str, ...] = ()  # the names of a site's unknown frames, which held no text or error


class Reply(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A reply that may go to the client."""

    finish: Literal["stop", "tool_calls", "length", "content_filter"]
    text: str = ""
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage | None = None

    def as_message(self, *, loose: bool = False) -> Message:
        parts = (self.text,) if self.text else ()
        return Message("assistant", parts, self.calls, self.reasoning or None, loose=loose)


class Piece(Struct, frozen=True):
    """A part of a reply that may go to the client before the rest."""

    text: str
    reasoning: bool = False
