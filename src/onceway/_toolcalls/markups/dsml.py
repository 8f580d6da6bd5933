"""DeepSeek's DSML, as V3.2, V4 and V4.1 write it."""

import re
from functools import partial
from typing import Any

from onceway._core import regex
from onceway._toolcalls import loops, strict
from onceway._toolcalls.fault import BAD_TAG, NO_CALLS, NO_END, NOT_NAMED, TWICE, Fault
from onceway._toolcalls.markup import Markup, Opening, call_or_end
from onceway._toolcalls.reader import END, NO_ROOT_CLOSER, Found, Reader, Value, joined, string, tag

OTHER_MARKER = "other-marker"
"""The marker has doubled or ASCII bars."""
SELF_CLOSING = "self-closing-invoke"
"""An invoke without arguments closes itself."""
EXTRA_CLOSERS = "extra-closers"
"""Up to 16 extra full-width parameter closers stand directly before the invoke closer."""
CLOSER_BETWEEN = "closer-between-parameters"
"""One extra closer stands between two parameters."""
SHORT_HEADER = "short-header"
"""A declared field's tag lacks `parameter name="`."""
ATTRIBUTE_RECORD = "attribute-record"
"""The whole body is one tag of attributes, each a field that is declared with one scalar type."""
JSON_BODY = "json-body"
"""The whole body is one JSON object."""
WRAPPED_ARGUMENTS = "wrapped-arguments"
"""A sole parameter `arguments` holds an object, and the tool has no such field."""
NO_ROOT = "missing-root"
"""There is no root opener."""
NO_INVOKE_CLOSER = "missing-invoke-closer"
"""The next invoke or the root closer follows a closed parameter."""
DOUBLED_ROOT = "doubled-root"
"""There are two root openers."""
MISSPELT_CLOSER = "misspelt-closer"
"""A closer has its slash after the marker, or an invoke's has none."""
CURLY_QUOTES = "typographic-quotes"
"""A tag has curly quotes."""

_MARKERS = ("｜DSML｜", "｜｜DSML｜｜", "|DSML|")
_ROOTS = ("calls", "tool_calls", "function_calls")
_M = f"(?:{'|'.join(map(re.escape, _MARKERS))}) ?"
_R = f"(?:{'|'.join(_ROOTS)})"
_Q = '["“”]'
_TEXT = '[^"“”<>\n]'

_ROOT = tag(f"<{_M}{_R}>")
_ROOT_END = tag(f"</{_M}{_R}>")
_MISSPELT_ROOT_END = tag(f"<{_M}/{_R}>")
_INVOKE = tag(rf"<{_M}invoke\s++name={_Q}({_TEXT}*+){_Q}\s*+(/?)>")
_INVOKE_END = tag(f"</{_M}invoke>")
_MISSPELT_INVOKE_END = tag(f"<{_M}/?invoke>")
_HEADER = tag(rf"<{_M}(parameter\s++name={_Q})?({_TEXT}*+){_Q}\s++string={_Q}(true|false){_Q}\s*+>")
_VALUE_END = regex.compile(f"</{_M}parameter>")
_EXTRA_CLOSER = tag("</(?:｜DSML｜|｜｜DSML｜｜) ?parameter>")
_RECORD = tag(rf'<{_M}(?=[^\s="<>]++=")')
_ATTRIBUTE = regex.compile(r'([^\s="<>]++)="([^"]*+)"(?:\s*+(>)|\s++)')
_OBJECT = tag(r"(?=\{)")
_LAST_CLOSER = regex.compile(rf"</{_M}parameter>\s*+</{_M}invoke>")
_OPENER = regex.compile(rf"<{_M}parameter\s")
# A tag of ours other than the root opener, however it is misspelt.
_ANY_TAG = regex.compile(
    rf"<(?!{_M}{_R}>)[/\\ ]{{0,3}}(?:[|｜]{{1,4}}[/ ]?(?i:DSML)|(?i:DSML) ?(?:[|｜]|param|invoke)"
    r"|[|｜]{1,4}\w{0,8}[|｜]{0,4}[/ ]{0,2}(?:parameter|invoke)\b)"
)
_LOST_BRACKET = regex.compile(r"DSML[|｜]{1,2} ?(?:parameter|invoke)(?:>| name=)")
_UNMARKED_HEADER = regex.compile(r'<parameter name="([^"<>]*+)"( string=)?')
_SCALARS: dict[str, tuple[type, ...]] = {
    "integer": (int,),
    "number": (int, float),
    "boolean": (bool,),
    "null": (type(None),),
}
_BAD_RECORD = "a call's attributes cannot be read exactly"


