"""Read a server's requests, sparing the tools and first messages that an earlier one had, byte for byte."""

from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from onceway._core import jsonio, limits, prefix_cache
from onceway._core.errors import Stop
from onceway._core.messages import Message
from onceway._wire.chat.read_messages import MessageReader, Seen, listed
from onceway._wire.chat.read_request import from_document, read
from onceway._wire.chat.tools import Toolbox
from onceway._wire.fields import Json
from onceway._wire.protocol import Headers, Reading

_WORTHWHILE = 4 * limits.KIB

# Finding where a list's items end is several times quicker than decoding them.
_outermost = msgspec.json.Decoder(dict[str, list[msgspec.Raw] | Json | str | int | float | bool | None])
_decoder = msgspec.json.Decoder()


class Reader:
    """Gives what `read` gives, and leaves whatever is unusual or wrong to it."""

    def __init__(self, budget: int = prefix_cache.BUDGET) -> None:
        self._largest, self._beginnings = min(budget, prefix_cache.LARGEST), prefix_cache.Sightings()
        self._cache = prefix_cache.PrefixCache[msgspec.Raw, tuple[Message, Seen]](bytes, budget)
        self._last_tools: tuple[list[bytes], Toolbox] = [], Toolbox(None)

    def read(self, body: bytes, headers: Headers) -> Reading:
        if _WORTHWHILE < len(body) < self._largest and self._beginnings.again(body[:_WORTHWHILE]):
            with suppress(ValueError, RecursionError, Stop):
                document, messages = _document(body), partial(self._messages, len(body))
                return from_document(body, document, headers, messages, self._toolbox(document))
        return read(body, headers)

    def _toolbox(self, document: Json) -> Toolbox | None:
        if not isinstance(items := document.get("tools"), list):
            return None
        if (given := list(map(bytes, items))) != self._last_tools[0]:
            self._last_tools = given, Toolbox(_decoded(items))
        return self._last_tools[1]

    def _messages(self, size: int, value: object) -> tuple[list[Message], Seen]:
        items = listed(value)
        known = self._cache.known(items)
        reader = MessageReader(known[-1][1] if known else Seen())
        for index, entry in enumerate(_decoded(items[len(known) :]), len(known)):
            known.append((reader.read(entry, ("messages", index)), reader.seen))
        self._cache.keep(items, known, size)
        return [message for message, _ in known], reader.seen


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
