"""JSON with comments and trailing commas, edited in place so that all else stays as it was written."""

import json
import re
from dataclasses import dataclass
from typing import Any

from onceway._clients.documents import Key, Unfit, is_names, likely_cause
from onceway._core.shapes import at

_STRING = r'("(?:[^"\\\n]|\\.)*+")'
_COMMENTS = re.compile(rf"{_STRING}|//[^\r\n]*|/\*[\s\S]*?\*/")
_LAST_COMMAS = re.compile(rf"{_STRING}|,(?=\s*+[}}\]])")
_NEXT = re.compile(r"[^\s,:]")
_COMMA = re.compile(r"\s*+,")
_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r'^[ \t]+(?=")', re.MULTILINE)


@dataclass(frozen=True)
class _Item:
    """A member of an object, or an element of a list, with its places in the text."""

    name: str | None
    value: Any
    start: int
    value_start: int
    end: int


class Jsonc:
    def __init__(self, text: str) -> None:
        self._load(text if _blanked(_COMMENTS, text).strip() else f"{_ended(text)}{{}}\n")

    def get(self, key: Key) -> Any:
        return at(self._root.value, *key)

    def set(self, key: Key, value: Any) -> None:
        item, depth = self._deepest(key)
        missing = key[depth:]
        if missing and isinstance(item.value, dict):
            self._append(item, missing[0], _nested(missing[1:], value))
        elif missing and item.value is not None:
            raise Unfit(f"`{'.'.join(key[:depth])}` is not an object")
        elif is_names(item.value) and is_names(value):
            self._revise(key, value)
        else:
            self._replace(item, _nested(missing, value))

    def delete(self, key: Key) -> None:
        """Also the earlier members of that name, which the last one hid."""
        while (found := self._deepest(key))[1] == len(key):
            self._remove(self._deepest(key[:-1])[0], found[0])

    def text(self) -> str:
        return self._text

    def _load(self, text: str) -> None:
        """`_bare` has blanks for comments, and `_strict` for trailing commas too. Places agree in all."""
        self._text, self._bare = text, _blanked(_COMMENTS, text)
        self._strict = _blanked(_LAST_COMMAS, self._bare)
        try:
            value = json.loads(self._strict)
        except (ValueError, RecursionError) as error:
            raise Unfit(
                f"it is not valid JSON ({error}).{likely_cause(text, str(error))}".removesuffix(".")
            ) from None
        if not isinstance(value, dict):
            raise Unfit("it does not hold a JSON object")
        start = self._next(0)
        self._root = _Item(None, value, start, start, len(self._strict.rstrip()))

    def _next(self, place: int) -> int:
        found = _NEXT.search(self._strict, place)
        return found.start() if found else len(self._strict)

    def _items(self, holder: _Item) -> list[_Item]:
        decode, items, end = json.JSONDecoder().raw_decode, [], holder.value_start + 1
        while (start := self._next(end)) < holder.end - 1:
            name, end = decode(self._strict, start) if isinstance(holder.value, dict) else (None, start)
            value, end = decode(self._strict, value_start := self._next(end))
            items.append(_Item(name, value, start, value_start, end))
        return items

    def _deepest(self, key: Key) -> tuple[_Item, int]:
        """The last item that exists on the way to `key`, and how many names led to it."""
        item = self._root
        for depth, name in enumerate(key):
            if not isinstance(item.value, dict) or name not in item.value:
                return item, depth
            item = [each for each in self._items(item) if each.name == name][-1]
        return item, len(key)

    def _revise(self, key: Key, wanted: list[str]) -> None:
        """Word by word, so that the comments between them stay."""
        for place in reversed(range(len(self.get(key)))):
            if (items := self._items(holder := self._deepest(key)[0]))[place].value not in wanted:
                self._remove(holder, items[place])
        for word in wanted:
            if word not in self.get(key):
                self._append(self._deepest(key)[0], None, word)
        if self.get(key) != wanted:  # the order differs
            self._replace(self._deepest(key)[0], wanted)

    def _replace(self, item: _Item, value: Any) -> None:
        self._splice((item.value_start, item.end, self._written(value, self._indent(item.start))))

    def _append(self, holder: _Item, name: str | None, value: Any) -> None:
        items, close = self._items(holder), holder.end - 1
        label = "" if name is None else f"{_dumped(name)}: "
        if items and "\n" not in self._text[holder.value_start : close]:
            self._splice((items[-1].end, items[-1].end, f", {label}{_dumped(value)}"))
            return
        outer, place = self._indent(holder.value_start), len(self._text[:close].rstrip())
        own_line = items and "\n" in self._text[holder.value_start : items[-1].start]
        indent = self._indent(items[-1].start) if own_line else outer + self._step
        trailing = items and _COMMA.match(self._bare, items[-1].end)
        line = f"\n{indent}{label}{self._written(value, indent)}{',' if trailing else ''}"
        ending = "" if "\n" in self._text[place:close] else f"\n{outer}"
        comma = [(items[-1].end, items[-1].end, ",")] if items and not trailing else []
        self._splice(*comma, (place, place, line + ending))

    def _remove(self, holder: _Item, item: _Item) -> None:
        earlier = [each for each in self._items(holder) if each.start < item.start]
        comma = _COMMA.match(self._bare, item.end) or (earlier and _COMMA.match(self._bare, earlier[-1].end))
        start = len(self._text[: item.start].rstrip())
        rest_of_line = self._bare[item.end :].partition("\n")[0]
        if rest_of_line.strip(", \t\r") and "\n" in self._text[start : item.start]:
            start = item.start  # what follows must not end up behind a comment
        cuts = [(start, item.end, ""), *([(comma.end() - 1, comma.end(), "")] if comma else [])]
        inside = self._text[holder.value_start + 1 : start] + self._text[item.end : holder.end - 1]
        empty = [(holder.value_start + 1, holder.end - 1, "")]
        self._splice(*(sorted(cuts) if inside.strip(", \t\r\n") else empty))

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        text = self._text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)

    def _indent(self, place: int) -> str:
        found = _INDENT.match(self._text, self._text.rfind("\n", 0, place) + 1)
        return found[0] if found else ""

    @property
    def _step(self) -> str:
        return found[0] if (found := _FIRST_INDENT.search(self._text)) else "  "

    def _written(self, value: Any, indent: str) -> str:
        return _dumped(value, self._step).replace("\n", f"\n{indent}")


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


def _ended(text: str) -> str:
    return f"{text.rstrip()}\n" if text.strip() else ""


def _dumped(value: Any, step: str | None = None) -> str:
    """Letters stay as they are, since OpenCode reads a path from the text before it parses it."""
    return json.dumps(value, indent=step, ensure_ascii=False).encode(errors="backslashreplace").decode()


def _nested(names: Key, value: Any) -> Any:
    return {names[0]: _nested(names[1:], value)} if names else value
