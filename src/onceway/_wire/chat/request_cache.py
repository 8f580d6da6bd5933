"""Read a server's requests, sparing the tools and first messages that an earlier one had, byte for byte."""

from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import msgspec

from onceway._core import jsonio, limits, prefix_cache
from onceway._core.errors import Stop
from onceway._core.messages import Message
from onceway._wire.chat.read_messages import MessageReader, Seen, listed
from onceway._wire.chat.read_request import from_document, read
from onceway._wire.chat.tools import Toolbox
from onceway._wire.growing import Splitter
from onceway._wire.protocol import Headers, Reading

_WORTHWHILE = 4 * limits.KIB
_TOOL_LISTS = 4  # an agent's, and its subagents'

_decoder = msgspec.json.Decoder()
_items = msgspec.json.Decoder(list[msgspec.Raw])


class Reader:
    """Gives what `read` gives, and leaves whatever is unusual or wrong to it."""

    def __init__(self, budget: int = prefix_cache.BUDGET) -> None:
        self._largest, self._beginnings = min(budget, prefix_cache.LARGEST), prefix_cache.Sightings()
        self._splitter = Splitter("messages", budget)
        self._cache = prefix_cache.PrefixCache[msgspec.Raw, tuple[Message, Seen]](bytes, budget)
        self._tools = lru_cache(_TOOL_LISTS)(_tools)

    def read(self, body: bytes, headers: Headers) -> Reading:
        if _WORTHWHILE < len(body) < self._largest and self._beginnings.again(body[:_WORTHWHILE]):
            with suppress(ValueError, RecursionError, Stop):
                return self._read(body, headers)
        return read(body, headers)

    def _read(self, body: bytes, headers: Headers) -> Reading:
        fields, entries = self._splitter.split(body)
        tools, toolbox = self._tools(fields["tools"]) if "tools" in fields else (None, None)
        known = {"messages": entries, "tools": tools}
        document = {name: known[name] if name in known else _decoded(each) for name, each in fields.items()}
        return from_document(body, document, headers, partial(self._messages, len(body)), toolbox)

    def _messages(self, size: int, value: object) -> tuple[list[Message], Seen]:
        items = listed(value)
        known = self._cache.known(items)
        reader = MessageReader(known[-1][1] if known else Seen())
        for index, entry in enumerate(_checked(list(map(_decoder.decode, items[len(known) :]))), len(known)):
            known.append((reader.read(entry, ("messages", index)), reader.seen))
        self._cache.keep(items, known, size)
        return [message for message, _ in known], reader.seen


def _tools(written: bytes) -> tuple[list[Any], Toolbox]:
    """They stay in bytes, unless the provider is to run some, which may need a limit."""
    toolbox = Toolbox(tools := _decoded(written))
    return tools if toolbox.built_in else _items.decode(written), toolbox


def _decoded(field: bytes) -> Any:
    return _checked(_decoder.decode(field))


def _checked(field: Any) -> Any:
    if jsonio.deeper_than(field, limits.NESTING - 1):
        raise ValueError("nested too deeply")
    return field