def can_name(field: str) -> bool:
    """Whether a header can hold this name."""
    return re.fullmatch(f"{_TEXT}++", field) is not None


def can_hold(text: str) -> bool:
    """Whether a string can stand between tags as it is."""
    return not (_ANY_TAG.search(text) or _LOST_BRACKET.search(text) or _UNMARKED_HEADER.search(text))


def _read(reader: Reader) -> None:
    text, start = reader.text, reader.at
    rooted = _took(reader, _ROOT)
    if rooted and _took(reader, _ROOT):
        reader.allow(DOUBLED_ROOT)
    while invoke := reader.take(_INVOKE):
        _invoke(reader, invoke)
    if not reader.calls:
        raise reader.fault(NO_CALLS if reader.sees(_ROOT_END) else NOT_NAMED)
    if not rooted:
        reader.allow(NO_ROOT)
        if earlier := _ANY_TAG.search(text, 0, start):  # the batch may have begun there
            raise Fault(BAD_TAG, earlier.start())
    _close_root(reader, rooted=rooted)
    reader.guard(_closes_again)


def _closes_again(prose: str) -> int | None:
    again = _LAST_CLOSER.search(prose)
    return again.start() if again and not _OPENER.search(prose, 0, again.start()) else None


def _close_root(reader: Reader, *, rooted: bool) -> None:
    if _took(reader, _ROOT_END):
        return
    if _took(reader, _MISSPELT_ROOT_END):
        reader.allow(MISSPELT_CLOSER)
    elif rooted:
        reader.expect(END, BAD_TAG)
        reader.allow(NO_ROOT_CLOSER)
    elif _ANY_TAG.search(reader.text, reader.at):
        raise reader.fault(BAD_TAG)


def _took(reader: Reader, pattern: re.Pattern[str]) -> bool:
    found = reader.take(pattern)
    if found:
        _note_spelling(reader, found[0])
    return found is not None


def _note_spelling(reader: Reader, markup: str) -> None:
    if "｜｜" in markup or "|D" in markup:
        reader.allow(OTHER_MARKER)
    if "“" in markup or "”" in markup:
        reader.allow(CURLY_QUOTES)


def _invoke(reader: Reader, invoke: re.Match[str]) -> None:
    name, offset = invoke[1], invoke.start(1)
    _note_spelling(reader, invoke[0])
    fields = reader.fields(name, offset)
    if invoke[2]:
        reader.allow(SELF_CLOSING)
        arguments = Value({}, "{}")
    elif header := reader.take(_HEADER):
        arguments = _parameters(reader, header, fields)
    else:
        arguments = _other_body(reader, fields)
        if not _took(reader, _INVOKE_END):
            raise reader.fault(BAD_TAG)
    reader.calls.append(Found(name, arguments, offset))


def _parameters(reader: Reader, header: re.Match[str] | None, fields: dict[str, Any]) -> Value:
    values: dict[str, Value] = {}
    while header:
        markup, whole, name, is_string = header.group(0, 1, 2, 3)
        _note_spelling(reader, markup)
        if not whole:
            if name not in fields:
                raise Fault(BAD_TAG, header.start(2), markup.strip())
            reader.allow(SHORT_HEADER)
        if name in values:
            raise Fault(TWICE, header.start(2), name)
        literal = _literal(reader, fields)
        if is_string == "true":
            values[name] = string(literal)
        else:
            values[name] = Value(strict.parse(literal, header.end()), literal.strip(strict.BLANKS))
        header = reader.take(_HEADER) or _after_parameter(reader)
    if len(values) == 1 and name == "arguments" and name not in fields and type(values[name].data) is dict:
        reader.allow(WRAPPED_ARGUMENTS)
        return values[name]
    return joined(values.items())


