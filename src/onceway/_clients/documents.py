"""A client's settings file, as keys that can be changed while the rest stays as it was written."""

from collections.abc import MutableMapping
from typing import Any, Protocol

import tomlkit
from tomlkit.exceptions import TOMLKitError

Key = tuple[str, ...]


class Unfit(Exception):
    """The text is broken, or has a shape that cannot be edited. The message says where."""


class Document(Protocol):
    """Values go in and come out as plain JSON values. A null is the same as no value."""

    def get(self, key: Key) -> Any:
        """None if there is no such key."""

    def set(self, key: Key, value: Any) -> None:
        """Makes the tables that lead to it."""

    def delete(self, key: Key) -> None:
        """The key is there."""

    def text(self) -> str: ...


class Toml:
    def __init__(self, text: str) -> None:
        try:
            self._root = tomlkit.parse(text)
        except TOMLKitError as error:
            raise Unfit(f"it is not valid TOML ({error})") from None

    def get(self, key: Key) -> Any:
        value: Any = self._root.unwrap()
        for name in key:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def set(self, key: Key, value: Any) -> None:
        table, depth = self._deepest(key)
        for name in reversed(key[depth + 1 :]):
            value = {name: value}
        table[key[depth]] = value

    def delete(self, key: Key) -> None:
        del self._deepest(key)[0][key[-1]]

    def text(self) -> str:
        return self._root.as_string()

    def _deepest(self, key: Key) -> tuple[MutableMapping[str, Any], int]:
        """The last table that exists on the way to `key`, and how many names led to it."""
        table: Any = self._root
        for depth, name in enumerate(key[:-1]):
            if name not in table:
                return table, depth
            if not isinstance(table := table[name], MutableMapping):
                raise Unfit(f"`{'.'.join(key[: depth + 1])}` is not a table")
        return table, len(key) - 1
