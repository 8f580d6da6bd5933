"""Values that stand between tags and do not state their type, so that the schema has to decide.

A value is the literal string or, if it is JSON for something else, that value. The schema must allow exactly
one: in a field that takes an integer or a string, `007` is a string and `42` is rejected.
"""

import itertools
from collections.abc import Mapping

from msgspec import Struct

from onceway._core import regex
from onceway._toolcalls import strict
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import BREAKS_SCHEMA, NO_END, TWO_READINGS, Fault
from onceway._toolcalls.reader import Found, Guard, Reader, Value, balanced, joined, string

_MAY_BE_JSON = regex.compile(r"[ \t\r\n]*+(?:[-\d\[{]|true|false|null)")
# An array or an object, as far as the first "<" that is not within a string.
_CONTAINER = regex.compile(r'\s*+[\[{](?:[^"<\\]++|"(?:[^"\\\n]++|\\.)*+")*+')
_MOST_TRIED_TOGETHER = 5


class Tags(Struct, frozen=True):
    """How a markup encloses a value."""

    closer: str
    openers: tuple[str, ...]  # the first opens a value; within a value, any is the sign of a lost closer
    spellings: Mapping[str, str] = {}  # other ways to write a JSON scalar


def read_literal(reader: Reader, tags: Tags) -> str:
    """Reads through a value's closer, and returns what stands before it."""
    text, start = reader.text, reader.at
    end = text.find(tags.closer, start)
    container = _CONTAINER.match(text, start)
    # The first closer is within a JSON string, if this is JSON.
    beyond = container.end() if container else start
    if beyond > end and text.startswith(tags.closer, beyond) and as_json(text[start:beyond]):
        end = beyond
    if end < 0:
        raise Fault(NO_END, start)
    literal = text[start:end]
    if any(opener in literal for opener in tags.openers) and not as_json(literal):
        raise Fault(NO_END, start)
    reader.at = end + len(tags.closer)
    return literal


def readings(literal: str, tags: Tags) -> list[Value]:
    """Each thing that a value could mean."""
    others = as_json(tags.spellings.get(literal.strip(strict.BLANKS), literal) if tags.spellings else literal)
    return others if others and tags.closer in literal else [string(literal), *others]


def add_call(reader: Reader, name: str, readings: dict[str, list[Value]], offset: int) -> None:
    """Adds the call with the one reading of its values that the schema allows."""
    reader.fields(name, offset)
    chosen = _together(reader.catalogue, name, readings, offset) or {
        field: _alone(reader.catalogue, name, field, values, offset) for field, values in readings.items()
    }
    reader.calls.append(Found(name, joined(chosen.items()), offset))


def ends_once(last_closer: str, *pairs: tuple[str, str]) -> Guard:
    """A call that closes a second time may have ended the first time within a value.

    `last_closer` is a pattern for a value's closer, followed by the end of the call.
    """
    pattern, extra_closer = regex.compile(last_closer), balanced(*pairs)
    return lambda prose: extra_closer(prose) if pattern.search(prose) else None


def as_json(text: str) -> list[Value]:
    """The value that `text` is the JSON for, if any, and unless that is a string."""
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
        raise Fault(TWO_READINGS, offset, next(f for f in readings if valid[0][f] is not valid[1][f]))
    return valid[0] if valid else None


def _alone(catalogue: Catalogue, name: str, field: str, values: list[Value], offset: int) -> Value:
    if len(values) == 1:
        return values[0]
    valid = [value for value in values if catalogue.accepts_field(name, field, value.data)]
    if len(valid) == 1:
        return valid[0]
    if valid and field in catalogue.fields(name):
        raise Fault(TWO_READINGS, offset, field)
    problem = "the field does not take this value" if not valid else "the tool declares no such field"
    raise Fault(BREAKS_SCHEMA, offset, f"{name}.{field}: {problem}: {values[-1].source[:80]}")
