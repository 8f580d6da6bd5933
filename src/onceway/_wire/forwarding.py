"""A client's own request, with only those entries of its history written anew that had to change."""

from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from operator import is_
from typing import Any

import msgspec

from onceway._core import jsonio, shapes
from onceway._core.messages import Message, Original, Span, Tool
from onceway._core.prefix_cache import are_the_same
from onceway._core.prompts import Prompt
from onceway._wire.fields import Json

_outermost = msgspec.json.Decoder(dict[str, msgspec.Raw])
_listed = msgspec.json.Decoder(list[msgspec.Raw])

# Where the wires keep a tool's schema, and the tools within another.
_SCHEMA_KEYS = ("parameters", "input_schema", "parametersJsonSchema", "parameters_json_schema")
_TOOL_KEYS = ("function", "tools", "functionDeclarations", "function_declarations")

_Group = tuple[list[Message], int, int]  # messages that share entries, and those entries


class _Entry(msgspec.Struct):
    role: Any = None


def exact_fields(original: Original) -> Json:
    """Each as the client wrote it, so that no number is rounded."""
    return dict(original.written) if original.written else exact(original.body, original.document)


def exact(body: bytes, document: Json) -> Json:
    try:
        return _outermost.decode(body)
    except (msgspec.DecodeError, UnicodeError):  # a BOM, or a lone surrogate
        return dict(document)


def entries_of(history: Any) -> list[Any]:
    return _listed.decode(history) if isinstance(history, msgspec.Raw) else history


def decoded(field: Any) -> Any:
    """Of one that may be among the `exact_fields`."""
    return jsonio.loads(bytes(field)) if isinstance(field, msgspec.Raw) else field


def role_of(entry: Any) -> object:
    """Of one that may be in bytes."""
    if isinstance(entry, msgspec.Raw):
        with suppress(msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode(entry, type=_Entry).role
    return shapes.at(decoded(entry), "role")


def change_schemas(fields: Json, original: Original, tools: Sequence[Tool]) -> None:
    """Where a tool has another schema than the client gave it, puts that in the place of the client's."""
    if tools is original.tools or "tools" not in fields:
        return
    given = {tool.name: tool.parameters for tool in original.tools}
    changes = [(old, tool.parameters) for tool in tools if (old := given.get(tool.name)) != tool.parameters]
    if changes:
        fields["tools"] = _with_schemas(decoded(fields["tools"]), changes)


def _with_schemas(held: Any, changes: list[tuple[Json | None, Json | None]]) -> Any:
    if isinstance(held, list):
        return [_with_schemas(each, changes) for each in held]
    if not isinstance(held, dict):
        return held
    schemas = {
        key: new for key in held.keys() & _SCHEMA_KEYS for old, new in changes if old and held[key] == old
    }
    return held | {key: _with_schemas(held[key], changes) for key in held.keys() & _TOOL_KEYS} | schemas


def is_unchanged(prompt: Prompt) -> bool:
    original = prompt.original
    return original is not None and not original.spare and are_the_same(original.messages, prompt.messages)


def spliced(
    original: Original,
    entries: Sequence[Any],
    messages: Sequence[Message],
    write: Callable[[int, int], list[Any]],
) -> list[Any]:
    """The entries for these messages. `write` gives those for the messages from one place to another."""
    spans = original.spans
    groups = _groups(
        [(each, at, at + 1) for at, each in enumerate(original.messages)] if spans is None else spans
    )
    by_first = {id(group[0][0]): group for group in groups}
    read = {at for _, start, end in groups for at in range(start, end)}.union(original.spare)
    unread = deque(at for at in range(len(entries)) if at not in read)  # no message stands for them
    result: list[Any] = []
    at = changed = 0
    while at < len(messages):
        members, start, end = by_first.get(id(messages[at]), ([], 0, 0))
        following = messages[at : at + len(members)]
        if not members or len(following) < len(members) or not all(map(is_, members, following)):
            at += 1
            continue
        result += write(changed, at) if changed < at else ()
        while unread and unread[0] < start:
            result.append(entries[unread.popleft()])
        result += entries[start:end]
        at = changed = at + len(members)
    result += write(changed, at) if changed < at else ()
    return result + [entries[at] for at in unread]


def _groups(spans: Sequence[Span]) -> list[_Group]:
    groups: list[_Group] = []
    for message, start, end in spans:
        members = [message]
        while groups and start < groups[-1][2]:
            before, first, last = groups.pop()
            before += members
            members, start, end = before, min(start, first), max(end, last)
        groups.append((members, start, end))
    return groups
