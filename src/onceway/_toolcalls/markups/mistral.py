"""`[TOOL_CALLS]`, then an array of call objects or a name and `[ARGS]`, as Mistral's tokenizers write it."""

import re

from onceway._toolcalls import objects
from onceway._toolcalls.fault import NO_END, NOT_NAMED, Fault
from onceway._toolcalls.markup import ASCII_NAME, NAME, Markup, Opening
from onceway._toolcalls.reader import Reader, tag

_START = (
    rf"\s*+(?:\Z|\{{|\[\s*+(?:[{{\]]|\Z)|\[(?:ARGS|CALL_ID)\][^\s.,])"
    rf"|{ASCII_NAME}\s*+(?:[\[{{(]|\Z)|\s++{ASCII_NAME}\[(?:ARGS|CALL_ID)\]|{NAME}\[(?:ARGS|CALL_ID)\][!-~]"
)
_MARKER = tag(r"\[TOOL_CALLS\]")
_NEXT = tag(rf"\[TOOL_CALLS\](?=\s*+{NAME}\[)")
_ARRAY = tag(r"\[(?!ARGS|CALL_ID)")
_NAME = tag(NAME)
_ARGUMENTS = re.compile(r"(?:\[CALL_ID\][^\[\]\s]*+)?\[ARGS\]")
# Nothing marks the end, so what reads as the rest of the JSON means that it closed too soon.
_MORE_JSON = re.compile(r'\s*+(?:[\]{]|,\s*+["{]|[\w.:/-]*+\[(?:ARGS|CALL_ID)\])|[^{}]*+\}')


def _read(reader: Reader) -> None:
    reader.take(_MARKER)
    if reader.sees(_ARRAY):
        objects.read_array(reader)
        reader.expect(objects.CLOSE_ARRAY, "the array of calls is not closed")
    else:
        _call(reader)
        while reader.take(_NEXT):
            _call(reader)
    if reader.sees(_MORE_JSON):
        raise Fault(NO_END, reader.at)


def _call(reader: Reader) -> None:
    start = reader.skip_blanks()
    name = reader.expect(_NAME, NOT_NAMED)[0]
    reader.expect(_ARGUMENTS, "a tool's name is not followed by its arguments")
    objects.add_call(reader, name, reader.json(), start)


MARKUP = Markup(name="mistral", read=_read, openings=(Opening(("[TOOL_CALLS]",), re.compile(_START)),))
