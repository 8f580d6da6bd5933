"""Watches a reply for a model that has begun to loop within an envelope, in bounded memory.

A loop is a parameter named a third time within one call, or more than 16 extra closers in a row.
Each stage takes text and returns None while it wants more, or else what is left for the next stage.
"""

import re

from onceway._toolcalls.finder import ANY_CLOSER, Finder, Opened
from onceway._toolcalls.markup import MOST_EXTRA_CLOSERS

_MOST_NAMINGS = 2
_MOST_NAMES = 1024
_LONGEST_TAG = 200
_SLICE = 4096
_LONGEST_WAIT = 4096

_JSON_EVENT = re.compile(r'["{}\[\]:<`]')
_STRING_PART = re.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_QUOTE_EVENT = re.compile(r'\\.|["\n]')
_CLOSER = re.compile(rf"\s*+(?:{ANY_CLOSER}|(```++|~~~++)(?=\s))")
_UNFINISHED_CLOSER = re.compile(r"\s*+(<[^<>\n]{0,41}|[`~]{1,32})?\Z")


class Looping(Exception):
    """The reply repeats its own framing, and would go on until the output limit."""


class Watcher:
    """Follows a reply from its first envelope on, through any prose and envelopes after it."""

    def __init__(self, opened: Opened) -> None:
        self._opened = opened
        self._stage: _Tags | _Json | _Trail | Finder | None = _inside(opened)

    def feed(self, text: str) -> None:
        for start in range(0, len(text), _SLICE):  # so that handing on what is left stays cheap
            rest: str | None = text[start : start + _SLICE]
            while rest is not None:
                rest = self._advance(rest)

    def _advance(self, text: str) -> str | None:
        stage = self._stage
        if stage is None:  # what followed an envelope stayed in doubt too long to keep
            return None
        if isinstance(stage, Finder):
            opened = stage.feed(text)
            if not opened:
                self._stage = stage if stage.waiting <= _LONGEST_WAIT else None
                return None
            self._opened, self._stage = opened, _inside(opened)
            return opened.rest
        rest = stage.feed(text)
        if rest is not None and isinstance(stage, _Trail):
            self._stage = Finder(after_envelope=True, short_wait=_LONGEST_WAIT)
        elif rest is not None:
            self._stage = _Trail(owed=isinstance(stage, _Json), fenced=bool(self._opened.markup.fence))
        return rest


def loops(opened: Opened) -> bool:
    try:
        Watcher(opened).feed(opened.rest)
    except Looping:
        return True
    return False


def _inside(opened: Opened) -> "_Tags | _Json":
    return _Tags(opened.markup.tags) if opened.markup.tags else _Json()


def _count(names: dict[str, int], name: str) -> None:
    count = names.get(name, 0) + 1
    if count > _MOST_NAMINGS:
        raise Looping("a parameter is named a third time within one call")
    if len(names) >= _MOST_NAMES:
        names.clear()
    names[name] = count


def _one_more(extra: int) -> int:
    if extra >= MOST_EXTRA_CLOSERS:
        raise Looping("closing tags repeat")
    return extra + 1


class _Tags:
    """Within an envelope whose parameters are tags."""

    def __init__(self, tags: re.Pattern[str]) -> None:
        self._tags = tags
        self._carry = ""
        self._names: dict[str, int] = {}
        self._extra = 0
        self._in_call = False
        self._in_value = False
        self._is_json: bool | None = False  # None: the value has not begun
        self._in_string = False

    def feed(self, text: str) -> str | None:
        text, at = self._carry + text, 0
        for tag in self._tags.finditer(text):
            start, end = tag.span()
            if start > at:
                self._between(text[at:start])
            at = end
            kind = tag.lastgroup
            if kind == "end" and not self._in_value and not self._in_string:
                return text[at:]
            self._tag(kind, tag)
        last = text.rfind("<", max(at, len(text) - _LONGEST_TAG))
        if last < 0:  # keep an escape whole
            last = len(text) - (len(text) - max(at, len(text.rstrip("\\")))) % 2
        self._between(text[at:last])
        self._carry = text[last:]
        return None

    def _tag(self, kind: str | None, tag: re.Match[str]) -> None:
        if kind == "call":
            self._names.clear()
        if self._in_string:
            return
        if kind == "parameter" or kind == "value":
            if kind == "parameter":
                _count(self._names, tag["parameter"])
            self._in_value, self._is_json, self._extra = True, None, 0
        elif self._in_value:
            self._in_value = kind != "value_end"
            self._is_json, self._extra = self._in_value and bool(self._is_json), 0
        elif kind == "call":
            self._in_call, self._is_json, self._extra = True, None, 0
        elif kind == "call_end" and self._in_call:
            self._in_call = False
        else:
            self._extra = _one_more(self._extra)

    def _between(self, text: str) -> None:
        if text and not text.isspace():
            self._extra = 0
            if self._is_json is None:
                self._is_json = text.lstrip()[0] in "[{"
        if self._is_json:  # tags within a JSON string are data
            for event in _QUOTE_EVENT.findall(text):
                self._in_string = not self._in_string if event == '"' else self._in_string and event != "\n"


class _Json:
    """Within an envelope whose calls are JSON, up to the end of the outermost value."""

    def __init__(self) -> None:
        self._depth = 0
        self._braces = 0
        self._names: tuple[dict[str, int], ...] = ({}, {})  # of the call object, and of its arguments
        self._begun = False
        self._in_string = False
        self._escaped = False
        self._string = ""

    def feed(self, text: str) -> str | None:
        at = 0
        while at < len(text):
            if self._in_string:
                at = self._read_string(text, at)
                continue
            event = _JSON_EVENT.search(text, at)
            if not event:
                break
            at = event.end()
            if event[0] in "<`" and self._begun:
                return text[event.start() :]
            self._event(event[0])
            if self._begun and self._depth <= 0:
                return text[at:]
        return None

    def _read_string(self, text: str, at: int) -> int:
        part = _STRING_PART.match(text, at + self._escaped)
        end = part.end() if part else len(text)
        self._escaped = text.startswith("\\", end)
        self._in_string = not text.startswith('"', end)
        if len(self._string) < _LONGEST_TAG:
            self._string = (self._string + text[at : end + self._escaped])[:_LONGEST_TAG]
        return end + 1

    def _event(self, event: str) -> None:
        if event == '"':
            self._in_string, self._string = True, ""
        elif event == ":" and 0 < self._braces <= len(self._names) and 0 < len(self._string) < _LONGEST_TAG:
            _count(self._names[self._braces - 1], self._string)
            self._string = ""
        elif event in "{[":
            self._depth += 1
            if event == "{":
                self._begun = True
                self._braces += 1
                if 0 < self._braces <= len(self._names):
                    self._names[self._braces - 1].clear()
        elif event in "}]":
            self._depth -= 1
            self._braces -= event == "}"


class _Trail:
    """Among the closers that follow an envelope."""

    def __init__(self, *, owed: bool, fenced: bool) -> None:
        self._extra = -owed
        self._fenced = fenced
        self._carry = ""

    def feed(self, text: str) -> str | None:
        text, at = self._carry + text, 0
        while (closer := _CLOSER.match(text, at)) and (self._fenced or not closer[1]):
            self._fenced = self._fenced and not closer[1]
            self._extra, at = _one_more(self._extra), closer.end()
        if not _UNFINISHED_CLOSER.match(text, at):
            return text[at:]
        self._carry = text[max(at, len(text) - _LONGEST_TAG) :]
        return None
