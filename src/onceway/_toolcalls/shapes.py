"""Which JSON types a schema leaves possible at a place deep within a value.

It may allow too much, and never too little, so the validator has the last word.
"""

from decimal import Decimal
from typing import Any

from onceway._toolcalls import schemas
from onceway._toolcalls.schemas import Schema

_TYPES: dict[type, str] = {
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    Decimal: "number",
    type(None): "null",
    list: "array",
    dict: "object",
}
_ANY = frozenset(_TYPES.values())


def type_of(value: object) -> str:
    return _TYPES[type(value)]


class Shapes:
    def __init__(self, root: Schema) -> None:
        self._root = root
        # By a schema's id, which stays its own since the root or this table holds on to it.
        self._types: dict[int, frozenset[str]] = {}
        self._parts: dict[tuple[int, str | int], Any] = {}

    def types(self, schema: Any) -> frozenset[str]:
        if not isinstance(schema, dict):
            return frozenset() if schema is False else _ANY
        if id(schema) not in self._types:
            self._types[id(schema)] = _ANY  # for a reference that leads back here
            self._types[id(schema)] = _ANY.intersection(
                _own_types(schema),
                *map(self.types, self._conjuncts(schema)),
                *(frozenset().union(*map(self.types, branches)) for branches in _unions(schema)),
            )
        return self._types[id(schema)]

    def part(self, schema: Any, step: str | int) -> Any:
        """A schema for the member of that name, or the item at that index."""
        if ("object" if isinstance(step, str) else "array") not in self.types(schema):
            return False
        if not isinstance(schema, dict):
            return True
        key = id(schema), step
        if key not in self._parts:
            self._parts[key] = True
            parts = [
                _member(schema, step) if isinstance(step, str) else _item(schema, step),
                *(self.part(each, step) for each in self._conjuncts(schema)),
                *({"anyOf": [self.part(each, step) for each in branches]} for branches in _unions(schema)),
            ]
            parts = [part for part in parts if part is not True]
            self._parts[key] = parts[0] if len(parts) == 1 else {"allOf": parts}
        return self._parts[key]

    def _conjuncts(self, schema: Schema) -> list[Any]:
        return [schemas.target(self._root, schema.get("$ref")), *schemas.listed(schema, "allOf")]


def _unions(schema: Schema) -> list[list[Any]]:
    return [branches for word in schemas.UNIONS if (branches := schemas.listed(schema, word))]


def _own_types(schema: Schema) -> frozenset[str]:
    named = {"number" if name == "integer" else str(name) for name in schemas.listed(schema, "type")}
    values = [schema["const"]] if "const" in schema else schemas.listed(schema, "enum")
    return _ANY.intersection(named or _ANY, map(type_of, values) if values else _ANY)


def _member(schema: Schema, name: str) -> Any:
    others = True if schema.get("patternProperties") else schema.get("additionalProperties", True)
    return schemas.named(schema, "properties").get(name, others)


def _item(schema: Schema, index: int) -> Any:
    first, others = schema.get("prefixItems"), schema.get("items", True)
    if isinstance(others, list):
        first, others = others, schema.get("additionalItems", True)
    return first[index] if isinstance(first, list) and index < len(first) else others
