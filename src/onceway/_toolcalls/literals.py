"""Values that are written as literals in some language, and state their types as JSON does."""

import re
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct

from onceway._core import limits
from onceway._toolcalls import strict
from onceway._toolcalls.fault import TOO_DEEP, TWICE, Fault
from onceway._toolcalls.reader import Reader, Value, joined, listed, string, tag

NOT_LITERAL = "a value is not a plain literal"
_BAD_LIST = "a comma or a bracket is missing or out of place"

_SCALAR = tag(r"(-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?|[A-Za-z]++)")
_COMMA, _COLON = tag(","), tag(":")
OPEN_LIST, CLOSE_LIST = tag(r"\["), tag(r"\]")
OPEN_OBJECT, _CLOSE_OBJECT = tag(r"\{"), tag(r"\}")


class Syntax(Struct, frozen=True, kw_only=True):
    string: Callable[[Reader], str | None]  # reads a string, if one is next
    spellings: Mapping[str, str]  # other words for JSON's
    bare_key: re.Pattern[str] | None = None
    trailing_comma: bool = False

    def items(self, reader: Reader, closer: re.Pattern[str]) -> Iterator[None]:
        """Stops at each item of a list for the caller to read it, and reads through the closer."""
        if reader.take(closer):
            return
        while True:
            yield
            if reader.take(closer):
                return
            reader.expect(_COMMA, _BAD_LIST)
            if self.trailing_comma and reader.take(closer):
                return

    def members(
        self, reader: Reader, key: Callable[[Reader], str], closer: re.Pattern[str], depth: int = 1
    ) -> Value:
        """Reads an object through its closer. `key` reads a key and the sign that follows it."""
        members: dict[str, Value] = {}
        for _ in self.items(reader, closer):
            start = reader.skip_blanks()
            name = key(reader)
            if name in members:
                raise Fault(TWICE, start, name)
            members[name] = self._value(reader, depth)
        return joined(members.items())

    def object(self, reader: Reader, depth: int = 1) -> Value:
        """Reads what follows an opening brace."""
        return self.members(reader, self._key, _CLOSE_OBJECT, depth)

    def _key(self, reader: Reader) -> str:
        key = self.string(reader)
        if key is None:
            bare = self.bare_key and reader.take(self.bare_key)
            if not bare:
                raise reader.fault("a key is missing or damaged")
            key = bare[1]
        reader.expect(_COLON, "a key has no value")
        return key

    def _value(self, reader: Reader, depth: int) -> Value:
        if (text := self.string(reader)) is not None:
            return string(text)
        if scalar := reader.take(_SCALAR):
            source = self.spellings.get(scalar[1], scalar[1])
            if source.isalpha() and source not in ("true", "false", "null"):
                raise Fault(NOT_LITERAL, scalar.start(1), source)
            return Value(strict.parse(source, scalar.start(1)), source)
        if depth >= limits.NESTING:
            raise Fault(TOO_DEEP, reader.at)
        if reader.take(OPEN_LIST):
            return listed([self._value(reader, depth + 1) for _ in self.items(reader, CLOSE_LIST)])
        reader.expect(OPEN_OBJECT, NOT_LITERAL)
        return self.object(reader, depth + 1)