def _literal(reader: Reader, fields: dict[str, Any]) -> str:
    """The text of a value, which runs to the next tag of ours. That has to be its closer."""
    text, start = reader.text, reader.at
    following = _ANY_TAG.search(text, start)
    closer = following and _VALUE_END.match(text, following.start())
    if not closer:
        raise Fault(NO_END, following.start() if following else start)
    literal = text[start : closer.start()]
    if ("DSML" in literal and _LOST_BRACKET.search(literal)) or _holds_unmarked_header(literal, fields):
        raise Fault(NO_END, start)
    _note_spelling(reader, closer[0])
    reader.at = closer.end()
    return literal


def _holds_unmarked_header(literal: str, fields: dict[str, Any]) -> bool:
    """Whether the closer could belong to a header within the value that has lost its marker."""
    at = literal.rfind('<parameter name="')
    header = _UNMARKED_HEADER.match(literal, at) if at >= 0 else None
    return bool(header and (header[2] or header[1] in fields) and literal.find("</parameter>", at) < 0)


def _after_parameter(reader: Reader) -> re.Match[str] | None:
    """Reads the end of the invoke, or else an extra closer and the header that follows it."""
    if _took(reader, _INVOKE_END):
        return None
    extra = 0
    while extra < loops.MOST_EXTRA_CLOSERS and _took(reader, _EXTRA_CLOSER):
        extra += 1
    if extra and _took(reader, _INVOKE_END):
        reader.allow(EXTRA_CLOSERS)
    elif extra == 1 and (header := reader.take(_HEADER)):
        reader.allow(CLOSER_BETWEEN)
        return header
    elif not extra and _took(reader, _MISSPELT_INVOKE_END):
        reader.allow(MISSPELT_CLOSER)
    elif not extra and (reader.sees(_INVOKE) or reader.sees(_ROOT_END)):
        reader.allow(NO_INVOKE_CLOSER)
    else:
        raise reader.fault(BAD_TAG)
    return None


def _other_body(reader: Reader, fields: dict[str, Any]) -> Value:
    if reader.sees(_OBJECT):
        reader.allow(JSON_BODY)
        return reader.json()
    if not _took(reader, _RECORD):
        return Value({}, "{}")
    reader.allow(ATTRIBUTE_RECORD)
    values: dict[str, Value] = {}
    while True:
        attribute = reader.expect(_ATTRIBUTE, _BAD_RECORD)
        if attribute[1] in values:
            raise Fault(TWICE, attribute.start(), attribute[1])
        values[attribute[1]] = _attribute(attribute, fields.get(attribute[1]))
        if attribute[3]:
            return joined(values.items())


def _attribute(attribute: re.Match[str], schema: Any) -> Value:
    literal = attribute[2]
    plain = isinstance(schema, dict) and not schema.keys() & {"$ref", "anyOf", "oneOf", "allOf"}
    kind = schema.get("type") if plain else None
    if isinstance(kind, str) and not literal.endswith("\\") and not _ANY_TAG.search(literal):
        if kind == "string":
            return string(literal)
        data = strict.parse(literal, attribute.start(2))
        if type(data) in _SCALARS.get(kind, ()):
            return Value(data, literal.strip(strict.BLANKS))
    raise Fault(_BAD_RECORD, attribute.start(), attribute[1])


def _spelt(*words: str, slash: str = "") -> tuple[str, ...]:
    return tuple(f"<{slash}{marker}{gap}{word}" for marker in _MARKERS for gap in ("", " ") for word in words)


_TAGS = regex.compile(
    rf"<(?:/{_M}(?:(?P<value_end>parameter)|(?P<call_end>invoke)|(?P<end>{_R}))>"
    rf"|{_M}(?:(?P<call>invoke)\s{_TEXT}{{0,8}}{_Q}[^<>]{{0,140}}>"
    rf"|(?:parameter name={_Q})?(?P<parameter>{_TEXT}{{1,128}}+){_Q} string={_Q}\w{{4,5}}{_Q}>))"
)

MARKUP = Markup(
    name="dsml",
    read=_read,
    openings=(
        Opening(_spelt(*(f"{root}>" for root in _ROOTS)), call_or_end(r"[<{\[]", f"</{_M}{_R}>")),
        Opening(
            _spelt("invoke", "parameter") + _spelt("invoke", "parameter", slash="/"),
            regex.compile(""),
            starts_line=True,
        ),
    ),
    closers=_spelt("parameter>", "invoke>", *(f"{root}>" for root in _ROOTS), slash="/"),
    raw_values=True,
    watch=partial(loops.Tags, _TAGS),
)
