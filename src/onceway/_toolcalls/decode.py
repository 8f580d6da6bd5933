"""Splits a whole reply into its prose and the calls of its one envelope."""

import re

from msgspec import Struct

from onceway._core import jsonio
from onceway._toolcalls import finder
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import Fault
from onceway._toolcalls.reader import Found, Reader

_SIGNS = re.compile("|".join(map(re.escape, [*finder.OPENERS, *finder.FENCES])))
_STRAY_TAG = re.compile(rf"\s*+(?:{finder.ANY_CLOSER}|</?[|｜]++DSML|<(?:parameter=|arg_key>|arg_value>))")
_PARAGRAPH_END = re.compile(r"\n[ \t\r]*+\n|\Z")
_DEEP_INDENT = re.compile(r" {0,3}\t[ \t]*+| {4}[ \t]*+")
_OUTSIDE = "part of a call stands outside the envelope"


class Decoded(Struct, frozen=True):
    text: str
    calls: list[Found]
    rules: tuple[str, ...]


def find(text: str) -> finder.Opened | None:
    return finder.Finder().finish(text) if _SIGNS.search(text) else None


def read(text: str, opened: finder.Opened, catalogue: Catalogue) -> Decoded:
    """Raises Fault unless the envelope has exactly one reading and is the whole batch."""
    reader = Reader(text, opened.offset, catalogue)
    opened.markup.read(reader)
    if opened.loose is not None:
        raise Fault(_OUTSIDE, opened.loose)
    _check_indents(reader, opened)
    after = text[reader.at :]
    if after.strip():
        _check_rest(reader, after, opened)
    return Decoded(_prose(text[: opened.offset], after), reader.calls, tuple(reader.rules))


def _check_indents(reader: Reader, opened: finder.Opened) -> None:
    above, _, lead = reader.text[: opened.offset].rpartition("\n")
    last = above.rpartition("\n")[2].rstrip()
    if not lead.strip() and _DEEP_INDENT.match(last) and last.endswith(tuple(finder.CLOSERS)):
        raise Fault("an indented call stands directly above the envelope", len(above))
    if opened.markup.tags and _DEEP_INDENT.fullmatch(lead):
        indented_line = jsonio.dumps(f"\n{lead}").decode().strip('"')
        if any(indented_line in call.arguments.source for call in reader.calls):
            raise Fault("the envelope's indentation cannot be told from a value's own", opened.offset)


def _check_rest(reader: Reader, after: str, opened: finder.Opened) -> None:
    rest = finder.Finder(after_envelope=True)
    if second := rest.finish(after):
        raise Fault("the reply holds a second envelope", reader.at + second.offset)
    if rest.loose is not None:
        raise Fault(_OUTSIDE, reader.at + rest.loose)
    if reader.sees(_STRAY_TAG) or after.strip() in finder.PARTIAL_OPENERS:
        raise reader.fault(_OUTSIDE)
    if opened.stray and _closes_inline_code(after, opened.stray):
        raise Fault("the envelope stands between backticks, and may be an example", opened.offset)


def _closes_inline_code(after: str, length: int) -> bool:
    paragraph = _PARAGRAPH_END.split(after, maxsplit=1)[0]
    return re.findall("`+", paragraph).count("`" * length) % 2 == 1


def _prose(before: str, after: str) -> str:
    """`before` is kept as it stands, since the client may have it already."""
    after = after.strip()
    if not before.strip():
        return after
    return f"{before}\n{after}" if after and not before[-1].isspace() else before + after
