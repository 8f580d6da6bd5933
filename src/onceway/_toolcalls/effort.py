"""Whether the validator can be asked what is wrong with a value.

Its yes or no takes linear time. Its explanation holds an error, with a copy of the value, for every branch
of every union on the way down, which under a recursive union is exponential in the value's depth.
"""

from collections.abc import Iterator
from typing import Any

from onceway._toolcalls import schemas
from onceway._toolcalls.schemas import Schema, listed, named

# In characters that an explanation might copy.
_ALLOWANCE = 4_000_000
_STEP = 200
_MOVES_REFERENCES = ("$dynamicRef", "$recursiveRef")

_Visit = tuple[Any, Any, int]  # a schema, a value, and the size of the value of the union around them


def can_explain(root: Schema, arguments: object) -> bool:
    """Counts every schema that could be applied to every part of the value, up to a fixed allowance."""
    left = _ALLOWANCE
    path: list[Iterator[_Visit]] = [iter([(root, arguments, 0)])]
    while path and left > 0:
        if (visit := next(path[-1], None)) is None:
            path.pop()
            continue
        schema, value, copied = visit
        left -= _STEP + copied
        if not isinstance(schema, dict):
            continue
        if not _can_follow(root, schema):
            return False
        if copied:  # an error also copies what was expected
            left -= len(repr([schema.get(word) for word in ("enum", "const", "not", "required")]))
        path.append(_visits(root, schema, value, copied))
    return left > 0


def _can_follow(root: Schema, schema: Schema) -> bool:
    if any(word in schema for word in _MOVES_REFERENCES):
        return False
    own_address = schema.get("$id", schema.get("id"))
    if schema is not root and isinstance(own_address, str) and not own_address.startswith("#"):
        return False
    return "$ref" not in schema or schemas.target(root, schema["$ref"]) is not None


def _visits(root: Schema, schema: Schema, value: Any, copied: int) -> Iterator[_Visit]:
    if "$ref" in schema:
        yield schemas.target(root, schema["$ref"]), value, copied
    for word in schemas.ON_THE_VALUE:
        if branches := listed(schema, word):
            size = copied or (len(repr(value)) if word in schemas.UNIONS else 0)
            yield from ((branch, value, size) for branch in branches)
    if isinstance(value, dict):
        for word in schemas.DEPENDENT:
            yield from ((each, value, copied) for each in named(schema, word).values())
        others = [each for word in schemas.ON_OTHER_MEMBERS for each in listed(schema, word)]
        others += named(schema, "patternProperties").values()
        for name, member in value.items():
            yield from ((each, name, copied) for each in listed(schema, "propertyNames"))
            yield from ((each, member, copied) for each in [named(schema, "properties").get(name), *others])
    elif isinstance(value, list):
        for word in schemas.ON_ITEMS:
            held = schema.get(word)
            if isinstance(held, list):
                yield from ((each, item, copied) for each, item in zip(held, value, strict=False))
            elif held is not None:
                yield from ((held, item, copied) for item in value)
