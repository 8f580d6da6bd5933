"""A client's own request, with only those entries of its history written anew that had to change."""

from collections import deque
from collections.abc import Callable, Sequence
from operator import is_
from typing import Any

import msgspec

from onceway._core.messages import Message, Original, Span
from onceway._core.prompts import Prompt
from onceway._wire.fields import Json

_outermost = msgspec.json.Decoder(dict[str, msgspec.Raw])
_listed = msgspec.json.Decoder(list[msgspec.Raw])

_Group = tuple[list[Message], int, int]  # messages that share entries, and those entries


def exact_fields(original: Original) -> Json:
    """Each as the client wrote it, so that no number is rounded."""
    try:
        return _outermost.decode(original.body)
    except (msgspec.DecodeError, UnicodeError):  # a BOM, or a lone surrogate
        return dict(original.document)


def entries_of(history: Any) -> list[Any]:
    return _listed.decode(history) if isinstance(history, msgspec.Raw) else history


def is_unchanged(prompt: Prompt) -> bool:
    if not prompt.original or prompt.original.spare:
        return False
    given = prompt.original.messages
    return prompt.messages is given or (
        len(given) == len(prompt.messages) and all(map(is_, given, prompt.messages))
    )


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
