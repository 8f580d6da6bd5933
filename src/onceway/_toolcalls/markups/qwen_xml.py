"""`<function=NAME>` and `<parameter=NAME>`, as the Qwen3-Coder template writes them."""

import re

from onceway._toolcalls import untyped
from onceway._toolcalls.fault import BAD_TAG, TWICE, Fault
from onceway._toolcalls.markup import Markup, Opening
from onceway._toolcalls.reader import Reader, Value, tag

NO_OPENER = "missing-opener"

_OPENER = tag(r"<tool_call>(?=\s*+<function=)")
_BARE = re.compile(r"\s*\n {0,3}(?=<function=)")
_FUNCTION = tag(r"<function=([^<>\n]*+)>")
_PARAMETER = tag(r"<parameter=([^<>\n]*+)>")
_CLOSERS = tag(r"</function>\s*+</tool_call>")
_VALUE = untyped.Tags(
    closer="</parameter>",
    openers=("<parameter=",),
    last_closer=re.compile(r"</parameter>\s*+</function>"),
    layout="\n",
    spellings={"True": "true", "False": "false", "None": "null"},
)


def _read(reader: Reader) -> None:
    while True:
        if not reader.take(_OPENER):
            if reader.calls and not reader.take(_BARE):
                break
            reader.allow(NO_OPENER)
        _function(reader)
    untyped.check_end(reader, _VALUE)


def _function(reader: Reader) -> None:
    function = reader.expect(_FUNCTION, BAD_TAG)
    readings: dict[str, list[Value]] = {}
    while parameter := reader.take(_PARAMETER):
        if parameter[1] in readings:
            raise Fault(TWICE, parameter.start(1), parameter[1])
        if parameter[0].startswith("\r\n") and reader.text.startswith("\r\n", reader.at):
            raise Fault("the markup has CRLF line ends, which cannot be told from a value's own", reader.at)
        readings[parameter[1]] = untyped.read_value(reader, _VALUE)
    reader.expect(_CLOSERS, BAD_TAG)
    untyped.add_call(reader, function[1], readings, function.start(1))


MARKUP = Markup(
    name="qwen-xml",
    read=_read,
    openings=(
        Opening(("<tool_call>",), tag("<function=")),
        Opening(("<function=",), re.compile(r"[\w.:/-]*+(?:\Z|>\s*+(?:[<{]|\Z))"), starts_line=True),
    ),
    closers=("</parameter>", "</function>", "</tool_call>"),
    tags=re.compile(
        r"<(?:(?P<call>function)=|parameter=(?P<parameter>[^<>\n]{1,128}+)>"
        r"|/(?:(?P<value_end>parameter)|(?P<call_end>function)|(?P<end>tool_call))>)"
    ),
)
