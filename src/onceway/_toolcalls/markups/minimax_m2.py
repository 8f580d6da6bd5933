"""`<invoke name="…">` and `<parameter name="…">` within `<minimax:tool_call>`, as MiniMax M2 writes them."""

from functools import partial

from onceway._core import regex
from onceway._toolcalls import loops, untyped
from onceway._toolcalls.fault import BAD_TAG, TWICE, Fault
from onceway._toolcalls.markup import Markup, opening
from onceway._toolcalls.reader import Reader, Value, balanced, tag, token

_ROOT = ("<minimax:tool_call>", "</minimax:tool_call>")
_OPENER, _CLOSER = map(token, _ROOT)
_INVOKE = tag(r'<invoke name="([^"<>\n]*+)">')
_INVOKE_END = tag("</invoke>")
_PARAMETER = tag(r'<parameter name="([^"<>\n]*+)">')
_VALUE = untyped.Tags(closer="</parameter>", openers=("<parameter name=", "<invoke name="))
_BALANCED = balanced(_ROOT, ("<invoke", "</invoke>"), ("<parameter", "</parameter>"))
_TAGS = regex.compile(
    r'<(?:(?P<call>invoke) name="[^"<>\n]{0,128}+">|parameter name="(?P<parameter>[^"<>\n]{1,128}+)">'
    r"|/(?:(?P<value_end>parameter)|(?P<call_end>invoke)|(?P<end>minimax:tool_call))>)"
)


def _read(reader: Reader) -> None:
    reader.take(_OPENER)
    while invoke := reader.take(_INVOKE):
        readings: dict[str, list[Value]] = {}
        while parameter := reader.take(_PARAMETER):
            if parameter[1] in readings:
                raise Fault(TWICE, parameter.start(1), parameter[1])
            readings[parameter[1]] = untyped.readings(untyped.read_literal(reader, _VALUE), _VALUE)
        reader.expect(_INVOKE_END, BAD_TAG)
        untyped.add_call(reader, invoke[1], readings, invoke.start(1))
    reader.close_root(_CLOSER)
    reader.guard(_BALANCED)


MARKUP = Markup(
    name="minimax-m2",
    read=_read,
    openings=(opening(*_ROOT),),
    closers=("</parameter>", "</invoke>", _ROOT[1]),
    raw_values=True,
    watch=partial(loops.Tags, _TAGS),
)
