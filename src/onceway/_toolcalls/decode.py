"""Splits a whole reply into its prose and the calls of its one envelope."""

import re

from msgspec import Struct

from onceway._toolcalls import finder
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import Fault
from onceway._toolcalls.reader import Found, Reader

_SIGNS = re.compile("|".join(map(re.escape, [*finder.OPENERS, *finder.FENCES])))
_CLOSER = r"</tool_call>|</function>|<\|tool_call\w*_end\|>|</[|｜]++DSML[^<>]{0,24}>"
_STRAY_AFTER = re.compile(rf"\s*+(?:{_CLOSER}|</?(?:parameter|arg_key|arg_value)\b|<[|｜]++DSML)")
_STRAY_BEFORE = re.compile(rf" {{0,3}}(?![ \t>])[^\n]*(?:{_CLOSER})\Z")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*+\n|\Z")
_OUTSIDE = "part of a call stands outside the envelope"


class Decoded(Struct, frozen=True):
    text: str
    calls: list[Found]
    rules: tuple[str, ...]


def find(text: str, *, after_envelope: bool = False) -> finder.Opened | None:
    return finder.Finder(after_envelope=after_envelope).finish(text) if _SIGNS.search(text) else None


def read(text: str, opened: finder.Opened, catalogue: Catalogue) -> Decoded:
    """Raises Fault unless the envelope has exactly one reading and is the whole batch."""
    reader = Reader(text, opened.offset, catalogue)
    opened.dialect.read(reader)
    before, after = text[: opened.offset], text[reader.at :]
    if _STRAY_BEFORE.match(before.rstrip().rpartition("\n")[2]):
        raise Fault(_OUTSIDE, len(before.rstrip()))
    if second := find(after, after_envelope=True):
        raise Fault("the reply holds a second envelope", reader.at + second.offset)
    if reader.sees(_STRAY_AFTER) or after.strip() in finder.PARTIAL_OPENERS:
        raise reader.fault(_OUTSIDE)
    if opened.stray and _closes_inline_code(after, opened.stray):
        raise Fault("the envelope stands between backticks, and may be an example", opened.offset)
    return Decoded(_prose(before, after), reader.calls, tuple(reader.rules))


def _closes_inline_code(after: str, length: int) -> bool:
    paragraph = _PARAGRAPH_END.split(after, maxsplit=1)[0]
    return re.findall("`+", paragraph).count("`" * length) % 2 == 1


def _prose(before: str, after: str) -> str:
    """`before` is kept as it stands, since the client may have it already."""
    after = after.strip()
    if not before.strip():
        return after
    return f"{before}\n{after}" if after and not before[-1].isspace() else before + after
