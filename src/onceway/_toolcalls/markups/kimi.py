"""A section of calls, each with an id that holds its name, as Kimi K2 writes it."""

import re

from onceway._toolcalls import objects
from onceway._toolcalls.fault import BAD_TAG, NO_CALLS, NOT_NAMED
from onceway._toolcalls.markup import Markup, Opening, call_or_end
from onceway._toolcalls.reader import Reader, tag

_SECTION_END = r"<\|tool_calls_section_end\|>"
_OPENER = tag(r"<\|tool_calls_section_begin\|>")
_CLOSER = tag(_SECTION_END)
_CALL = tag(r"<\|tool_call_begin\|>")
_ID = tag(r"functions\.([^\s<>]{1,256}):\d++")
_ARGUMENTS = tag(r"<\|tool_call_argument_begin\|>")
_CALL_END = tag(r"<\|tool_call_end\|>")


def _read(reader: Reader) -> None:
    reader.expect(_OPENER, "a call stands outside its section")
    while reader.take(_CALL):
        named = reader.expect(_ID, NOT_NAMED)
        reader.expect(_ARGUMENTS, BAD_TAG)
        objects.add_call(reader, named[1], reader.json(), named.start(1))
        reader.expect(_CALL_END, BAD_TAG)
    if not reader.calls:
        raise reader.fault(NO_CALLS)
    reader.expect(_CLOSER, BAD_TAG)


MARKUP = Markup(
    name="kimi",
    read=_read,
    openings=(
        Opening(("<|tool_calls_section_begin|>",), call_or_end(r"[<{]|functions\.", _SECTION_END)),
        Opening(("<|tool_call_begin|>",), re.compile(r"\s*+functions[._]|[\w.:-]++<|\s*+\Z")),
    ),
    closers=("<|tool_call_end|>", "<|tool_calls_section_end|>"),
)
