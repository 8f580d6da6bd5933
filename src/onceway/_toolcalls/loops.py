"""Follows one envelope as it is written, in bounded memory, to notice a model that has begun to loop.

A loop is a parameter named a third time within one call, or more than 16 extra closers in a row.
"""

import re
from collections.abc import Mapping
from typing import Protocol

from onceway._core import regex

MOST_EXTRA_CLOSERS = 16
LONGEST_TAG = 200
_MOST_NAMINGS = 2
_MOST_NAMES = 1024

_JSON_EVENT = regex.compile(r'["{}\[\]:<`]')
_STRING_PART = regex.compile(r'(?:[^"\\]++|\\.)*+', re.DOTALL)
_QUOTE_EVENT = regex.compile(r'\\.|["\n]')


class Looping(Exception):
    """The reply repeats its own framing, and would go on until the output limit."""


class Watch(Protocol):
    owes_closer: bool  # it ends with the last value, before the tag that closes the envelope

    def feed(self, text: str) -> str | None:
        """None while it wants more, and then the text that is left. Raises Looping."""


def _count(names: dict[str, int], name: str) -> None:
    count = names.get(name, 0) + 1
    if count > _MOST_NAMINGS:
        raise Looping("a parameter is named a third time within one call")
    if len(names) >= _MOST_NAMES:
        names.clear()
    names[name] = count


def one_more(extra: int) -> int:
    if extra >= MOST_EXTRA_CLOSERS:
        raise Looping("closing tags repeat")
    return extra + 1


class Tags:
    """Within an envelope whose parameters are tags.

    The groups of `tags` name their kinds: `call`, `parameter` (the group is its name), `value_end`,
    `call_end`, `end`; and, optionally, `value`.
    """

    owes_closer = False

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
        last = text.find("<", max(at, len(text) - LONGEST_TAG))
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
            self._extra = one_more(self._extra)

    def _between(self, text: str) -> None:
        if text and not text.isspace():
            self._extra = 0
            if self._is_json is None:
                self._is_json = text.lstrip()[0] in "[{"
        if self._is_json:  # tags within a JSON string are data
            for event in _QUOTE_EVENT.findall(text):
                self._in_string = not self._in_string if event == '"' else self._in_string and event != "\n"


class Json:
    """Within an envelope whose calls are JSON, up to the end of the outermost value."""

    owes_closer = True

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
        if len(self._string) < LONGEST_TAG:
            self._string = (self._string + text[at : end + self._escaped])[:LONGEST_TAG]
        return end + 1

    def _event(self, event: str) -> None:
        if event == '"':
            self._in_string, self._string = True, ""
        elif event == ":" and 0 < self._braces <= len(self._names) and 0 < len(self._string) < LONGEST_TAG:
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


class Literals:
    """Within calls that are written as code, up to the end of the outermost bracket.

    The groups of `tokens` are `quote`, `open`, `close` and `key`; a call's own keys lie within `depth`
    brackets. `strings` has for each quote a pattern that finds it again, or else an escape.
    """

    owes_closer = True

    def __init__(self, tokens: re.Pattern[str], strings: Mapping[str, re.Pattern[str]], depth: int) -> None:
        self._tokens, self._strings, self._key_depth = tokens, strings, depth
        self._carry = ""
        self._quote = ""
        self._depth = 0
        self._names: dict[str, int] = {}

    def feed(self, text: str) -> str | None:
        text, at = self._carry + text, 0
        while token := self._strings.get(self._quote, self._tokens).search(text, at):
            at = token.end()
            if self._quote:
                self._quote = "" if token[0] == self._quote else self._quote
            elif token.lastgroup == "quote":
                self._quote = token[0]
            elif token.lastgroup == "open":
                self._depth += 1
                if self._depth == self._key_depth:
                    self._names.clear()
            elif token.lastgroup == "close":
                self._depth -= 1
                if self._depth <= 0:
                    return text[at:]
            elif self._depth == self._key_depth:
                _count(self._names, token["key"])
        self._carry = text[max(at, len(text) - LONGEST_TAG) :]
        return None


class Elements:
    """Within an envelope whose values are nested elements.

    The groups of `tags` are `call`, `open` and `close`; the last two hold an element's name.
    """

    owes_closer = False

    def __init__(self, tags: re.Pattern[str], root: str) -> None:
        self._tags, self._root = tags, root
        self._carry = ""
        self._depth = 0  # 1 directly within a call
        self._extra = 0
        self._names: dict[str, int] = {}

    def feed(self, text: str) -> str | None:
        text, at = self._carry + text, 0
        for tag in self._tags.finditer(text):
            at = tag.end()
            if tag.lastgroup == "call":
                self._names.clear()
                self._depth, self._extra = 1, 0
            elif tag.lastgroup == "open":
                if self._depth == 1:
                    _count(self._names, tag["open"])
                self._depth += self._depth > 0
                self._extra = 0
            elif self._depth:
                self._depth -= 1
            elif tag["close"] == self._root:
                return text[at:]
            else:
                self._extra = one_more(self._extra)
        self._carry = text[max(at, len(text) - LONGEST_TAG) :]
        return None
