"""The `messages` of a Chat Completions request."""

from typing import Any, Literal

from onceway._core import jsonio, limits
from onceway._core.messages import Attachment, Call, Message, Role
from onceway._wire import fields, history, options
from onceway._wire.fields import Json, Place, invalid

_ROLES: dict[object, Role] = {
    "system": "system",
    "developer": "system",  # most providers know only the older name
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}
_ATTACHMENTS: dict[object, Literal["image", "audio", "file"]] = {
    "image_url": "image",
    "input_audio": "audio",
    "file": "file",
}
# The keys that are read, or that tell a provider nothing.
_SPOKEN = frozenset({"role", "content", "name"})
_KEYS: dict[Role, frozenset[str]] = {
    "system": _SPOKEN,
    "user": _SPOKEN,
    "assistant": _SPOKEN | {"tool_calls", "reasoning_content"},
    "tool": _SPOKEN | {"tool_call_id"},
}
_PART_KEYS = {kind: frozenset({"type", kind}) for kind in ("text", "refusal")}
_CALL_KEYS = frozenset({"id", "type", "function", "index"})
_FUNCTION_KEYS = frozenset({"name", "arguments", "parsed_arguments"})  # the last is the openai SDK's copy
_EMPTY: tuple[object, ...] = (None, "", [], {})
_MOST_NOTES = 32


def read_messages(value: object, notes: set[str]) -> tuple[Message, ...]:
    """Adds to `notes` whatever it rewrites."""
    read = [read_message(entry, ("messages", index), notes) for index, entry in enumerate(listed(value))]
    return history.paired(read, notes)


def listed(value: object) -> list[Any]:
    if entries := fields.a_list(value, ("messages",), limits.MESSAGES):
        return entries
    raise invalid(("messages",), "must hold at least one message")


def read_message(value: object, place: Place, notes: set[str]) -> Message:
    entry = fields.an_object(value, place)
    given = entry.get("role")
    if not isinstance(given, str) or not (role := _ROLES.get(given)):
        raise invalid((*place, "role"), f"must be one of {', '.join(map(str, _ROLES))}")
    if role != given:
        notes.add(f"sent the role `{given}` as `{role}`")
    if not _KEYS[role].issuperset(entry):
        _note_dropped(entry, _KEYS[role], "", notes)
    content = entry.get("content")
    parts = (content,) if isinstance(content, str) else _parts(content, (*place, "content"), role, notes)
    name = _text(entry, "name", place) if "name" in entry else None
    if role == "tool":
        return Message(role, parts, call_id=_name(entry, "tool_call_id", place))
    if role != "assistant":
        return Message(role, parts, name=name)
    calls = fields.a_list(entry.get("tool_calls"), (*place, "tool_calls"))
    return Message(
        role,
        parts,
        tuple([_call(call, (*place, "tool_calls", index), notes) for index, call in enumerate(calls)]),
        _text(entry, "reasoning_content", place),
        name=name,
    )


def _parts(content: object, place: Place, role: Role, notes: set[str]) -> tuple[str | Attachment, ...]:
    if content is None and role in ("assistant", "tool"):
        return ()
    if not isinstance(content, list):
        raise invalid(place, "must be a string or a list of parts")
    return tuple(_part(part, (*place, index), notes) for index, part in enumerate(content))


def _part(value: object, place: Place, notes: set[str]) -> str | Attachment:
    part = fields.an_object(value, place)
    kind = fields.a_name(part.get("type"), (*place, "type"))
    if kind in ("text", "refusal"):
        if not isinstance(text := part.get(kind), str):
            raise invalid((*place, kind), "must be a string")
        if len(part) > 2:
            _note_dropped(part, _PART_KEYS[kind], "content[].", notes)
        return text
    if kind not in _ATTACHMENTS:
        raise invalid((*place, "type"), f"must be one of text, {', '.join(map(str, _ATTACHMENTS))}")
    return Attachment(_ATTACHMENTS[kind], part)


def _call(value: object, place: Place, notes: set[str]) -> Call:
    entry = fields.an_object(value, place)
    within = (*place, "function")
    function = fields.an_object(entry.get("function"), within)
    if not _CALL_KEYS.issuperset(entry):
        _note_dropped(entry, _CALL_KEYS, "tool_calls[].", notes)
    if not _FUNCTION_KEYS.issuperset(function):
        _note_dropped(function, _FUNCTION_KEYS, "tool_calls[].function.", notes)
    call_id, name = _name(entry, "id", place), _name(function, "name", within)
    if isinstance(arguments := function.get("arguments"), dict):  # as clients of Ollama's own API write them
        return Call(call_id, name, jsonio.dumps(arguments).decode())
    return Call(call_id, name, _text(function, "arguments", within) or "{}")


def _name(entry: Json, key: str, place: Place) -> str:
    value = entry.get(key)
    return value if value and isinstance(value, str) else fields.a_name(value, (*place, key))


def _text(entry: Json, key: str, place: Place) -> str | None:
    value = entry.get(key)
    return value if value is None or isinstance(value, str) else fields.maybe_text(value, (*place, key))


def _note_dropped(given: Json, known: frozenset[str], within: str, notes: set[str]) -> None:
    """SDKs echo a reply's unused fields, such as `annotations`, as null or empty. Those lose nothing."""
    for name, value in given.items():
        if name not in known and value not in _EMPTY and len(notes) < _MOST_NOTES:
            notes.add(f"dropped `messages[].{within}{options.shown(name)}`")
