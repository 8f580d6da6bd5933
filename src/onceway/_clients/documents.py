"""A client's settings file, as keys that can be changed while the rest stays as it was written."""

import re
import unicodedata
from typing import Any, Protocol

Key = tuple[str, ...]


class Unfit(Exception):
    """The text is broken, or has a shape that cannot be edited. The message says where."""


def likely_cause(text: str, error: str) -> str:
    """What text that was pasted from a page or a chat brings along. The line itself may hold a secret."""
    place = re.search(r"line (\d+),? column (\d+)", error)
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :] if place else ""
    if rest.startswith("```"):
        return " Remove the lines of backticks round it."
    if not rest[:1].isascii():
        return (
            f" The character there is a {unicodedata.name(rest[0], 'strange one').lower()}: type a plain one."
        )
    return ""


def is_names(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def with_value(old: Any, key: Key, value: Any) -> Any:
    """A copy of `old`, with `value` under `key`. None takes the key out."""
    if not key:
        return value
    table = dict(old) if isinstance(old, dict) else {}
    table[key[0]] = with_value(table.get(key[0]), key[1:], value)
    return {name: inner for name, inner in table.items() if inner is not None or name != key[0]}


class Document(Protocol):
    """Values go in and come out as plain JSON values. A null is the same as no value."""

    def get(self, key: Key) -> Any:
        """None if there is no such key."""

    def set(self, key: Key, value: Any) -> None:
        """Makes the tables that lead to it."""

    def delete(self, key: Key) -> None:
        """The key is there."""

    def text(self) -> str: ...
