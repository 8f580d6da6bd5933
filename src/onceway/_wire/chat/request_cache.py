"""Read a server's requests, sparing the tools and first messages that an earlier one had, byte for byte."""

from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from onceway._core import jsonio, limits, prefix_cache
from onceway._core.errors import Stop
from onceway._core.messages import Message, before_attachments
from onceway._wire import fields, history
from onceway._wire.chat import read_request, write_reply
from onceway._wire.chat.messages import listed, read_message, read_messages
from onceway._wire.fields import Json
from onceway._wire.protocol import Headers, Reading

# A message, and the notes on the history up to it.
_Read = tuple[Message, tuple[str, ...]]

_WORTHWHILE = 4 * limits.KIB

# Finding where a list's items end is several times quicker than decoding them.
_outermost = msgspec.json.Decoder(dict[str, list[msgspec.Raw] | Json | str | int | float | bool | None])
_decoder = msgspec.json.Decoder()


def read(body: bytes, headers: Headers) -> Reading:
    return _reading(fields.document(body), headers, read_messages)


class Reader:
    """Gives what `read` gives, and leaves whatever is unusual or wrong to it."""

    def __init__(self, budget: int = prefix_cache.BUDGET) -> None:
        self._largest, self._beginnings = min(budget, prefix_cache.LARGEST), prefix_cache.Sightings()
        self._cache: prefix_cache.PrefixCache[msgspec.Raw, _Read] = prefix_cache.PrefixCache(bytes, budget)
        self._last_tools: tuple[list[bytes], read_request.Tools] = [], ((), ())

    def read(self, body: bytes, headers: Headers) -> Reading:
        if _WORTHWHILE < len(body) < self._largest and self._beginnings.again(body[:_WORTHWHILE]):
            with suppress(ValueError, RecursionError, Stop):
                document = _document(body)
                return _reading(document, headers, partial(self._messages, len(body)), self._tools(document))
        return read(body, headers)

    def _tools(self, document: Json) -> read_request.Tools | None:
        if not isinstance(items := document.get("tools"), list):
            return None
        if (given := list(map(bytes, items))) != self._last_tools[0]:
            self._last_tools = given, read_request.read_tools(_decoded(items))
        return self._last_tools[1]

    def _messages(self, size: int, value: object, notes: set[str]) -> tuple[Message, ...]:
        items = listed(value)
        known = self._cache.known(items)
        seen = len(known)
        notes.update(known[-1][1] if known else ())
        for index, entry in enumerate(_decoded(items[seen:]), seen):
            known.append((read_message(entry, ("messages", index), notes), tuple(notes)))
        messages = [message for message, _ in known]
        self._cache.keep(items, known[: before_attachments(messages, seen)], size)
        return history.paired(messages, notes)


def _reading(
    document: Json,
    headers: Headers,
    messages: read_request.ReadMessages,
    tools: read_request.Tools | None = None,
) -> Reading:
    asked = read_request.from_document(document, headers, messages, tools)
    return Reading(
        asked, partial(write_reply.Completion, asked.model, read_request.wants_usage(document), headers)
    )


def _document(body: bytes) -> Json:
    """With each of its `messages` and `tools` still in bytes."""
    document: Json = _outermost.decode(body)
    for name, value in document.items():
        if not isinstance(value, list):
            _check_nesting(value)
        elif name not in ("messages", "tools"):
            document[name] = _decoded(value)
    return document


def _decoded(items: list[msgspec.Raw]) -> list[Any]:
    values = list(map(_decoder.decode, items))
    _check_nesting(values)
    return values


def _check_nesting(field: object) -> None:
    if jsonio.deeper_than(field, limits.NESTING - 1):
        raise ValueError("nested too deeply")
