"""Arguments as nested elements, with a special token before every tag, as MiniMax M3 writes them."""

import itertools
import math
import re
from functools import partial
from typing import Any

from msgspec import Struct

from onceway._core import limits, regex
from onceway._toolcalls import loops, untyped
from onceway._toolcalls.fault import BAD_TAG, NO_END, TOO_DEEP, TWICE, TWO_READINGS, Fault
from onceway._toolcalls.markup import Markup, opening
from onceway._toolcalls.reader import Found, Reader, Value, balanced, joined, listed, string, tag
from onceway._toolcalls.shapes import Shapes, type_of

_MARKER = "]<]minimax[>["
_M = re.escape(_MARKER)
_OPENER, _CLOSER = tag(f"{_M}<tool_call>"), tag(f"{_M}</tool_call>")
_INVOKE = tag(rf'{_M}<invoke name="([^"<>\n]*+)">')
_ELEMENT = tag(rf'{_M}<([^/"<>\n][^"<>\n]*+)>')
_ELEMENT_END = tag(rf"{_M}</([^<>\n]*+)>")
_BALANCED = balanced(*((f"{_MARKER}<{name}", f"{_MARKER}</{name}>") for name in ("tool_call", "invoke")))
_TAGS = regex.compile(
    rf'{_M}<(?:(?P<call>invoke) name="|/(?P<close>[^<>]{{1,128}}+)>|(?P<open>[^/<>"][^<>"]{{0,127}}+)>)'
)
_MOST_READINGS = 32


class _Element(Struct):
    name: str
    offset: int
    content: "str | list[_Element]"


def _read(reader: Reader) -> None:
    reader.expect(_OPENER, BAD_TAG)
    while invoke := reader.take(_INVOKE):
        name, offset = invoke[1], invoke.start(1)
        children = _children(reader, 1)
        _close(reader, "invoke")
        reader.fields(name, offset)
        schema = next(tool.parameters for tool in reader.catalogue.tools if tool.name == name) or {}
        readings = _objects(Shapes(schema), schema, children)
        if len(readings) > 1:
            valid = [reading for reading in readings if reader.catalogue.accepts(name, reading.data)]
            if len(valid) > 1:
                raise Fault(TWO_READINGS, offset, name)
            readings = valid or readings
        reader.calls.append(Found(name, readings[0], offset))
    reader.close_root(_CLOSER)
    reader.guard(_BALANCED)


def _children(reader: Reader, depth: int) -> list[_Element]:
    children = []
    while element := reader.take(_ELEMENT):
        if depth > limits.NESTING:
            raise Fault(TOO_DEEP, element.start(1))
        children.append(_Element(element[1], element.start(1), _children(reader, depth + 1) or _text(reader)))
        _close(reader, element[1])
    return children


def _text(reader: Reader) -> str:
    start, end = reader.at, reader.text.find(_MARKER, reader.at)
    if end < 0:
        raise Fault(NO_END, start)
    reader.at = end
    return reader.text[start:end]


def _close(reader: Reader, name: str) -> None:
    closer = reader.expect(_ELEMENT_END, BAD_TAG)
    if closer[1] != name:
        raise Fault(BAD_TAG, closer.start(1), closer[1])


def _readings(shapes: Shapes, schema: Any, element: _Element) -> list[Value]:
    """What an element could mean, given the types that its place allows. Never nothing."""
    content, types = element.content, shapes.types(schema)
    if isinstance(content, str):
        values = [string(content), *(untyped.as_json(content) if content else (listed(()), joined(())))]
        return [value for value in values if type_of(value.data) in types] or values[:1]
    if any(child.name != "item" for child in content):
        return _objects(shapes, schema, content)
    # A sole item may also be an object's member of that name.
    readings = _objects(shapes, schema, content) if len(content) == 1 and "object" in types else []
    if "array" in types or not readings:
        items = [_readings(shapes, shapes.part(schema, n), child) for n, child in enumerate(content)]
        readings += map(listed, _combinations(items, content))
    return readings


def _objects(shapes: Shapes, schema: Any, children: list[_Element]) -> list[Value]:
    members: dict[str, list[Value]] = {}
    for child in children:
        if child.name in members:
            raise Fault(TWICE, child.offset, child.name)
        members[child.name] = _readings(shapes, shapes.part(schema, child.name), child)
    combinations = _combinations(list(members.values()), children)
    return [joined(zip(members, values, strict=True)) for values in combinations]


def _combinations(parts: list[list[Value]], children: list[_Element]) -> list[tuple[Value, ...]]:
    doubtful = [(child, len(part)) for child, part in zip(children, parts, strict=True) if len(part) > 1]
    if math.prod(count for _, count in doubtful[:_MOST_READINGS]) > _MOST_READINGS:
        raise Fault(TWO_READINGS, doubtful[0][0].offset, doubtful[0][0].name)
    return list(itertools.product(*parts))


MARKUP = Markup(
    name="minimax-m3",
    read=_read,
    openings=(opening(_MARKER),),
    raw_values=True,
    watch=partial(loops.Elements, _TAGS, "tool_call"),
)
