"""`<tool_call>` around one JSON object, as the Qwen2.5 and Granite templates write it."""

from onceway._toolcalls import objects
from onceway._toolcalls.fault import NO_CALLS
from onceway._toolcalls.markup import Markup, Opening, call_or_end
from onceway._toolcalls.reader import Reader, tag

# Other markups share this opener. A block that is in none of them is a damaged one of these.
_START = r"\{|<(?!function=)|\]<\]|(?<=\n)`"
_OPENER = tag("<tool_call>")
_NEXT = tag(r"<tool_call>(?=\s*+\{)")
_CLOSER = tag("</tool_call>")


def _read(reader: Reader) -> None:
    reader.take(_OPENER)
    if reader.sees(_CLOSER):
        raise reader.fault(NO_CALLS)
    while True:
        objects.read_call(reader)
        reader.expect(_CLOSER, "a call's object is not followed by its closing tag")
        if not reader.take(_NEXT):
            return


MARKUP = Markup(
    name="hermes",
    read=_read,
    openings=(Opening(("<tool_call>",), call_or_end(_START, "</tool_call>")),),
    closers=("</tool_call>",),
)
