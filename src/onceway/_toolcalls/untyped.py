"""Values that stand between tags and do not state their type, so that the schema has to decide."""

import itertools
import re
from collections.abc import Mapping

from msgspec import Struct

from onceway._toolcalls import strict
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import BREAKS_SCHEMA, NO_END, Fault
from onceway._toolcalls.reader import Found, Reader, Value, joined, string

_MAY_BE_JSON = re.compile(r"[ \t\r\n]*+(?:[-\d\[{]|true|false|null)")
# An array or an object, as far as the first "<" that is not within a string.
_CONTAINER = re.compile(r'\s*+[\[{](?:[^"<\\]++|"(?:[^"\\\n]++|\\.)*+")*+')
_TWO_READINGS = "a value could be a string or another type, and the schema allows both"
_MOST_TRIED_TOGETHER = 5


class Tags(Struct, frozen=True):
    """How a markup encloses a value."""

    closer: str
    openers: tuple[str, ...]  # the first opens a value; within a value, any is the sign of a lost closer
    last_closer: re.Pattern[str]  # the closer, followed by the end of the call
    layout: str = ""  # what is dropped once from each side
    spellings: Mapping[str, str] = {}  # other ways to write a JSON scalar


def read_value(reader: Reader, tags: Tags) -> list[Value]:
    """Reads through a value's closer, and returns each thing that the value could mean."""
    text, start = reader.text, reader.at
    end = text.find(tags.closer, start)
    container = _CONTAINER.match(text, start)
    if container and container.end() > end and text.startswith(tags.closer, container.end()):
        # The first closer is within a JSON string, if this is JSON.
        readings = _as_json(text[start : container.end()])
        if readings:
            reader.at = container.end() + len(tags.closer)
            return readings
    if end < 0:
        raise Fault(NO_END, start)
    literal = text[start:end].removeprefix(tags.layout).removesuffix(tags.layout)
    readings = _as_json(tags.spellings.get(literal, literal))
    if not any(opener in literal for opener in tags.openers):
        readings.insert(0, string(literal))
    elif not readings:
        raise Fault(NO_END, start)
    reader.at = end + len(tags.closer)
    return readings


def add_call(reader: Reader, name: str, readings: dict[str, list[Value]], offset: int) -> None:
    """Adds the call with the one reading of its values that the schema allows."""
    reader.fields(name, offset)
    chosen = _together(reader.catalogue, name, readings, offset) or {
        field: _alone(reader.catalogue, name, field, values, offset) for field, values in readings.items()
    }
    reader.calls.append(Found(name, joined(chosen.items()), offset))


def check_end(reader: Reader, tags: Tags) -> None:
    """A call that closes a second time may have ended the first time within a value."""
    text, at = reader.text, reader.at
    again = tags.last_closer.search(text, at)
    if again and text.count(tags.closer, at) > text.count(tags.openers[0], at):
        raise Fault(NO_END, again.start())


def _as_json(text: str) -> list[Value]:
    if not _MAY_BE_JSON.match(text):
        return []
    try:
        return [Value(strict.parse(text, None), text.strip(strict.BLANKS))]
    except Fault:
        return []


def _together(
    catalogue: Catalogue, name: str, readings: dict[str, list[Value]], offset: int
) -> dict[str, Value] | None:
    """Tries every combination, since one field's type can depend on another's value."""
    if not 0 < sum(len(values) - 1 for values in readings.values()) <= _MOST_TRIED_TOGETHER:
        return None
    choices = (dict(zip(readings, values, strict=True)) for values in itertools.product(*readings.values()))
    valid = [c for c in choices if catalogue.accepts(name, {field: v.data for field, v in c.items()})]
    if len(valid) > 1:
        raise Fault(_TWO_READINGS, offset, next(f for f in readings if valid[0][f] is not valid[1][f]))
    return valid[0] if valid else None


def _alone(catalogue: Catalogue, name: str, field: str, values: list[Value], offset: int) -> Value:
    if len(values) == 1:
        return values[0]
    valid = [value for value in values if catalogue.accepts_field(name, field, value.data)]
    if len(valid) == 1:
        return valid[0]
    if valid and field in catalogue.fields(name):
        raise Fault(_TWO_READINGS, offset, field)
    problem = "the field does not take this value" if not valid else "the tool declares no such field"
    raise Fault(BREAKS_SCHEMA, offset, f"{name}.{field}: {problem}: {values[-1].source[:80]}")
