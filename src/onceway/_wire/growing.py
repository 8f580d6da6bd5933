"""Split an agent's request into fields and entries of its history, without scanning what its last one had.

Most of a request is the one before, byte for byte, and comparing bytes is far quicker than parsing them.
"""

import re
from contextlib import suppress
from itertools import takewhile
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from onceway._core import prefix_cache
from onceway._core.prefix_cache import OPENING

Fields = dict[str, bytes]  # each value as it was written

_ENTRY = re.compile(rb"[^\s,]")
_CLOSING = re.compile(rb"\s*+\]\s*+,?")
_fields = msgspec.json.Decoder(dict[str, Raw])
_entries = msgspec.json.Decoder(list[Raw])


class Split(NamedTuple):
    """What an earlier request had too is the very same object, and none of it holds a body in memory."""

    fields: Fields  # with `[]` in the place of the history
    entries: list[Raw]


class _Layout(NamedTuple):
    pieces: list[bytes]  # all that comes before the entries; then each, with the comma before it
    starts: list[int]  # of each piece, and of the tail
    entries: list[Raw]
    before: Fields
    tail: bytes
    after: Fields


class Splitter:
    """For one thread. `history` is the name of the field whose list grows."""

    def __init__(self, history: str, budget: int = prefix_cache.BUDGET) -> None:
        self._history = history
        self._opening = re.compile(rb'[{,]\s*+"%b"\s*+:\s*+\[' % history.encode())
        self._key = b'{"%b":[' % history.encode()
        holder = msgspec.defstruct("Holder", [("entries", list[Raw])], rename={"entries": history})
        self._holder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(holder)
        self._recent = prefix_cache.Conversations[_Layout](budget)

    def split(self, body: bytes) -> Split:
        """Raises ValueError for a body that is wrong or unusual. It checks no string's contents."""
        layout = self._completed(body, self._shared(body) or self._begun(body))
        if len(layout.entries) >= OPENING:
            self._recent.keep(tuple(layout.pieces[: OPENING + 1]), layout, len(layout.entries), len(body))
        return Split(layout.before | layout.after, layout.entries)

    def _shared(self, body: bytes) -> _Layout | None:
        """An earlier layout, as far as this body begins with it."""
        for pieces, starts, entries, before, tail, after in self._recent:
            if body.startswith(pieces[OPENING], starts[OPENING]):
                same = sum(takewhile(bool, map(body.startswith, pieces, starts)))
                if same > OPENING:
                    return _Layout(
                        pieces[:same], starts[: same + 1], entries[: same - 1], before, tail, after
                    )
        return None

    def _begun(self, body: bytes) -> _Layout:
        if not (opening := self._opening.search(body)):
            raise ValueError("it has no history")
        head = body[: opening.end()]
        return _Layout([head], [0, len(head)], [], _split(head + b"]}"), b"", {})

    def _completed(self, body: bytes, layout: _Layout) -> _Layout:
        at, stand_in = layout.starts[-1], b"{}" if layout.entries else b""  # for the entries that are known
        if layout.tail and body.endswith(layout.tail, at):
            with suppress(msgspec.DecodeError):  # more than entries lies between
                new = _entries.decode(b"[{}%b]" % body[at : -len(layout.tail)])
                return _extended(layout, body, new[1:])
        new = self._holder.decode(b"%b%b%b" % (self._key, stand_in, body[at:])).entries
        tail = body[_extended(layout, body, new[bool(stand_in) :]).starts[-1] :]
        closing = _CLOSING.match(tail)
        if not closing or self._history in (after := _split(b"{" + tail[closing.end() :])):
            raise ValueError("it has two histories")
        return layout._replace(tail=tail, after=after)


def _extended(layout: _Layout, body: bytes, entries: list[Raw]) -> _Layout:
    at = layout.starts[-1]
    for entry in entries:
        found = _ENTRY.search(body, at)
        if not (found and body.startswith(entry, start := found.start())):
            raise ValueError("it has two histories")
        layout.pieces.append(piece := body[at : start + len(entry)])
        layout.entries.append(Raw(memoryview(piece)[start - at :]))
        layout.starts.append(at := start + len(entry))
    return layout


def _split(document: bytes) -> Fields:
    return {name: bytes(value) for name, value in _fields.decode(document).items()}
