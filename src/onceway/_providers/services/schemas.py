"""Tools' schemas in the form that a service takes. A reply is still checked against the client's own."""

from collections.abc import Callable
from typing import Any

from onceway._wire.fields import Json

_MAPS = ("properties", "patternProperties", "$defs", "definitions")
_HOLDERS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")


def loosened(schema: Json, loosen: Callable[[Json], Json]) -> Json:
    """Arguments are always an object."""
    root: Json = _each_node(schema, loosen)
    return root if root.get("type", "object") == "object" else root | {"type": "object"}


def for_llamacpp(node: Json) -> Json:
    """It makes a grammar of each schema, and refuses the request if it cannot."""
    pattern, kinds = node.get("pattern"), node.get("type")
    refused = {
        "pattern": not (isinstance(pattern, str) and pattern.startswith("^") and pattern.endswith("$")),
        "type": any(kind not in _TYPES for kind in (kinds if isinstance(kinds, list) else [kinds])),
    }
    return {key: value for key, value in node.items() if not refused.get(key)}


def for_ollama(node: Json) -> Json:
    """It reads each schema into fixed types."""
    types = {"required": list, "enum": list, "description": str}
    taken = {key: value for key, value in node.items() if isinstance(value, types.get(key, object))}
    if isinstance(properties := taken.get("properties"), dict):
        taken["properties"] = {name: e if isinstance(e, dict) else {} for name, e in properties.items()}
    return taken


def _each_node(node: Any, loosen: Callable[[Json], Json]) -> Any:
    if isinstance(node, list):
        return [_each_node(each, loosen) for each in node]
    if not isinstance(node, dict):
        return node
    inner = {key: _each_node(node[key], loosen) for key in _HOLDERS if key in node}
    for key in _MAPS:
        if isinstance(named := node.get(key), dict):
            inner[key] = {name: _each_node(each, loosen) for name, each in named.items()}
    return loosen(node | inner)
