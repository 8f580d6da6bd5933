"""A code fence whose info string is `tool_calls`, around an array of call objects."""

from onceway._core import regex
from onceway._toolcalls import objects
from onceway._toolcalls.markup import Markup
from onceway._toolcalls.reader import END, Reader, tag

NO_BRACKET = "missing-bracket"
"""The array lacks its outermost `]`, but the fence is closed."""
NO_FENCE = "missing-fence"
"""The array is whole, but the closing fence is missing."""
STRAY_BRACE = "stray-brace"
"""One `}` follows the array."""

_OPENER = regex.compile(r"(`{3,}+|~{3,}+)[ \t]*+tool_calls[ \t\r]*+\n")
_CLOSER = tag(r"(`{3,}+|~{3,}+)")
_BRACE = tag(r"\}(?=\s*+[`~])")


def _read(reader: Reader) -> None:
    fence = reader.expect(_OPENER, "the calls do not start on the line after their fence")[1]
    objects.read_array(reader)
    if not reader.take(objects.CLOSE_ARRAY):
        reader.allow(NO_BRACKET)
    elif reader.take(END):
        reader.allow(NO_FENCE)
        return
    elif reader.take(_BRACE):
        reader.allow(STRAY_BRACE)
    if not reader.expect(_CLOSER, objects.UNCLOSED_ARRAY)[1].startswith(fence):
        raise reader.fault(objects.UNCLOSED_ARRAY)


MARKUP = Markup(name="json-fence", read=_read, fence="tool_calls")
