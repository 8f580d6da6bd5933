"""The fields that servers add to the standard ones of a message, a call or a chunk."""

from collections.abc import Collection, Iterator
from typing import Any

from onceway._core import jsonio
from onceway._core.messages import Native
from onceway._wire import signatures
from onceway._wire.fields import Json

WIRE = "chat"
# OpenRouter's, Google's, and those of servers that pass Google's on.
ISSUED = frozenset({"reasoning_details", "extra_content", "thought_signature", "reasoning_encrypted"})

_CALL_KEYS = frozenset({"id", "type", "function", "index"})
_FUNCTION_KEYS = frozenset({"name", "arguments", "parsed_arguments"})  # the last is the openai SDK's copy
_EMPTY: tuple[object, ...] = (None, "", [], {})
_SIGNATURES = frozenset({"signature", "data", "thought_signature", "reasoning_encrypted"})
# In a stream, each of these brings more of its text or list, where any other field repeats its value.
_TEXTS = frozenset(
    {
        "content",
        "text",
        "thinking",
        "summary",
        "reasoning",
        "reasoning_content",
        "refusal",
        "transcript",
        "input",
    }
)
_LISTS = frozenset({"content", "thinking", "reasoning_details"})  # whose last part may go on
_ITEMS = frozenset({"annotations", "images", "executed_tools"})


def beyond(given: Json, known: Collection[str]) -> Json:
    """SDKs echo a reply's unused fields, such as `annotations`, as null or empty. Those say nothing."""
    return {name: value for name, value in given.items() if name not in known and value not in _EMPTY}


def of_call(call: Json) -> Json:
    function = call.get("function")
    inner = beyond(function, _FUNCTION_KEYS) if isinstance(function, dict) else None
    return beyond(call, _CALL_KEYS) | ({"function": inner} if inner else {})


def native(data: Json, issuer: str | None = None) -> Native:
    issued = {name: value for name, value in data.items() if name in ISSUED}
    found = list(_signatures(issued)) or [jsonio.dumps(value).decode() for value in issued.values()]
    return Native(WIRE, data, issuer, signatures.ends(*found))


def merge(into: Json, piece: Json) -> Json:
    """Add a stream's next piece to what came before it."""
    for name, value in piece.items():
        old = into.get(name)
        if isinstance(value, dict):
            into[name] = merge(old if isinstance(old, dict) else {}, value)
        elif name in _LISTS and (isinstance(value, list) or (value and isinstance(old, list))):
            into[name] = _extended(_listed(old), _listed(value))
        elif name in _ITEMS and isinstance(value, list):
            into[name] = [*_listed(old), *value]
        elif name in _TEXTS and isinstance(value, str) and isinstance(old, str):
            into[name] = old + value
        elif old is None or value not in _EMPTY:
            into[name] = value
    return into


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [{"type": "text", "text": value}] if value else []


def _extended(parts: list[Any], more: list[Any]) -> list[Any]:
    for part in more:
        if parts and _goes_on(parts[-1], part):
            merge(parts[-1], part)
        else:
            parts.append(merge({}, part) if isinstance(part, dict) else part)
    return parts


def _goes_on(last: object, part: object) -> bool:
    """Whether both are text of one kind, and the first has not been signed."""
    if not (isinstance(last, dict) and isinstance(part, dict)) or last.get("signature"):
        return False
    same = all(last.get(name) == part.get(name) for name in ("type", "index"))
    return same and not last.keys().isdisjoint(("text", "thinking", "summary"))


def _signatures(value: object) -> Iterator[object]:
    if isinstance(value, list):
        for each in value:
            yield from _signatures(each)
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from (
                (each,) if name in _SIGNATURES and each and isinstance(each, str) else _signatures(each)
            )
