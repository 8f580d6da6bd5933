"""A name, then `<arg_key>` and `<arg_value>` pairs, as the GLM templates write them."""

from functools import partial

from onceway._core import regex
from onceway._toolcalls import loops, untyped
from onceway._toolcalls.fault import BAD_TAG, TWICE, Fault
from onceway._toolcalls.markup import ASCII_NAME, CALL_WORD, NAME, Markup, Opening
from onceway._toolcalls.reader import Reader, Value, tag

# After a space, a word is the next word of a sentence, unless a key follows it.
_START = rf"(?:[ \t\r]*+\n\s*+)?{ASCII_NAME}[ \t]*+(?:[<({{\r\n]|\Z)|\s*+{NAME}\s*+<arg_key>"
_START_OF_LINE = rf"{ASCII_NAME}|\s++{ASCII_NAME}\s*+</tool_call>[ \t]*+(?:[\r\n]|\Z)"
_CALL = tag(rf"<tool_call>\s*+({NAME})")
_NEXT = tag(f"<tool_call>(?:{_START})")
_KEY = tag(r"<arg_key>([^<>]*+)</arg_key>")
_OPEN_VALUE = tag("<arg_value>")
_CLOSER = tag("</tool_call>")
_VALUE = untyped.Tags(closer="</arg_value>", openers=("<arg_value>", "<arg_key>"))
_ENDS_ONCE = untyped.ends_once(
    r"</arg_value>\s*+</tool_call>", ("<arg_value>", "</arg_value>"), ("<tool_call>", "</tool_call>")
)


def _read(reader: Reader) -> None:
    _call(reader)
    while reader.sees(_NEXT):
        _call(reader)
    reader.guard(_ENDS_ONCE)


def _call(reader: Reader) -> None:
    call = reader.expect(_CALL, BAD_TAG)
    readings: dict[str, list[Value]] = {}
    while key := reader.take(_KEY):
        if key[1] in readings:
            raise Fault(TWICE, key.start(1), key[1])
        reader.expect(_OPEN_VALUE, "a key has no value")
        readings[key[1]] = untyped.readings(untyped.read_literal(reader, _VALUE), _VALUE)
    reader.expect(_CLOSER, BAD_TAG)
    untyped.add_call(reader, call[1], readings, call.start(1))


_TAGS = regex.compile(
    r"<(?:(?P<call>tool_call)>|arg_key>(?P<parameter>[^<>]{1,128}+)(?=<)|(?P<value>arg_value)>"
    r"|/(?:(?P<value_end>arg_value|arg_key)|(?P<end>tool_call))>)"
)

MARKUP = Markup(
    name="glm",
    read=_read,
    openings=(
        Opening(("<tool_call>",), regex.compile(f"{_START}|{CALL_WORD}")),
        Opening(("<tool_call>",), regex.compile(_START_OF_LINE), starts_line=True),
    ),
    closers=("</arg_key>", "</arg_value>", "</tool_call>"),
    raw_values=True,
    watch=partial(loops.Tags, _TAGS),
)
