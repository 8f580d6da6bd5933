"""What every markup reads an envelope with."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import Struct

from onceway._core import regex
from onceway._toolcalls import strict
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import BAD_TAG, NO_CALLS, NOT_NAMED, NOT_OFFERED, Fault

NO_ROOT_CLOSER = "missing-root-closer"
"""The reply stops after a closed call."""

_BLANKS = regex.compile(r"\s*+")
END = regex.compile(r"\s*+\Z")

# Given the prose after an envelope, where it seems to close again. It may have ended within a value.
Guard = Callable[[str], int | None]


class Value(Struct):
    """A JSON value with its text, which is what the client gets, so that no number is respelt."""

    data: Any
    source: str


class Found(Struct):
    """A call that has been read, and not yet judged."""

    name: str
    arguments: Value
    offset: int | None


class Reader:
    """A place in a reply, with the calls read so far and the departures that it took to read them."""

    def __init__(self, text: str, at: int, catalogue: Catalogue) -> None:
        self.text = text
        self.at = at
        self.catalogue = catalogue
        self.calls: list[Found] = []
        self.rules: dict[str, None] = {}
        self.guards: dict[Guard, None] = {}
        self.ends_answer = False  # no prose may follow the envelope

    def allow(self, rule: str) -> None:
        self.rules[rule] = None

    def guard(self, guard: Guard) -> None:
        self.guards[guard] = None

    def sees(self, pattern: re.Pattern[str]) -> bool:
        return pattern.match(self.text, self.at) is not None

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        found = pattern.match(self.text, self.at)
        if found:
            self.at = found.end()
        return found

    def expect(self, pattern: re.Pattern[str], otherwise: str) -> re.Match[str]:
        found = self.take(pattern)
        if not found:
            raise self.fault(otherwise)
        return found

    def close_root(self, closer: re.Pattern[str]) -> None:
        """Reads the end of the tag around all calls, which a reply that stops here may lack."""
        if not self.calls:
            raise self.fault(NO_CALLS if self.sees(closer) else BAD_TAG)
        if not self.take(closer):
            self.expect(END, BAD_TAG)
            self.allow(NO_ROOT_CLOSER)

    def skip_blanks(self) -> int:
        self.take(_BLANKS)
        return self.at

    def json(self) -> Value:
        start = self.skip_blanks()
        data, self.at = strict.read(self.text, start)
        return Value(data, self.text[start : self.at])

    def fields(self, name: str, offset: int) -> dict[str, Any]:
        """The fields of the tool that a call names."""
        if name not in self.catalogue:
            raise Fault(NOT_OFFERED if name else NOT_NAMED, offset, name)
        return self.catalogue.fields(name)

    def fault(self, reason: str) -> Fault:
        """A fault at the next thing to read."""
        at = self.skip_blanks()
        if at == len(self.text):
            return Fault("the reply stops before its envelope is closed", at)
        return Fault(reason, at, self.text[at : at + 80])


def tag(source: str) -> re.Pattern[str]:
    """A pattern for the next tag: whitespace between tags is free."""
    return regex.compile(rf"\s*+(?:{source})")


def token(literal: str) -> re.Pattern[str]:
    return tag(re.escape(literal))


def balanced(*pairs: tuple[str, str]) -> Guard:
    """The prose may not hold more of a closer than of its opener."""

    def extra_closer(prose: str) -> int | None:
        return next((prose.rfind(end) for start, end in pairs if prose.count(end) > prose.count(start)), None)

    return extra_closer


def string(text: str) -> Value:
    return Value(text, strict.quote(text))


def joined(values: Iterable[tuple[str, Value]]) -> Value:
    """The object that has these members."""
    data, members = {}, []
    for name, value in values:
        data[name] = value.data
        members.append(f"{strict.quote(name)}:{value.source}")
    return Value(data, f"{{{','.join(members)}}}")


def listed(values: Iterable[Value]) -> Value:
    """The array that has these items."""
    items = list(values)
    return Value([item.data for item in items], f"[{','.join([item.source for item in items])}]")
