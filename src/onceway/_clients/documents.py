"""A client's settings file, as keys that can be changed while the rest stays as it was written."""

from typing import Any, Protocol

Key = tuple[str, ...]


class Unfit(Exception):
    """The text is broken, or has a shape that cannot be edited. The message says where."""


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
