"""What the record needs to know of a history. Most of an agent's is the one before, with more at the end."""

import hashlib
import zlib
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from msgspec import Struct

from onceway._core import jsonio, keys, limits, prefix_cache
from onceway._core.messages import Attachment, Call, Content, Message, PlainCall, Text

# A reply's place; a key of the history up to its end, with its arguments and signatures; and whether the
# client left out its reasoning.
Echoed = tuple[int, str, bool]


class HistoryDigest(Struct, frozen=True):
    trail: Sequence[str]  # item n identifies the first n messages, without what clients do not echo exactly
    details: Sequence[object]  # what a step's key needs of each message beyond the trail's role and text
    checksums: str  # 8 digits a message, which change with whatever a provider's cache would miss on up to it
    replies: Sequence[Echoed]
    arguments: int  # no fewer than its calls have in all
    has_attachments: bool


class _Link(Struct, frozen=True, gc=False):
    """Of the history up to one message."""

    length: int
    running: Any  # the unfinished hash
    key: str
    details: object = None
    checksum: str = ""
    reply: Echoed | None = None
    arguments: int = 0
    has_attachments: bool = False


class HistoryDigests:
    """Reads only the messages that follow those which it has seen before."""

    def __init__(self, budget: int = prefix_cache.BUDGET) -> None:
        self._cache = prefix_cache.PrefixCache[Message, _Link](attrgetter("label"), budget, jsonio.dumps)
        self._start = _Link(0, hashlib.sha256(), keys.OF_NOTHING)

    def of(self, messages: Sequence[Message], size: int) -> HistoryDigest:
        """`size` is that of the request that they came in."""
        links = self._cache.scan(messages, _link, self._start, size)
        last = links[-1] if links else self._start
        return HistoryDigest(
            [keys.OF_NOTHING] + [link.key for link in links],
            [link.details for link in links],
            "".join([link.checksum for link in links]),
            [link.reply for link in links if link.reply],
            last.arguments,
            last.has_attachments,
        )


def trail(messages: Sequence[Message]) -> Sequence[str]:
    return HistoryDigests(budget=0).of(messages, 0).trail


def arguments_in(calls: Sequence[Call | PlainCall]) -> int:
    """No fewer than they have."""
    return sum([call.arguments.count('":') for call in calls])


def _link(before: _Link, message: Message) -> _Link:
    content, is_reply = message.content, message.role == "assistant"
    only = content[0] if len(content) == 1 else None
    if type(only) is Text and (only.text or only.gap is None):  # as nearly every message has it
        text, pieces, attached = only.text, None, []
    else:
        text, pieces = message.text, _pieces(content)
        attached = [part.part for part in content if type(part) is Attachment]
    calls = [call.plain for call in message.calls] if is_reply else []
    reasoning = message.reasoning if len(message.parts) > 1 or pieces is not None else None
    key = keys.of_hash(running := _fed(before.running.copy(), message.role, text, calls))
    details = calls, reasoning, message.call_id, message.name, pieces
    checksum = f"{zlib.crc32(jsonio.dumps((before.checksum, key, calls, attached))):08x}"
    reply, arguments = None, before.arguments
    if is_reply:
        signed = [part.native.signatures for part in message.parts if part.native]
        reply = before.length, f"{key}{checksum}{not reasoning}{signed}", not reasoning
        arguments += arguments_in(calls)
    kept = details if attached else jsonio.written(details)
    attached_so_far = before.has_attachments or bool(attached)
    return _Link(before.length + 1, running, key, kept, checksum, reply, arguments, attached_so_far)


def _fed(running: Any, role: str, text: str, calls: Sequence[PlainCall]) -> Any:
    """A long text goes in slices, since its JSON would take as much memory again, or twice that."""
    ids = [call.id for call in calls] if calls else ()
    if len(text) <= limits.MIB:
        running.update(jsonio.dumps((role, text, *ids)))
        return running
    head, _, tail = jsonio.dumps((role, "", *ids)).partition(b'""')
    running.update(head + b'"')
    for at in range(0, len(text), limits.MIB):
        running.update(jsonio.dumps(text[at : at + limits.MIB])[1:-1])
    running.update(b'"' + tail)
    return running


def _pieces(content: Sequence[Content]) -> list[Any] | None:
    """None if they come to one text."""
    pieces: list[Any] = []
    for part in content:
        if not isinstance(part, Text):
            pieces.append({"kind": part.kind, "part": part.part})
        elif part.gap is not None and pieces and isinstance(pieces[-1], str):
            pieces[-1] += part.gap + part.text
        elif part.gap is None or part.text:
            pieces.append(part.text)
    return None if len(pieces) == 1 and isinstance(pieces[0], str) else pieces
