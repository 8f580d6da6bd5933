"""The tools on offer, with their schemas compiled."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from msgspec import Struct

from onceway._core import jsonio, limits, regex, wording
from onceway._core.messages import Tool
from onceway._toolcalls import schemas
from onceway._toolcalls.checker import Checker, Unusable
from onceway._toolcalls.loosen import ANY_OBJECT, has_a_slip, loosened

_SURROGATE = regex.compile("[\ud800-\udfff]")
_TO_PRIVATE_USE = 0x10F000 - 0xD800
_LONGEST_INTEGER = 4300  # what Python converts
_MOST_NOTES = 32


class BadSchema(Struct, frozen=True):
    """The schema of tool number `index` cannot be used, so any arguments pass for it."""

    index: int
    reason: str


class Catalogue:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tuple(tools)
        self.bad_schemas: list[BadSchema] = []
        self._checkers: dict[str, Checker] = {}
        self._fields: dict[str, dict[str, Any]] = {}
        for index, tool in enumerate(self.tools):
            self._add(index, tool)
        # What was relaxed, for the receipt.
        self.notes: tuple[str, ...] = tuple(
            f"{change}, in the schema of {wording.neutral(f'`{name}`', 'a tool')}"
            for name, checker in self._checkers.items()
            for change in checker.changes
        )[:_MOST_NOTES]

    @cached_property
    def mended(self) -> dict[str, dict[str, Any]]:
        """By tool, a schema for a provider that checks them, where the client's is wrong or no object's."""
        bad, found = {each.index for each in self.bad_schemas}, {}
        for index, tool in enumerate(self.tools):
            schema = tool.parameters or {}
            if wrong := index in bad or has_a_slip(schema):
                schema = ANY_OBJECT if jsonio.deeper_than(schema, limits.NESTING) else loosened(schema)
            if wrong or (schema and schema.get("type") != "object"):
                found[tool.name] = ANY_OBJECT | schema | ANY_OBJECT
        return found

    def __contains__(self, name: object) -> bool:
        return name in self._checkers

    def fields(self, name: str) -> dict[str, Any]:
        """The fields that a tool declares, each with its schema."""
        return self._fields[name]

    def accepts(self, name: str, arguments: dict[str, Any]) -> bool:
        checker = self._checkers[name]
        try:
            return checker.accepts(arguments)
        except ValueError:
            return checker.accepts(_encodable(arguments))

    def accepts_field(self, name: str, field: str, value: object) -> bool:
        """Whether the value suits the field, whatever the other arguments are."""
        return self._checkers[name].accepts_fields(_encodable({field: value}))

    def violation(self, name: str, arguments: dict[str, Any]) -> str | None:
        """The first thing that is wrong with the arguments, in the validator's words if those come cheap."""
        if self.accepts(name, arguments):
            return None
        path, words = self._checkers[name].explain(_encodable(arguments))
        return f"{'.'.join(map(str, [name, *path]))}: {_shortened(words)}"

    def _add(self, index: int, tool: Tool) -> None:
        schema = tool.parameters or {}
        too_deep = jsonio.deeper_than(schema, limits.NESTING)
        try:
            if too_deep:
                raise Unusable("it is nested too deeply")
            checker = Checker(_copied(schema))
        except Unusable as error:
            self.bad_schemas.append(BadSchema(index, _shortened(str(error))))
            checker = Checker({})
            checker.changes.append("left the checks to the client for a fault")
        self._checkers[tool.name] = checker
        self._fields[tool.name] = {} if too_deep else schemas.fields(schema)


def _copied(schema: dict[str, Any]) -> Any:
    """For the validator. A copy through JSON is ten times as quick, and fails where stand-ins are needed."""
    try:
        return msgspec.json.decode(msgspec.json.encode(schema))
    except (ValueError, TypeError):
        return _encodable(schema)


def _encodable(value: Any) -> Any:
    """Stand-ins for what the validator cannot take or quote: lone surrogates, and the longest integers."""
    if isinstance(value, Decimal):
        return int(str(value)[:_LONGEST_INTEGER])
    if isinstance(value, str):
        return _SURROGATE.sub(lambda found: chr(ord(found[0]) + _TO_PRIVATE_USE), value)
    if isinstance(value, dict):
        return {_encodable(key): _encodable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_encodable(item) for item in value]
    return value


def _shortened(message: str) -> str:
    """The validator quotes the whole value first, and says what is wrong with it last."""
    return message if len(message) <= 300 else f"{message[:100]}…{message[-200:]}"
