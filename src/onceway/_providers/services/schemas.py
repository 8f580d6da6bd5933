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
    """It makes a grammar of each pattern, but only of one that is anchored."""
    pattern = schema.get("pattern")
    if isinstance(pattern, str) and not (pattern.startswith("^") and pattern.endswith("$")):
        del schema["pattern"]


def for_ollama(schema: Json) -> None:
    """It reads a schema into fixed types, which have no place for `true` and `false`."""
    if isinstance(properties := schema.get("properties"), dict):
        properties |= {name: {} for name, each in properties.items() if not isinstance(each, dict)}
    if isinstance(options := schema.get("anyOf"), list):
        options[:] = [each if isinstance(each, dict) else {} for each in options]
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
