"""Decode and read only what an agent's request adds to its last one.

Most of a request is the one before, byte for byte, and comparing bytes is far quicker than parsing them.
"""

import re
import secrets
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
_GLIMPSE = 2 * limits.KIB
_TOOL_LISTS = 4  # an agent's, and its subagents'
_BETWEEN = b", \t\r\n"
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
    scans: dict[object, list[Any]] = field(default_factory=dict)
    checkpoints: list[Checkpoint] = field(default_factory=list)

    def first(self, count: int) -> "_Layout":
        """With only so many of its entries."""
        reached = [each for each in self.checkpoints if each.entries <= count]
        scans = {step: results[:count] for step, results in self.scans.items()}
        start = self.pieces[: count + 1], self.starts[: count + 2], self.before
        return _Layout(*start, self.tail, self.after, self.entries[:count], scans, reached)

    def extend(self, body: bytes, new: list[Raw]) -> None:
        at = self.starts[-1]
        for entry in new:
            start, at = (
                at,
                body.index(memoryview(entry)[0], at) + len(entry),
            )  # only a comma and spaces lie between
            self.pieces.append(body[start:at])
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

    def scan(self, step: Callable[[T | None, Any], T]) -> list[T]:
        return documents.scanned(self._layout.scans.setdefault(step, []), self._layout.entries, step)

    def entry(self, index: int) -> Raw:
        return Raw(self._layout.pieces[index + 1].lstrip(_BETWEEN))


class Recent:
    """One wire's latest requests, for one thread. `history` is the name of the field whose list grows."""

    def __init__(self, history: str, budget: int = prefix_cache.BUDGET) -> None:
        self._history, key = history, b'"%b"' % history.encode()
        self._opening = re.compile(rb"%b(?<!\\%b)\s*+:\s*+\[" % (key, key))
        self._stand_in = secrets.token_hex()  # for the history's name: no body has it, let alone twice
        self._layouts = prefix_cache.Conversations[_Layout](budget)
        self._glimpses = prefix_cache.Sightings()
        self._tools = lru_cache(_TOOL_LISTS)(_Field)

    def document(self, body: bytes) -> Document:
        """It reads as a plain one does, which is what a body gets that is unusual or wrong."""
        if _WORTHWHILE < len(body) < self._layouts.largest and self._is_familiar(body):
            with suppress(ValueError, RecursionError):
                self._complete(layout := self._shared(body) or self._begun(body), body)
                if len(layout.entries) >= OPENING:
                    label = tuple(layout.pieces[: OPENING + 1])
                    self._layouts.keep(label, layout, len(layout.entries), len(body))
                return _Grown(body, self._history, layout)
        return Document(body, self._history)

    def _is_familiar(self, body: bytes) -> bool:
        """An agent's prompt and tools come before its history, or after it and before a few ids."""
        start, end = body[:_GLIMPSE], body[-3 * _GLIMPSE : -2 * _GLIMPSE]
        return self._glimpses.again(start) | self._glimpses.again(end)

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
        return _Layout([head], [0, len(head)], self._read(_fields.decode(head + b"]}"), {}))

    def _complete(self, layout: _Layout, body: bytes) -> None:
        at, new = layout.starts[-1], None
        known = b"{}" if layout.entries else b""  # stands for the entries so far
        if layout.tail and body.endswith(layout.tail, at):
            with suppress(msgspec.DecodeError):  # more than entries lies between
                new = _entries.decode(b"[{}%b]" % body[at : -len(layout.tail)])
        if new is not None:
            layout.extend(body, new[1:])
            return
        rest = _fields.decode(b"".join([b'{"%b":[' % self._stand_in.encode(), known, memoryview(body)[at:]]))
        if self._history in rest:
            raise ValueError("it has two histories")
        layout.extend(body, _entries.decode(rest.pop(self._stand_in))[bool(known) :])
        layout.tail, layout.after = body[layout.starts[-1] :], self._read(rest, layout.after)

    def _read(self, fields: dict[str, Raw], earlier: dict[str, _Field]) -> dict[str, _Field]:
        return {
            name: known
            if (known := earlier.get(name)) and known.written == written
            else (self._tools if name == "tools" else _Field)(bytes(written))
            for name, written in fields.items()
        }


def _checked(value: T) -> T:
    if jsonio.deeper_than(value, limits.NESTING - 1):
        raise ValueError("it is nested too deeply")
    return value
