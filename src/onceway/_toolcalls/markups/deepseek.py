"""A section of calls with JSON arguments: bare as DeepSeek V3.1 writes them, or fenced as V3 and R1 do."""

from onceway._toolcalls import objects
from onceway._toolcalls.fault import BAD_TAG, NO_SECTION, NOT_NAMED
from onceway._toolcalls.markup import NAME, Markup, opening
from onceway._toolcalls.reader import Reader, balanced, tag, token

_SECTION = ("<｜tool▁calls▁begin｜>", "<｜tool▁calls▁end｜>")
_CALL = ("<｜tool▁call▁begin｜>", "<｜tool▁call▁end｜>")
_OPENER, _CLOSER = map(token, _SECTION)
_CALL_START, _CALL_END = map(token, _CALL)
_FENCED = tag(rf"function\s*+<｜tool▁sep｜>\s*+({NAME})[ \t\r]*+\n\s*+```json")
_BARE = tag(rf"({NAME})\s*+<｜tool▁sep｜>")
_FENCE_END = tag("```")
_BALANCED = balanced(_SECTION, _CALL)


def _read(reader: Reader) -> None:
    reader.expect(_OPENER, NO_SECTION)
    while reader.take(_CALL_START):
        fenced = reader.take(_FENCED)
        named = fenced or reader.expect(_BARE, NOT_NAMED)
        objects.add_call(reader, named[1], reader.json(), named.start(1))
        if fenced:
            reader.expect(_FENCE_END, "a call's arguments are not followed by the end of their fence")
        reader.expect(_CALL_END, BAD_TAG)
    reader.close_root(_CLOSER)
    reader.guard(_BALANCED)


MARKUP = Markup(
    name="deepseek",
    read=_read,
    openings=(opening(*_SECTION), opening(*_CALL)),
    closers=(_CALL[1], _SECTION[1]),
)
