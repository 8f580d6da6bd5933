"""TOML as a document, edited with tomlkit. An edit stands only if the text then says what it should.

tomlkit counts the comments above a header to the table before it. So a new key goes in above those, a new
table goes to the end of the file, and a table that is deleted leaves its comments.
"""

import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit import items
from tomlkit.container import Container
from tomlkit.exceptions import TOMLKitError

from onceway._clients.documents import Key, Unfit, likely_cause, with_value
from onceway._core.shapes import at

_Entry = tuple[items.Key | None, items.Item]


class Toml:
    def __init__(self, text: str) -> None:
        try:
            self._text, self._values = text, tomllib.loads(text)
        except (ValueError, RecursionError) as error:
            raise Unfit(
                f"it is not valid TOML ({error}).{likely_cause(text, str(error))}".removesuffix(".")
            ) from None

    def get(self, key: Key) -> Any:
        return at(self._values, *key)

    def set(self, key: Key, value: Any) -> None:
        for length in range(1, len(key)):
            if not isinstance(self.get(key[:length]), dict | None):
                raise Unfit(f"`{'.'.join(key[:length])}` is not a table")
        if value and isinstance(value, dict) and isinstance(self.get(key), dict | None):
            for name, inner in value.items():
                self.set((*key, name), inner)
            for name in self.get(key).keys() - value.keys():
                self.delete((*key, name))
        elif self.get(key) != value or type(self.get(key)) is not type(value):
            self._adopt(self._with(key, value), key, value)

    def delete(self, key: Key) -> None:
        self._adopt(self._without(key), key, None)

    def text(self) -> str:
        return self._text

    def _with(self, key: Key, value: Any) -> Iterator[str]:
        """Ways to write it, the tidiest first. Which are valid depends on how its tables are written."""
        if rewritten := self._rewritten(key, value):
            yield rewritten
        if self.get(key) is not None:
            self.delete(key)
        text = self._text if self._text.endswith("\n") or not self._text else f"{self._text}\n"
        for length in reversed(range(len(key))):
            document = tomlkit.parse(text)
            if (table := _headed(document, key[:length])) is not None:
                table.body.insert(_after_keys(table), tomlkit.parse(_line(key[length:], value)).body[0])
                yield document.as_string()
            elif length == len(key) - 1:
                gap = "\n" if text and not text.endswith("\n\n") else ""
                yield f"{text}{gap}[{tomlkit.key(key[:-1]).as_string()}]\n{_line(key[-1:], value)}"

    def _without(self, key: Key) -> Iterator[str]:
        document = tomlkit.parse(self._text)
        _drop(document, key)
        text = document.as_string()
        ends_blank = f"\n{text}".endswith("\n\n") and not self._text.endswith("\n\n")
        yield text[:-1] if ends_blank else text
        yield self._rewritten(key, None)

    def _rewritten(self, key: Key, value: Any) -> str:
        """With the line changed that gives `key` its value, or has it in an inline table. Else empty."""
        document = tomlkit.parse(self._text)
        for path, holder, item in _walk(document):
            if key[: len(path)] == path and not isinstance(item, items.Table | items.AoT):
                holder[path[-1]] = inline(with_value(self.get(path), key[len(path) :], value))
                return document.as_string()
        return ""

    def _adopt(self, texts: Iterable[str], key: Key, value: Any) -> None:
        wanted = _leaves(with_value(self._values, key, value))
        with suppress(TOMLKitError):
            for text in texts:
                with suppress(tomllib.TOMLDecodeError):
                    if _leaves(values := tomllib.loads(text)) == wanted and at(values, *key) == value:
                        self._text, self._values = text, values
                        return
        raise Unfit(f"it is laid out in a way that lets no program change `{'.'.join(key)}` alone")


def _walk(container: Container, above: Key = ()) -> Iterator[tuple[Key, Container, items.Item]]:
    for name, item in container.body:
        if name is not None:
            yield (*above, name.key), container, item
            if isinstance(item, items.Table):
                yield from _walk(item.value, (*above, name.key))


def _headed(document: Container, key: Key) -> Container | None:
    """The table that has this header. The empty key is the top of the file."""
    tables = (item for path, _, item in _walk(document) if path == key and isinstance(item, items.Table))
    return next((table.value for table in tables if not table.is_super_table()), None) if key else document


def _after_keys(table: Container) -> int:
    """Without keys, the comments right above the next header are its own. `#:schema` must stay on top."""
    headers = (place for place, entry in enumerate(table.body) if _is_header(entry))
    own = list(enumerate(table.body[: next(headers, None)], 1))
    keys = [place for place, (name, _) in own if name is not None]
    if keys or not isinstance(table, tomlkit.TOMLDocument):
        return max(keys, default=0)
    ends = [place for place, (_, item) in own if item.as_string().strip()[:2] in ("", "#:")]
    return len(own) if len(own) == len(table.body) else max(ends, default=0)


def _is_header(entry: _Entry) -> bool:
    name, item = entry
    return name is not None and isinstance(item, items.Table | items.AoT) and not name.is_dotted()


def _drop(container: Container, key: Key) -> None:
    for place, (name, item) in reversed(list(enumerate(container.body))):
        if name is None or name.key != key[0]:
            continue
        if len(key) == 1:
            container.body[place : place + 1] = _comments(item)
        elif isinstance(item, items.Table):
            _drop(item.value, key[1:])
            implied = item.is_super_table() or [other for other, _ in container.body].count(name) > 1
            if implied and all(inner is None for inner, _ in item.value.body):
                container.body[place : place + 1] = item.value.body


def _comments(item: items.Item) -> list[_Entry]:
    """Those on lines of their own within a table, each with the blank lines after it."""
    if isinstance(item, items.AoT):
        return [comment for table in item.body for comment in _comments(table)]
    kept: list[_Entry] = []
    for name, inner in item.value.body if isinstance(item, items.Table) else ():
        if name is not None:
            kept += _comments(inner)
        elif kept or isinstance(inner, items.Comment):
            kept.append((None, inner))
    return kept


def _leaves(value: Any, path: Key = ()) -> dict[Key, str]:
    """An empty table counts as none, since the last of a table's dotted keys takes it along."""
    if not isinstance(value, dict):
        return {path: repr(value)}
    return {key: leaf for name in value for key, leaf in _leaves(value[name], (*path, name)).items()}


def inline(value: Any) -> items.Item:
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(inline, value))
        return array
    if not isinstance(value, dict):
        item: items.Item = tomlkit.item(value)
        return item
    table = tomlkit.inline_table()
    table.update({name: inline(inner) for name, inner in value.items()})
    return table


def _line(key: Key, value: Any) -> str:
    return f"{tomlkit.key(key).as_string()} = {inline(value).as_string()}\n"
