"""Gemini's own kind of schema, a subset of OpenAPI's, as JSON Schema."""

from typing import Any

from onceway._wire.fields import Json
from onceway._wire.gemini.names import camel, member

_TYPES = ("STRING", "NUMBER", "INTEGER", "BOOLEAN", "ARRAY", "OBJECT", "NULL")
_COUNTS = ("minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties")
_NUMERIC = {"integer": int, "number": float}
_LONGEST_NUMBER = 20


def as_json_schema(given: Any) -> Any:
    """What is no schema stays as it is, for the judge to find."""
    if not isinstance(given, dict):
        return given
    schema = camel(given)
    schema.pop("propertyOrdering", None)
    if isinstance(schema.get("type"), str | int):
        schema["type"] = member(schema["type"], *_TYPES).lower()
        if not schema["type"]:
            del schema["type"]
    _convert_children(schema)
    _convert_numbers(schema)
    return _or_null(schema) if schema.pop("nullable", None) is True else schema


def _convert_children(schema: Json) -> None:
    if "defs" in schema:
        schema["$defs"] = schema.pop("defs")
    if isinstance(schema.get("ref"), str):
        schema["$ref"] = schema.pop("ref").replace("#/defs/", "#/$defs/", 1)
    for key, value in schema.items():
        if key in ("properties", "$defs") and isinstance(value, dict):
            schema[key] = {name: as_json_schema(each) for name, each in value.items()}
        elif key in ("anyOf", "oneOf", "allOf") and isinstance(value, list):
            schema[key] = list(map(as_json_schema, value))
        elif key in ("items", "additionalProperties"):
            schema[key] = as_json_schema(value)


def _convert_numbers(schema: Json) -> None:
    """Counts may come as strings, and the members of an `enum` always do."""
    for key in _COUNTS:
        if key in schema:
            schema[key] = _number(schema[key], int)
    if isinstance(schema.get("enum"), list) and (kind := _NUMERIC.get(str(schema.get("type")))):
        schema["enum"] = [_number(each, kind) for each in schema["enum"]]


def _number(value: object, kind: type) -> object:
    if not isinstance(value, str) or len(value) > _LONGEST_NUMBER or not value[-1:].isdigit():
        return value
    try:
        return kind(value)
    except ValueError:
        return value


def _or_null(schema: Json) -> Json:
    if isinstance(schema.get("type"), str) and schema["type"] != "null":
        schema["type"] = [schema["type"], "null"]
    if isinstance(schema.get("enum"), list):
        schema["enum"] = [*schema["enum"], None]
    if isinstance(schema.get("anyOf"), list):
        schema["anyOf"].append({"type": "null"})
    return {"anyOf": [schema, {"type": "null"}]} if "$ref" in schema else schema
