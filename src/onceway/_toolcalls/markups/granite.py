"""An array of call objects after `<|tool_call|>` or `<tool_call>`, as Granite 3 writes it."""

from onceway._toolcalls import objects
from onceway._toolcalls.markup import Markup, Opening, opening
from onceway._toolcalls.reader import Reader, balanced, tag

_OPENER = tag(r"(<tool_call>)|<\|tool_call\|>")
_CLOSER = tag("</tool_call>")
_BALANCED = balanced(("<tool_call>", "</tool_call>"))


def _read(reader: Reader) -> None:
    opener = reader.take(_OPENER)
    objects.read_array(reader, needs_arguments=True)
    reader.expect(objects.CLOSE_ARRAY, objects.UNCLOSED_ARRAY)
    if not (opener and opener[1] and reader.take(_CLOSER)):
        objects.check_end(reader)
    reader.guard(_BALANCED)


MARKUP = Markup(
    name="granite", read=_read, openings=(opening("<|tool_call|>"), Opening(("<tool_call>",), tag(r"\[")))
)
