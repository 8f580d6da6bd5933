"""Decode and read only what an agent's request adds to its last one.

Most of a request is the one before, byte for byte, and comparing bytes is far quicker than parsing them.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import takewhile
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from onceway._core import jsonio, limits, prefix_cache
from onceway._core.prefix_cache import OPENING
from onceway._wire import checkpoints, documents
from onceway._wire.checkpoints import Checkpoint, S, Step
from onceway._wire.documents import Document

T = TypeVar("T")

_WORTHWHILE = 4 * limits.KIB
_TOOL_LISTS = 4  # an agent's, and its subagents'
_BETWEEN = b", \t\r\n"
_ENTRY = re.compile(rb"[^\s,]")
_CLOSING = re.compile(rb"\s*+\]\s*+,?")
_values = msgspec.json.Decoder()
_fields = msgspec.json.Decoder(dict[str, Raw])
_entries = msgspec.json.Decoder(list[Raw])


class _Field:
    """The requests that spell it alike have the very same one."""

    def __init__(self, written: bytes) -> None:
        self.written, self.value = Raw(written), _checked(_values.decode(written))
        self.derived: dict[object, Any] = {}


@dataclass
class _Layout:
    """One body, without holding it in memory."""

    pieces: list[bytes]  # all that comes before the entries; then each, with the comma before it
    starts: list[int]  # of each piece, and of the tail
    before: dict[str, _Field]  # with `[]` in the place of the history
    tail: bytes = b""
    after: dict[str, _Field] = field(default_factory=dict)
    entries: list[Any] = field(default_factory=list)
    links: list[bytes] = field(default_factory=list)
    checkpoints: list[Checkpoint] = field(default_factory=list)

    def first(self, count: int) -> "_Layout":
        """With only so many of its entries."""
        reached = [each for each in self.checkpoints if each.entries <= count]
        start = self.pieces[: count + 1], self.starts[: count + 2], self.before
        return _Layout(*start, self.tail, self.after, self.entries[:count], self.links[:count], reached)

    def extend(self, body: bytes, new: list[Raw]) -> None:
        at = self.starts[-1]
        for entry in new:
            found = _ENTRY.search(body, at)
            if not (found and body.startswith(entry, start := found.start())):
                raise ValueError("it has two histories")
            self.pieces.append(body[at : (at := start + len(entry))])
            self.starts.append(at)
        self.entries += _checked(list(map(_values.decode, new)))


class _Grown(Document):
    def __init__(self, body: bytes, history: str, layout: _Layout) -> None:
        self._layout, self._fields = layout, layout.before | layout.after
        values = {name: each.value for name, each in self._fields.items()}
        super().__init__(body, history, values | {history: layout.entries})
        listed = memoryview(body)[layout.starts[1] - 1 : body.index(b"]", layout.starts[-1]) + 1]
        self.written = {name: each.written for name, each in self._fields.items()} | {history: Raw(listed)}

    def derived(self, name: str, work: Callable[[Any], T]) -> T:
        if not (known := self._fields.get(name)):
            return work(None)
        if work not in known.derived:
            known.derived[work] = work(known.value)
        result: T = known.derived[work]
        return result

    def context(self, *names: str) -> object:
        return [each for each in self._fields.items() if each[0] in names]

    def walk(self, entries: Sequence[Any], begin: Callable[[], S], step: Step[S], context: object) -> S:
        return checkpoints.walk(self._layout.checkpoints, entries, begin, step, context)

    def entry(self, index: int) -> Raw:
        return Raw(self._layout.pieces[index + 1].lstrip(_BETWEEN))

    def _links(self) -> list[bytes]:
        return documents.linked(self._layout.links, self._layout.entries)


class Recent:
    """One wire's latest requests, for one thread. `history` is the name of the field whose list grows."""

    def __init__(self, history: str, budget: int = prefix_cache.BUDGET) -> None:
        self._history, key = history, b'"%b"' % history.encode()
        self._opening = re.compile(rb"%b(?<!\\%b)\s*+:\s*+\[" % (key, key))
        self._key = b"{%b:[" % key
        holder = msgspec.defstruct("Holder", [("entries", list[Raw])], rename={"entries": history})
        self._holder: msgspec.json.Decoder[Any] = msgspec.json.Decoder(holder)
        self._layouts = prefix_cache.Conversations[_Layout](budget)
        self._tools = lru_cache(_TOOL_LISTS)(_Field)

    def document(self, body: bytes) -> Document:
        """It reads as a plain one does, which is what a body gets that is unusual or wrong."""
        if _WORTHWHILE < len(body) < self._layouts.largest:
            with suppress(ValueError, RecursionError):
                self._complete(layout := self._shared(body) or self._begun(body), body)
                if len(layout.entries) >= OPENING:
                    label = tuple(layout.pieces[: OPENING + 1])
                    self._layouts.keep(label, layout, len(layout.entries), len(body))
                return _Grown(body, self._history, layout)
        return Document(body, self._history)

    def _shared(self, body: bytes) -> _Layout | None:
        """An earlier layout, as far as this body begins with it."""
        for each in self._layouts:
            if body.startswith(each.pieces[OPENING], each.starts[OPENING]):
                same = sum(takewhile(bool, map(body.startswith, each.pieces, each.starts)))
                if same > OPENING:
                    return each.first(same - 1)
        return None

    def _begun(self, body: bytes) -> _Layout:
        if not (opening := self._opening.search(body)):
            raise ValueError("it has no history")
        head = body[: opening.end()]
        return _Layout([head], [0, len(head)], self._split(head + b"]}", {}))

    def _complete(self, layout: _Layout, body: bytes) -> None:
        at, stand_in = layout.starts[-1], b"{}" if layout.entries else b""  # for the entries that are known
        if layout.tail and body.endswith(layout.tail, at):
            try:
                new = _entries.decode(b"[{}%b]" % body[at : -len(layout.tail)])
            except msgspec.DecodeError:  # more than entries lies between
                pass
            else:
                return layout.extend(body, new[1:])
        new = self._holder.decode(b"%b%b%b" % (self._key, stand_in, body[at:])).entries
        layout.extend(body, new[bool(stand_in) :])
        layout.tail = body[layout.starts[-1] :]
        if closing := _CLOSING.match(layout.tail):
            layout.after = self._split(b"{" + layout.tail[closing.end() :], layout.after)
        if not closing or self._history in layout.after:
            raise ValueError("it has two histories")
        return None

    def _split(self, document: bytes, earlier: dict[str, _Field]) -> dict[str, _Field]:
        return {
            name: known
            if (known := earlier.get(name)) and known.written == written
            else (self._tools if name == "tools" else _Field)(bytes(written))
            for name, written in _fields.decode(document).items()
        }


def _checked(value: T) -> T:
    if jsonio.deeper_than(value, limits.NESTING - 1):
        raise ValueError("it is nested too deeply")
    return value
