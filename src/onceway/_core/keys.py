"""Hashes that say when two requests, histories or replies are the same. Each carries a version."""

import hashlib
import json
import zlib
from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from onceway._core import jsonio, prefix_cache
from onceway._core.messages import Echo, Message, Text

_VERSION = "1"
_LENGTH = 32

# For a message: the key and the unfinished hash of the history up to it, its own details, and the checksum.
_Link = tuple[str, Any, object, str]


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


def trail(messages: Sequence[Message]) -> list[str]:
    """Item n identifies the first n messages, leaving out what clients do not echo faithfully."""
    return Trails(budget=0).of(messages, 0)


class Trails:
    """Gives each history's `trail`, and hashes only what follows the part that it has seen before."""

    def __init__(self, budget: int = prefix_cache.BUDGET) -> None:
        self._cache: prefix_cache.PrefixCache[Message, _Link] = prefix_cache.PrefixCache(
            attrgetter("text"), budget
        )

    def of(self, messages: Sequence[Message], size: int) -> list[str]:
        """`size` is that of the request that they came in."""
        return self.with_details(messages, size)[0]

    def with_details(self, messages: Sequence[Message], size: int) -> tuple[list[str], list[object], str]:
        """Also what a step's key needs of each message beyond its role and text, which the trail has.

        And for each message, in one text, eight hex digits that change with whatever a provider's cache
        would miss on up to there: arguments and attachments too.
        """
        links = self._cache.scan(messages, _link, ("", hashlib.sha256(), None, ""), size)
        trail, checksums = [link[0] for link in links], "".join([link[3] for link in links])
        return [f"{_VERSION}:", *trail], [link[2] for link in links], checksums


def _link(before: _Link, message: Message) -> _Link:
    running, calls = before[1].copy(), message.calls
    running.update(jsonio.dumps((message.role, message.text, *[call.id for call in calls])))
    key = of_hash(running)
    rest = [(call.name, call.arguments) for call in calls], [each.part for each in message.attachments]
    return key, running, _details(message), f"{zlib.crc32(jsonio.dumps((before[3], key, rest))):08x}"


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
