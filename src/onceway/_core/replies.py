"""What a model answered: raw as the provider gave it, and as the judge released it."""

import sys
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal, Self

from msgspec import Struct, field, structs

from onceway._core.messages import (
    Call,
    Echo,
    Message,
    Opaque,
    Part,
    PlainCall,
    Reasoning,
    Text,
    calls_in,
    in_order,
    reasoning_in,
    text_in,
)

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Finish = Literal["stop", "tool_calls", "length", "content_filter"]
MALFORMED_CALL = "malformed_call"  # the finish of a reply whose call the provider itself could not read

_SHORT, _ZSTD = 1024, b"\x28\xb5\x2f\xfd"
_packer = zstd.ZstdCompressor(1)  # setting one up takes as long as packing a reply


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


class OriginalReply(Struct, frozen=True, omit_defaults=True, dict=True):
    """A reply as its provider wrote it, which is what a client of the same wire gets."""

    wire: str
    packed: bytes  # with zstd, unless it is short
    live: int | None = None  # how many of a stream's events need not wait for the judge; None: no stream

    @classmethod
    def of(cls, wire: str, data: bytes, live: int | None = None) -> Self:
        reply = cls(wire, data if len(data) < _SHORT else _packer.compress(data, _packer.FLUSH_FRAME), live)
        vars(reply)["data"] = data
        return reply

    @cached_property
    def data(self) -> bytes:
        return zstd.decompress(self.packed) if self.packed.startswith(_ZSTD) else self.packed


class _Said(Struct, frozen=True, kw_only=True, omit_defaults=True):
    parts: tuple[Part, ...] = ()
    usage: Usage | None = None
    original: OriginalReply | None = None
    # Release 0.1.0 stored a reply in these, which become parts as it is loaded.
    stored_text: str = field(default="", name="text")
    stored_reasoning: str = field(default="", name="reasoning")
    stored_calls: tuple[PlainCall, ...] = field(default=(), name="calls")

    def __post_init__(self) -> None:
        if self.stored_text or self.stored_reasoning or self.stored_calls:
            calls = [Call(*structs.astuple(call)) for call in self.stored_calls]
            parts = in_order(self.stored_text, self.stored_reasoning or None, calls)
            emptied = {"stored_text": "", "stored_reasoning": "", "stored_calls": ()}
            for name, value in {"parts": parts, **emptied}.items():
                structs.force_setattr(self, name, value)

    @classmethod
    def of(cls, *, text: str = "", reasoning: str = "", calls: Sequence[Call] = (), **fields: Any) -> Self:
        return cls(parts=in_order(text, reasoning or None, calls), **fields)

    @property
    def text(self) -> str:
        return text_in(self.parts)

    @property
    def reasoning(self) -> str:
        return reasoning_in(self.parts) or ""

    @property
    def calls(self) -> tuple[Call, ...]:
        return calls_in(self.parts)

    @property
    def is_opaque(self) -> bool:
        """Whether it says something that only its own wire can, and so is not blank even without text."""
        said = (type(part) is Opaque and (part.shown or not part.native.signatures) for part in self.parts)
        return self.original is not None and any(said)

    def reworded(self, *, text: str | None = None, reasoning: str | None = None) -> Self:
        """With this text or reasoning in place of its own. What an issuer needs back stays."""
        parts = self.parts
        if text is not None and text != self.text:
            rest = [part for part in parts if type(part) is not Text]
            at = next((at for at, part in enumerate(rest) if type(part) is Call), len(rest))
            parts = (*rest[:at], *in_order(text), *rest[at:])
        if reasoning is not None and reasoning != self.reasoning:
            if reasoning.endswith(own := self.reasoning):
                parts = (Reasoning(reasoning.removesuffix(own)), *parts)
            elif reasoning.startswith(own):
                parts = (*parts, Reasoning(reasoning.removeprefix(own)))
            else:
                rest = [part for part in parts if type(part) is not Reasoning]
                parts = (*in_order(reasoning=reasoning or None), *rest)
        return self if parts is self.parts else structs.replace(self, parts=parts, original=None)


class RawReply(_Said, frozen=True, kw_only=True, omit_defaults=True):
    """A reply that came to an end, before anyone has judged it. An id or a name that never came is ""."""

    # A `Finish`, or any other word for an abnormal end.
    finish: str
    role: str = "assistant"
    choices: int = 1
    detail: str = ""  # the provider's own words on an abnormal end, scrubbed of credentials
    model: str | None = None  # as the provider reported it
    fingerprint: str | None = None
    skipped: tuple[str, ...] = ()  # the names of a site's unknown frames, which held no text or error
    stored_as: str | None = None  # the id by which a later request can follow it at its provider
    compactions: tuple[str, ...] = ()  # the end of each one's signature

    @property
    def has_signed_reasoning(self) -> bool:
        """In the events that its provider wrote, if a client gets those."""
        thoughts = [part.native for part in self.parts if isinstance(part, Reasoning | Opaque)]
        return self.original is not None and any(native and native.signatures for native in thoughts)

    def released(self, judged: "Reply") -> "Reply":
        """What the judge released, in this reply's own order and with what its issuer needs back."""
        calls, same = iter(judged.calls), len(judged.calls) == len(self.calls)
        parts: list[Part] = []
        for part in self.parts:
            if type(part) is not Call:
                parts.append(part)
            elif same:
                parts.append(structs.replace(next(calls), native=part.native))
        ordered = structs.replace(judged, parts=(*parts, *calls), original=self.original if same else None)
        return ordered.reworded(text=judged.text, reasoning=judged.reasoning)


class Reply(_Said, frozen=True, kw_only=True, omit_defaults=True):
    """A reply that may go to the client."""

    finish: Finish

    def as_message(self, echo: Echo = Echo.EXACT) -> Message:
        return Message("assistant", self.parts, echo=echo)


class Events(Struct, frozen=True):
    """Some of a provider's own events."""

    wire: str
    events: Sequence[bytes] = ()


class Piece(Struct, frozen=True):
    """A part of a reply that may go to the client before the rest."""

    text: str
    reasoning: bool = False
    told_by: Events | None = None  # what a client of that wire gets instead
