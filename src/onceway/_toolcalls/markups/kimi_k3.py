"""Tags made of `<|open|>`, `<|close|>` and `<|sep|>`, with typed arguments, as Kimi K3 writes them."""

import re
from functools import partial

from onceway._core import regex
from onceway._toolcalls import loops
from onceway._toolcalls.fault import BAD_TAG, NO_END, NO_SECTION, NOT_AN_OBJECT, TWICE, Fault
from onceway._toolcalls.markup import Markup, opening
from onceway._toolcalls.reader import Found, Reader, Value, balanced, joined, string, tag, token
from onceway._toolcalls.shapes import type_of

# Around the prose of a reply.
FRAME = "<|open|>response<|sep|>"
FRAME_CLOSERS = ("<|close|>response<|sep|>", "<|close|>message<|sep|>")

_OPEN, _SEP = r"<\|open\|>", r"\s*+<\|sep\|>"
_PAIRS = {
    name: (f"<|open|>{name}", f"<|close|>{name}<|sep|>") for name in ("tools", "call", "argument", "json")
}
_ENDS = {name: token(closer) for name, (_, closer) in _PAIRS.items()}
_SECTION = "<|open|>tools<|sep|>"
_OPENER = token(_SECTION)
_CALL = tag(rf'{_OPEN}call\s++tool="([^"]*+)"(?:\s++index="[^"<]*+")?{_SEP}')
_ARGUMENT = tag(rf'{_OPEN}argument\s++key="([^"]*+)"\s++type="(\w++)"{_SEP}')
_JSON = tag(rf'{_OPEN}json\s++type="object"{_SEP}')
_ANY_TAG = regex.compile(r"<\|(?:open|close)\|>")
_BALANCED = balanced(*_PAIRS.values())
_TAGS = regex.compile(
    r'<\|(?:open\|>(?:(?P<call>call) |argument key="(?P<parameter>[^"<]{1,128}+)" type="\w{1,8}+"<\|sep\|>'
    r'|(?P<value>json) type="object"<\|sep\|>)'
    r"|close\|>(?:(?P<value_end>argument|json)|(?P<call_end>call)|(?P<end>tools))<\|sep\|>)"
)


def _read(reader: Reader) -> None:
    reader.expect(_OPENER, NO_SECTION)
    while call := reader.take(_CALL):
        arguments = _object(reader) if reader.take(_JSON) else _arguments(reader)
        reader.expect(_ENDS["call"], BAD_TAG)
        reader.calls.append(Found(_attribute(call), arguments, call.start(1)))
    reader.close_root(_ENDS["tools"])
    reader.guard(_BALANCED)


def _attribute(header: re.Match[str]) -> str:
    if _ANY_TAG.search(header[1]):
        raise Fault(BAD_TAG, header.start(1), header[1])
    return header[1].replace("&quot;", '"').replace("&amp;", "&")


def _object(reader: Reader) -> Value:
    start, value = reader.at, reader.json()
    if not isinstance(value.data, dict):
        raise Fault(NOT_AN_OBJECT, start, value.source)
    reader.expect(_ENDS["json"], BAD_TAG)
    return value


def _arguments(reader: Reader) -> Value:
    values: dict[str, Value] = {}
    while header := reader.take(_ARGUMENT):
        key, stated = _attribute(header), header[2]
        if key in values:
            raise Fault(TWICE, header.start(1), key)
        values[key] = _string(reader) if stated == "string" else reader.json()
        if type_of(values[key].data) != stated:
            raise Fault("a value is not of the type that it states", header.end(), key)
        reader.expect(_ENDS["argument"], NO_END)
    return joined(values.items())


def _string(reader: Reader) -> Value:
    following = _ANY_TAG.search(reader.text, reader.at)
    if not following:
        raise Fault(NO_END, reader.at)
    start, reader.at = reader.at, following.start()
    return string(reader.text[start : reader.at])


MARKUP = Markup(
    name="kimi-k3",
    read=_read,
    openings=(opening(_SECTION, _PAIRS["tools"][1]), opening('<|open|>call tool="')),
    closers=tuple(closer for _, closer in _PAIRS.values()),
    raw_values=True,
    watch=partial(loops.Tags, _TAGS),
)
