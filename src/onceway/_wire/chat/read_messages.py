"""The `messages` of a Chat Completions request."""

from collections.abc import Iterable
from typing import Literal

from onceway._core import jsonio, limits
from onceway._core.errors import Stop
from onceway._core.messages import (
    Attachment,
    Call,
    Content,
    Message,
    Opaque,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
)
from onceway._wire import custom_tools, fields, options
from onceway._wire.chat import extras
from onceway._wire.checkpoints import State
from onceway._wire.documents import Document
from onceway._wire.fields import Json, Place, invalid
from onceway._wire.history import InTurn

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
_MOST_NOTES = 32


class Messages(State):
    def __init__(self) -> None:
        self.read: list[Message] = []
        self.in_turn = InTurn()
        self.notes: set[str] = set()  # on what converting them drops or rewrites
        self.obstacle: Stop | None = None
        self.custom_calls = False

    @classmethod
    def of(cls, document: Document) -> "Messages":
        if not (entries := fields.a_list(document.values.get("messages"), ("messages",), limits.MESSAGES)):
            raise invalid(("messages",), "must hold at least one message")
        return document.walk(entries, cls, cls._entry, None)

    def _entry(self, index: int, value: object) -> None:
        self.read.append(message := self._message(value, ("messages", index)))
        self.in_turn.add(message)

    def _message(self, value: object, place: Place) -> Message:
        entry = fields.an_object(value, place)
        given = entry.get("role")
        if not isinstance(given, str) or not (role := _ROLES.get(given)):
            raise invalid((*place, "role"), f"must be one of {', '.join(map(str, _ROLES))}")
        if role != given:
            self._note(f"sent the role `{given}` as `{role}`")
        more: tuple[Part, ...] = ()
        if not _KEYS[role].issuperset(entry) and (others := extras.beyond(entry, _KEYS[role])):
            self._note_dropped(others, "")
            more = (Opaque(extras.native(others)),)
        said = entry.get("content")
        content = (Text(said),) if isinstance(said, str) else self._content(said, (*place, "content"), role)
        name = _text(entry, "name", place) if "name" in entry else None
        if role == "tool":
            return Message(role, (Result(_text(entry, "tool_call_id", place) or "", content), *more))
        if role != "assistant":
            return Message(role, content + more, name)
        listed = fields.a_list(entry.get("tool_calls"), (*place, "tool_calls"))
        calls = [self._call(call, (*place, "tool_calls", index)) for index, call in enumerate(listed)]
        reasoning = _text(entry, "reasoning_content", place)
        return Message(
            role, (*(() if reasoning is None else (Reasoning(reasoning),)), *content, *calls, *more), name
        )

    def _content(self, content: object, place: Place, role: Role) -> tuple[Content, ...]:
        if content is None and role in ("assistant", "tool"):
            return ()
        if not isinstance(content, list):
            raise invalid(place, "must be a string or a list of parts")
        parts = [self._part(part, (*place, index), role) for index, part in enumerate(content)]
        return tuple([part for part in parts if part is not None])

    def _part(self, value: object, place: Place, role: Role) -> Content | None:
        part = fields.an_object(value, place)
        kind = fields.a_name(part.get("type"), (*place, "type"))
        if kind in _PART_KEYS:
            text = fields.a_text(part.get(kind), (*place, kind))
            if len(part) == 2 or not (others := extras.beyond(part, _PART_KEYS[kind])):
                return Text(text)
            self._note_dropped(others, "content[].")
            return Text(text, extras.native(others))
        if kind in _ATTACHMENTS:
            return Attachment(_ATTACHMENTS[kind], part)
        if kind == "thinking" and role == "assistant":  # Mistral's
            self._note("dropped `messages[].content[].thinking`")
            return None
        kinds = f"must be one of text, {', '.join(map(str, _ATTACHMENTS))}"
        self.obstacle = self.obstacle or invalid((*place, "type"), kinds)
        return Attachment("file", part)

    def _call(self, value: object, place: Place) -> Call:
        entry = fields.an_object(value, place)
        kind = "custom" if entry.get("type") == "custom" and "function" not in entry else "function"
        within = (*place, kind)
        function = fields.an_object(entry.get(kind), within)
        id = "" if entry.get("id") == "" else _name(entry, "id", place)  # as Google's may be
        name = _name(function, "name", within)
        if kind == "custom":
            self.custom_calls = True
            arguments = custom_tools.arguments(_text(function, "input", within) or "")
            return Call(id, name, arguments, extras.native({"type": kind, kind: function}))
        if others := extras.of_call(entry):
            self._note_dropped(others.keys() - {"function"}, "tool_calls[].")
            self._note_dropped(others.get("function", ()), "tool_calls[].function.")
        given = function.get("arguments")
        if isinstance(given, dict):  # as clients of Ollama's own API write them
            arguments = jsonio.dumps(given).decode()
        else:
            arguments = _text(function, "arguments", within) or "{}"
        return Call(id, name, arguments, extras.native(others) if others else None)

    def _note_dropped(self, names: Iterable[str], within: str) -> None:
        for name in names:
            self._note(f"dropped `messages[].{within}{options.shown(name)}`")

    def _note(self, note: str) -> None:
        if len(self.notes) < _MOST_NOTES:
            self.notes.add(note)


def _name(entry: Json, key: str, place: Place) -> str:
    value = entry.get(key)
    return value if value and isinstance(value, str) else fields.a_name(value, (*place, key))


def _text(entry: Json, key: str, place: Place) -> str | None:
    value = entry.get(key)
    return value if value is None or isinstance(value, str) else fields.maybe_text(value, (*place, key))
