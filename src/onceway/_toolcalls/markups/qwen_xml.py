"""`<function=NAME>` and `<parameter=NAME>`, as Qwen3-Coder writes them, and MiMo without the line feeds.

Each function shows whether its line feeds are layout, and empty values do not count. If its first parameter
directly follows its name, or no value begins with a line feed, the values are literal. If all do, each loses
one on either side. If only some do, a string that begins or ends with one is rejected. So is markup with CRLF
line ends, which cannot be told from a value's own.
"""

from functools import partial

from onceway._core import regex
from onceway._toolcalls import loops, untyped
from onceway._toolcalls.fault import BAD_TAG, TWICE, Fault
from onceway._toolcalls.markup import Markup, Opening
from onceway._toolcalls.reader import Reader, balanced, tag

NO_OPENER = "missing-opener"
"""A function starts a line with no opener before it."""

FUNCTION = tag(r"<function=([^<>\n]*+)>")
PAIRS = (("<parameter=", "</parameter>"), ("<function=", "</function>"))
_PAIRS = (*PAIRS, ("<tool_call>", "</tool_call>"))
_OPENER = tag(r"<tool_call>(?=\s*+<function=)")
_BARE = regex.compile(r"\s*\n {0,3}(?=<function=)")
_PARAMETER = tag(r"<parameter=([^<>\n]*+)>")
_FUNCTION_END = tag("</function>")
_CLOSER = tag("</tool_call>")
_VALUE = untyped.Tags(
    closer="</parameter>",
    openers=("<parameter=",),
    spellings={"True": "true", "False": "false", "None": "null"},
)
_ENDS_ONCE = untyped.ends_once(r"</parameter>\s*+</function>", *_PAIRS)
_BALANCED = balanced(*_PAIRS)
_MIXED = "only some values begin with a line feed, so a string's own cannot be told from layout"


def _read(reader: Reader) -> None:
    while True:
        if not reader.take(_OPENER):
            if reader.calls and not reader.take(_BARE):
                return
            reader.allow(NO_OPENER)
        reader.guard(_ENDS_ONCE if read_function(reader) else _BALANCED)
        reader.expect(_CLOSER, BAD_TAG)


def read_function(reader: Reader) -> bool:
    """Returns whether its values have layout: a line feed on each side that is no part of them."""
    function = reader.expect(FUNCTION, BAD_TAG)
    tight = reader.text.startswith("<parameter=", reader.at)
    literals = _read_parameters(reader)
    reader.expect(_FUNCTION_END, BAD_TAG)
    begin_with_feed = set() if tight else {literal[0] == "\n" for literal in literals.values() if literal}
    layout = "\n" if True in begin_with_feed else ""
    values = {name: literal.removeprefix(layout).removesuffix(layout) for name, literal in literals.items()}
    readings = {name: untyped.readings(value, _VALUE) for name, value in values.items()}
    untyped.add_call(reader, function[1], readings, function.start(1))
    if len(begin_with_feed) > 1:
        for name, chosen in reader.calls[-1].arguments.data.items():
            if isinstance(chosen, str) and chosen != literals[name]:
                raise Fault(_MIXED, function.start(1), name)
    return bool(layout)


def _read_parameters(reader: Reader) -> dict[str, str]:
    literals: dict[str, str] = {}
    while parameter := reader.take(_PARAMETER):
        if parameter[1] in literals:
            raise Fault(TWICE, parameter.start(1), parameter[1])
        if parameter[0].startswith("\r\n") and reader.text.startswith("\r\n", reader.at):
            raise Fault("the markup has CRLF line ends, which cannot be told from a value's own", reader.at)
        literals[parameter[1]] = untyped.read_literal(reader, _VALUE)
    return literals


def watch(root: str) -> partial[loops.Tags]:
    tags = regex.compile(
        r"<(?:(?P<call>function)=|parameter=(?P<parameter>[^<>\n]{1,128}+)>"
        rf"|/(?:(?P<value_end>parameter)|(?P<call_end>function)|(?P<end>{root}))>)"
    )
    return partial(loops.Tags, tags)


MARKUP = Markup(
    name="qwen-xml",
    read=_read,
    openings=(
        Opening(("<tool_call>",), tag("<function=")),
        Opening(("<function=",), regex.compile(r"[\w.:/-]*+(?:\Z|>\s*+(?:[<{]|\Z))"), starts_line=True),
    ),
    closers=("</parameter>", "</function>", "</tool_call>"),
    raw_values=True,
    watch=watch("tool_call"),
)
