"""A section of calls, each with an id that holds its name, as Kimi K2 writes it."""

import re

from onceway._core import regex
from onceway._toolcalls import objects
from onceway._toolcalls.fault import BAD_TAG, NO_CALLS, NO_SECTION, NOT_NAMED
from onceway._toolcalls.markup import Markup, Opening, opens
from onceway._toolcalls.reader import Reader, balanced, tag, token

_SECTION = ("<|tool_calls_section_begin|>", "<|tool_calls_section_end|>")
_CALL = ("<|tool_call_begin|>", "<|tool_call_end|>")
_ID_END = "<|tool_call_argument_begin|>"
_OPENER, _CLOSER = map(token, _SECTION)
_CALL_START, _CALL_END = map(token, _CALL)
_ID = tag(r"(?:functions\.)?([^\s<>]{1,256}):[0-9]++")
_ARGUMENTS = token(_ID_END)
_BALANCED = balanced(_SECTION, _CALL)


def _read(reader: Reader) -> None:
    reader.expect(_OPENER, NO_SECTION)
    while reader.take(_CALL_START):
        named = reader.expect(_ID, NOT_NAMED)
        reader.expect(_ARGUMENTS, BAD_TAG)
        objects.add_call(reader, named[1], reader.json(), named.start(1))
        reader.expect(_CALL_END, BAD_TAG)
    if not reader.calls:
        raise reader.fault(NO_CALLS)
    reader.expect(_CLOSER, BAD_TAG)
    reader.guard(_BALANCED)


MARKUP = Markup(
    name="kimi",
    read=_read,
    openings=tuple(
        Opening((opener,), regex.compile(rf"\s*+functions[._]|[0-9]++<|{opens(re.escape(closer))}"))
        for opener, closer in (_SECTION, _CALL)
    ),
    closers=(_ID_END, _CALL[1], _SECTION[1]),
)
