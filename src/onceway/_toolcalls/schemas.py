"""Finding one's way about a JSON Schema."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

Schema = dict[str, Any]

UNIONS = ("anyOf", "oneOf")
# Keywords that hold a schema or a list of them, by what they apply to.
ON_THE_VALUE = (*UNIONS, "allOf", "not", "if", "then", "else")
ON_ITEMS = ("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains")
ON_OTHER_MEMBERS = ("additionalProperties", "unevaluatedProperties")
# Keywords that hold schemas by name.
DEPENDENT = ("dependentSchemas", "dependencies")
BY_NAME = (*DEPENDENT, "properties", "patternProperties", "$defs", "definitions")
UNNAMED = (*ON_THE_VALUE, *ON_ITEMS, *ON_OTHER_MEMBERS, "propertyNames", "contentSchema")


def listed(schema: Schema, word: str) -> list[Any]:
    held = schema.get(word)
    return held if isinstance(held, list) else [] if held is None else [held]


def named(schema: Schema, word: str) -> Schema:
    held = schema.get(word)
    return held if isinstance(held, dict) else {}


def every(root: Schema) -> Iterator[Schema]:
    """Each schema within `root`, once. The caller may change one before the walk goes on into it."""
    waiting: list[Any] = [root]
    seen: dict[int, Schema] = {}
    while waiting:
        schema = waiting.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen[id(schema)] = schema
            yield schema
            waiting.append(target(root, schema.get("$ref")))
            for word in schema:
                if word in BY_NAME:
                    waiting += named(schema, word).values()
                elif word in UNNAMED:
                    waiting += listed(schema, word)


def combined(root: Schema, words: tuple[str, ...]) -> Iterator[tuple[str, Schema]]:
    """The root, and what it refers to or combines by these keywords, each with its pointer."""
    waiting: list[tuple[str, Any]] = [("#", root)]
    seen = set()
    while waiting:
        pointer, schema = waiting.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield pointer, schema
            waiting.append((schema.get("$ref", ""), target(root, schema.get("$ref"))))
            for word in words:
                waiting += [(f"{pointer}/{word}/{n}", each) for n, each in enumerate(listed(schema, word))]


def target(root: Any, reference: object) -> Any:
    """What a pointer within the schema leads to. None for any other reference."""
    if not isinstance(reference, str) or not f"{reference}/".startswith("#/"):
        return None
    for step in unquote(reference).split("/")[1:]:
        if isinstance(root, list):
            root = root[int(step)] if step.isdecimal() and len(step) < 9 and int(step) < len(root) else None
        else:
            root = root.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(root, dict) else None
    return root


def fields(root: Schema) -> Schema:
    """The properties of a schema, and of those that it refers to or combines."""
    found: Schema = {}
    for _, schema in combined(root, ("allOf", *UNIONS)):
        for field, declared in named(schema, "properties").items():
            known = found.setdefault(field, declared)
            if known != declared:
                found[field] = {"anyOf": [known, declared]}
    return found


def fields_alone(root: Schema, address: str) -> Schema:
    """What `root`, to be found at `address`, asks of each field whatever the other fields are."""
    parts = []
    for pointer, schema in combined(root, ("allOf",)):
        part: Schema = {
            word: {name: {"$ref": f"{address}{pointer}/{word}/{_step(name)}"} for name in named(schema, word)}
            for word in ("properties", "patternProperties")
        }
        if named(schema, "additionalProperties"):
            part["additionalProperties"] = {"$ref": f"{address}{pointer}/additionalProperties"}
        parts.append(part)
    return {"allOf": parts}


def _step(name: str) -> str:
    return quote(name.replace("~", "~0").replace("/", "~1"), safe="")
