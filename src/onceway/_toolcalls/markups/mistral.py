"""`[TOOL_CALLS]`, then an array of call objects or a name and its arguments, as Mistral writes it."""

from onceway._core import regex
from onceway._toolcalls import objects
from onceway._toolcalls.fault import NOT_NAMED
from onceway._toolcalls.markup import ASCII_NAME, NAME, Markup, Opening, opens
from onceway._toolcalls.reader import Reader, tag

_START = (
    rf"\s*+(?:\Z|\{{|\[\s*+(?:[{{\]]|\Z)|\[(?:ARGS|CALL_ID)\][^\s.,])"
    rf"|{ASCII_NAME}\s*+(?:[\[{{(]|\Z)|\s++{ASCII_NAME}\[(?:ARGS|CALL_ID)\]|{NAME}\[(?:ARGS|CALL_ID)\][!-~]"
    rf"|{opens()}"
)
_MARKER = tag(r"\[TOOL_CALLS\]")
_NEXT = tag(rf"\[TOOL_CALLS\](?=\s*+{NAME}\s*+[\[{{])")
_ARRAY = tag(r"\[(?!ARGS|CALL_ID)")
_NAME = tag(NAME)
_ARGUMENTS = regex.compile(r"(?:\[CALL_ID\][^\[\]\s]*+)?\[ARGS\]|(?=\s*+\{)")


def _read(reader: Reader) -> None:
    reader.take(_MARKER)
    if reader.sees(_ARRAY):
        objects.read_array(reader)
        reader.expect(objects.CLOSE_ARRAY, objects.UNCLOSED_ARRAY)
    else:
        _call(reader)
        while reader.take(_NEXT):
            _call(reader)
    objects.check_end(reader)


def _call(reader: Reader) -> None:
    start = reader.skip_blanks()
    name = reader.expect(_NAME, NOT_NAMED)[0]
    reader.expect(_ARGUMENTS, "a tool's name is not followed by its arguments")
    objects.add_call(reader, name, reader.json(), start)


MARKUP = Markup(name="mistral", read=_read, openings=(Opening(("[TOOL_CALLS]",), regex.compile(_START)),))
