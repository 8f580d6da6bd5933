"""What a service refuses even in a sound schema. A reply is still checked against the client's own."""

import copy
from collections.abc import Callable

from onceway._toolcalls import schemas
from onceway._wire.fields import Json


def loosened(given: Json, loosen: Callable[[Json], None]) -> Json:
    """`loosen` changes one schema within it. Arguments are always an object."""
    root = copy.deepcopy(given)
    for schema in schemas.every(root):
        loosen(schema)
    return root if root.get("type", "object") == "object" else root | {"type": "object"}


def for_llamacpp(schema: Json) -> None:
    """It makes a grammar of each schema, and refuses the request if it cannot."""
    _without_booleans(schema)
    pattern, reference = schema.get("pattern"), schema.get("$ref")
    if isinstance(pattern, str) and not (pattern.startswith("^") and pattern.endswith("$")):
        del schema["pattern"]
    if isinstance(reference, str) and not reference.startswith("#/"):
        del schema["$ref"]


def for_ollama(schema: Json) -> None:
    """It reads a schema into fixed types."""
    _without_booleans(schema)
    if not isinstance(schema.get("required", []), list):
        del schema["required"]


def _without_booleans(schema: Json) -> None:
    """`true` and `false` are schemas too, but not to these two servers."""
    for word, value in schema.items():
        if word == "items":
            schema[word] = _as_object(value)
        elif word in schemas.BY_NAME and isinstance(value, dict):
            schema[word] = {name: _as_object(each) for name, each in value.items()}
        elif word in schemas.UNNAMED and isinstance(value, list):
            schema[word] = [*map(_as_object, value)]


def _as_object(schema: object) -> object:
    return {} if isinstance(schema, bool) else schema
