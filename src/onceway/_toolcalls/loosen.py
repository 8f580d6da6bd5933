"""What is left of a schema that is wrong, for a provider that would refuse the whole."""

import copy
from itertools import islice
from typing import Any

from onceway._toolcalls import schemas
from onceway._toolcalls.checker import compiles
from onceway._toolcalls.schemas import Schema

ANY_OBJECT: Schema = {"type": "object"}

_TYPES = ("object", "string", "array", "integer", "number", "boolean", "null")
_MOST_PARTS = 2000  # each keyword of each is compiled


def has_a_slip(root: Schema) -> bool:
    """A fault that compiling forgives or never reaches, and a provider does not."""
    return any(
        not _is_a_type(schema.get("type", "object"))
        or (str(schema.get("$ref")).startswith("#/") and schemas.target(root, schema["$ref"]) is None)
        for schema in islice(schemas.every(root), _MOST_PARTS)
    )


def loosened(given: Schema) -> Schema:
    """Without each keyword that is at fault."""
    root = copy.deepcopy(given)
    for schema in islice(schemas.every(root), _MOST_PARTS):
        for word in [word for word, value in schema.items() if not _is_sound(root, word, value)]:
            del schema[word]
    return root if compiles(root) else ANY_OBJECT


def _is_sound(root: Schema, word: str, value: Any) -> bool:
    if word == "type" and not _is_a_type(value):
        return False
    if word == "$ref":
        return isinstance(schemas.target(root, value), dict | bool)
    if word in schemas.BY_NAME and isinstance(value, dict):
        for name in [name for name, each in value.items() if not isinstance(each, dict | bool | list)]:
            value[name] = {}
        value = dict.fromkeys(value, True)
    elif word in schemas.UNNAMED:  # what it holds has its own turn
        value = [_emptied(each) for each in value] if isinstance(value, list) else _emptied(value)
    return compiles({word: value})


def _is_a_type(value: object) -> bool:
    return all(each in _TYPES for each in (value if isinstance(value, list) else [value]))


def _emptied(value: Any) -> Any:
    return {} if isinstance(value, dict) else value
