"""The tools on offer, with their schemas compiled."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from onceway._core import jsonio, limits
from onceway._core.messages import Tool

# Schemas that name no draft, or one of their own, are written to any of these.
_DRAFTS = (jsonschema_rs.Draft202012Validator, jsonschema_rs.Draft7Validator, jsonschema_rs.Draft4Validator)
_SURROGATE = re.compile("[\ud800-\udfff]")
_TO_PRIVATE_USE = 0x10F000 - 0xD800
_LONGEST_INTEGER = 4300  # what Python converts


class BadSchema(Exception):
    """The schema of tool number `index` cannot be used."""

    def __init__(self, index: int, reason: str) -> None:
        super().__init__(reason)
        self.index = index
        self.reason = reason


class Catalogue:
    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = tuple(tools)
        self.notes: tuple[str, ...] = ()  # what was relaxed, for the receipt
        self._validators = {tool.name: _compile(index, tool) for index, tool in enumerate(self.tools)}
        self._fields = {tool.name: _fields(tool.parameters or {}) for tool in self.tools}

    def __contains__(self, name: str) -> bool:
        return name in self._validators

    def fields(self, name: str) -> dict[str, Any]:
        """The fields that a tool declares, each with its schema."""
        return self._fields[name]

    def accepts(self, name: str, arguments: dict[str, Any]) -> bool:
        validator = self._validators[name]
        try:
            return validator.is_valid(arguments)
        except ValueError:
            return validator.is_valid(_encodable(arguments))

    def accepts_field(self, name: str, field: str, value: object) -> bool:
        """Whether the value suits the field, whatever the other arguments are."""
        errors = self._validators[name].iter_errors(_encodable({field: value}))
        return not any(error.instance_path for error in errors)

    def violation(self, name: str, arguments: dict[str, Any]) -> str | None:
        """The validator's words for the first thing that is wrong with the arguments."""
        if self.accepts(name, arguments):
            return None
        try:
            self._validators[name].validate(_encodable(arguments))
        except jsonschema_rs.ValidationError as error:
            return f"{'.'.join(map(str, [name, *error.instance_path]))}: {_shortened(error.message)}"
        return name


def _compile(index: int, tool: Tool) -> jsonschema_rs.Validator:
    if jsonio.deeper_than(tool.parameters, limits.NESTING):
        raise BadSchema(index, "it is nested too deeply")
    schema = _encodable(tool.parameters or {})
    try:
        return jsonschema_rs.validator_for(schema, offline=True, validate_formats=False)
    except (ValueError, jsonschema_rs.ReferencingError) as error:
        reason = _shortened(str(error).partition("\n")[0])
    unnamed = {key: value for key, value in schema.items() if key != "$schema"}
    for draft in _DRAFTS:
        try:
            return draft(unnamed, offline=True, validate_formats=False)
        except (ValueError, jsonschema_rs.ReferencingError):
            continue
    raise BadSchema(index, reason)


def _fields(root: dict[str, Any]) -> dict[str, Any]:
    """The properties of a schema, and of those that it refers to or combines."""
    fields: dict[str, Any] = {}
    schemas, seen = [root], set()
    while schemas:
        schema = schemas.pop()
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        properties = schema.get("properties")
        for field, declared in properties.items() if isinstance(properties, dict) else ():
            known = fields.setdefault(field, declared)
            if known != declared:
                fields[field] = {"anyOf": [known, declared]}
        schemas.append(_target(root, schema.get("$ref")))
        for word in ("allOf", "anyOf", "oneOf"):
            schemas += schema[word] if isinstance(schema.get(word), list) else []
    return fields


def _target(root: Any, reference: object) -> Any:
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    for step in unquote(reference).split("/")[1:]:
        root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root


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
