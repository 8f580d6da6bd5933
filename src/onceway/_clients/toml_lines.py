"""TOML, edited statement by statement.

tomlkit, given a whole file, parts a comment from its table and can put a key into the wrong table where
keys are dotted. So it only ever sees one statement here.
"""

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import tomlkit

from onceway._clients.documents import Key, Unfit
from onceway._core.shapes import at

_LINES = re.compile(r".*\n|.+")
_KEY = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^=])*+""")


@dataclass(frozen=True)
class _Statement:
    """A header, a key with its value, a comment or a blank line."""

    text: str
    table: Key
    key: Key = ()  # within the table
    header: bool = False

    @property
    def path(self) -> Key:
        return self.table + self.key


class TomlLines:
    def __init__(self, text: str) -> None:
        self._values, self._statements = _parsed(text), _split(text)

    def get(self, key: Key) -> Any:
        return at(self._values, *key)

    def set(self, key: Key, value: Any) -> None:
        for length in range(1, len(key)):
            if not isinstance(self.get(key[:length]), dict | None):
                raise Unfit(f"`{'.'.join(key[:length])}` is not a table")
        if (place := self._holder(key)) is not None:
            self._rewrite(place, key, value)
        elif isinstance(value, dict):
            self._merge(key, value)
        else:
            self.delete(key)
            self._insert(key, value)

    def delete(self, key: Key) -> None:
        place = self._holder(key)
        if place is not None and self._statements[place].path != key:
            self._rewrite(place, key, None)
            return
        self._drop(lambda each: _starts(each.path, key))
        parent = key[:-1]
        if self.get(parent) and not any(each.key and each.table == parent for each in self._statements):
            self._drop(lambda each: each.header and each.path == parent)  # its inner tables imply it

    def text(self) -> str:
        return "".join(each.text for each in self._statements)

    def _drop(self, unwanted: Callable[[_Statement], bool]) -> None:
        """Comments stay. A header takes the blank line above it along."""
        kept: list[str] = []
        for each in self._statements:
            if not ((each.key or each.header) and unwanted(each)):
                kept.append(each.text)
            elif each.header and kept and not kept[-1].strip():
                kept.pop()
        self._load(kept)

    def _holder(self, key: Key) -> int | None:
        """The statement that gives `key` its value, or has it in an inline table."""
        places = (
            place for place, each in enumerate(self._statements) if each.key and _starts(key, each.path)
        )
        return next(places, None)

    def _merge(self, key: Key, table: dict[str, Any]) -> None:
        if not isinstance(self.get(key), dict):
            self.delete(key)
        for name in (self.get(key) or {}).keys() - table.keys():
            self.delete((*key, name))
        for name, value in table.items():
            if self.get((*key, name)) != value:
                self.set((*key, name), value)

    def _rewrite(self, place: int, key: Key, value: Any) -> None:
        statement = self._statements[place]
        value = _changed(self.get(statement.path), key[len(statement.path) :], value)
        name = _key_text(statement.text)
        document = tomlkit.parse(f"value{statement.text.removeprefix(name)}")
        document["value"] = _item(value)
        self._splice(place, place + 1, name + document.as_string().removeprefix("value"))

    def _insert(self, key: Key, value: Any) -> None:
        """After the last key of its table, or else under a new header at the end."""
        table, statements = key[:-1], self._statements
        for place, each in reversed([*enumerate(statements, 1)]):
            if (each.key or each.header) and _starts(table, each.table) and _starts(each.path, table):
                self._splice(place, place, _line(key[len(each.table) :], value))
                return
        if table:
            gap = "\n" if statements else ""
            self._splice(
                len(statements), len(statements), f"{gap}[{_dotted(table)}]\n{_line(key[-1:], value)}"
            )
            return
        # The comments right above the first header are its own. `#:schema` must stay on top.
        top = [each.text for each in statements if not each.table]
        ends = [place for place, text in enumerate(top, 1) if not text.strip() or text.startswith("#:")]
        place = len(top) if len(top) == len(statements) else max(ends, default=0)
        self._splice(place, place, _line(key, value))

    def _splice(self, start: int, end: int, new: str) -> None:
        texts = [each.text for each in self._statements]
        gap = "\n" if start and not texts[start - 1].endswith("\n") else ""
        self._load([*texts[:start], gap + new, *texts[end:]])

    def _load(self, texts: list[str]) -> None:
        text = "".join(texts)
        self._values, self._statements = _parsed(text), _split(text)


def _parsed(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise Unfit(f"it is not valid TOML ({error})") from None


def _split(text: str) -> list[_Statement]:
    """A statement is the fewest lines that are valid by themselves."""
    statements: list[_Statement] = []
    lines = ""
    for line in _LINES.findall(text):
        lines += line
        with suppress(tomllib.TOMLDecodeError):
            statements.append(_statement(lines, statements[-1].table if statements else ()))
            lines = ""
    return statements


def _statement(text: str, table: Key) -> _Statement:
    if not (values := tomllib.loads(text)):
        return _Statement(text, table)
    if text.lstrip().startswith("["):
        return _Statement(text, _names(values), header=True)
    return _Statement(text, table, _names(tomllib.loads(f"{_key_text(text)}= 0")))


def _key_text(statement: str) -> str:
    return found[0] if (found := _KEY.match(statement)) else ""


def _names(nested: Any) -> Key:
    if not nested or not isinstance(nested, dict):
        return ()
    [(name, inner)] = nested.items()
    return (name, *_names(inner))


def _starts(key: Key, start: Key) -> bool:
    return key[: len(start)] == start


def _changed(old: Any, key: Key, value: Any) -> Any:
    """`old`, with `value` under `key`. None takes the key out."""
    if not key:
        return value
    table = {**(old or {}), key[0]: _changed((old or {}).get(key[0]), key[1:], value)}
    return {name: inner for name, inner in table.items() if inner is not None}


def _item(value: Any) -> Any:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_item, value))
        return array
    if not isinstance(value, dict):
        return tomlkit.item(value)
    table = tomlkit.inline_table()
    table.update({name: _item(inner) for name, inner in value.items()})
    return table


def _dotted(key: Key) -> str:
    return tomlkit.key(key).as_string()


def _line(key: Key, value: Any) -> str:
    return f"{_dotted(key)} = {_item(value).as_string()}\n"
