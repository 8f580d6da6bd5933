"""Hashes that say when two requests, histories or replies are the same. Each carries a version."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from onceway._core import jsonio, prefix_cache
from onceway._core.messages import Call, Echo, Message, Text

_VERSION = "1"
_LENGTH = 32


def digest(data: bytes) -> str:
    return of_hash(hashlib.sha256(data))


def of_hash(running: Any) -> str:
    """The `digest` of all that a SHA-256 has been fed."""
    return f"{_VERSION}:{running.digest().hex()[:_LENGTH]}"


def digest_of(value: object) -> str:
    """The same for equal values, whatever the order of their keys."""
    return digest(jsonio.dumps(value, sort=True))


def mark(message: Message) -> str:
    """Recognises a reply of ours when a client sends it back, however the client has re-serialised it."""
    by_id, by_arguments = message.echo != Echo.NO_IDS, message.echo != Echo.NO_ARGUMENTS
    calls = [
        (call.id if by_id else "", call.name, same_arguments(call.arguments) if by_arguments else "")
        for call in message.calls
    ]
    return digest_of((message.text.strip(), calls))


def same_arguments(arguments: str) -> str:
    """One spelling for arguments. Numbers become doubles, since a JavaScript client rounds them so."""
    try:
        return _SORTED.encode(_AS_DOUBLES.decode(arguments or "{}"))
    except (ValueError, RecursionError):
        return arguments


def trail(messages: Sequence[Message]) -> Sequence[str]:
    return HistoryDigests(budget=0).of(messages, 0).trail


class HistoryDigest(NamedTuple):
    """What the record needs to know of a history."""

    trail: Sequence[
        str
    ]  # item n identifies the first n messages, without what clients do not echo faithfully
    details: Sequence[object]  # what a step's key needs of each message beyond the trail's role and text
    checksums: str  # 8 digits a message, which change with whatever a provider's cache would miss on up to it
    arguments: int  # no fewer than its calls have in all
    has_attachments: bool
    replies: Sequence["Echoed"]


class Echoed(NamedTuple):
    """A reply, as a history has it."""

    at: int
    key: str  # of the history up to its end, with the reply's arguments and signatures
    lacks_reasoning: bool


class _Link(NamedTuple):
    """Of the history up to one message."""

    key: str
    details: object
    checksum: str
    running: Any  # the unfinished hash
    arguments: int
    has_attachments: bool
    reply: Echoed | None
    length: int


class HistoryDigests:
    """Reads only the messages that follow those which it has seen before."""

    def __init__(self, budget: int = prefix_cache.BUDGET) -> None:
        self._cache = prefix_cache.PrefixCache[Message, _Link](attrgetter("label"), budget, jsonio.dumps)
        self._start = _Link(f"{_VERSION}:", None, "", hashlib.sha256(), 0, False, None, 0)

    def of(self, messages: Sequence[Message], size: int) -> HistoryDigest:
        """`size` is that of the request that they came in."""
        links = self._cache.scan(messages, _link, self._start, size)
        trail, details, checksums, _, arguments, attached, replies, _ = zip(self._start, *links, strict=True)
        return HistoryDigest(
            trail, details[1:], "".join(checksums), arguments[-1], attached[-1], [*filter(None, replies)]
        )


def _link(before: _Link, message: Message) -> _Link:
    running, calls, attachments = before.running.copy(), message.calls, message.attachments
    running.update(jsonio.dumps((message.role, message.text, *[call.id for call in calls])))
    key, details = of_hash(running), _details(message)
    rest = [(call.name, call.arguments) for call in calls], [each.part for each in attachments]
    checksum, reply = f"{zlib.crc32(jsonio.dumps((before.checksum, key, rest))):08x}", None
    if message.role == "assistant":
        lacks, signed = (
            not message.reasoning,
            [each.native.signatures for each in message.parts if each.native],
        )
        reply = Echoed(before.length, f"{key}{checksum}{lacks}{signed}", lacks)
    return _Link(
        key,
        details if attachments else jsonio.written(details),
        checksum,
        running,
        before.arguments + arguments_in(calls),
        before.has_attachments or bool(attachments),
        reply,
        before.length + 1,
    )


def arguments_in(calls: Sequence[Call]) -> int:
    """No fewer than they have."""
    return sum([call.arguments.count('":') for call in calls]) if calls else 0


def _details(message: Message) -> object:
    content: list[Any] = []
    for part in message.content:
        if not isinstance(part, Text):
            content.append({"kind": part.kind, "part": part.part})
        elif part.gap is not None and content and isinstance(content[-1], str):
            content[-1] += part.gap + part.text
        elif part.gap is None or part.text:
            content.append(part.text)
    plain = len(content) == 1 and isinstance(content[0], str)
    calls = [call.plain for call in message.calls]
    return calls, message.reasoning, message.call_id, message.name, None if plain else content


def _double(literal: str) -> float:
    return float(literal) + 0.0  # the sum turns -0.0 into 0.0, as JSON.stringify does


_AS_DOUBLES = json.JSONDecoder(parse_int=_double, parse_float=_double)
_SORTED = json.JSONEncoder(sort_keys=True)
