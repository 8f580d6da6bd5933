"""Change values in YAML by splicing its text, so that every other byte stays.

A library's round trip indents the whole file anew, and drops the comments after a key that goes.
Each change is parsed again, and stands only if it changed that one value.
"""

import re
from typing import Any

from onceway._clients.documents import Unfit
from onceway._clients.harness.yaml_nodes import (
    Entry,
    Node,
    block,
    comments,
    copied,
    flow,
    is_js,
    line_start,
    load,
)

Place = tuple[str | int, ...]

_BLANK_REST = re.compile(r"[ \t]*(?:\r\n?|\n|\Z)")


class YamlText:
    def __init__(self, text: str) -> None:
        self.text = text
        self._value, self._root = load(text)

    def get(self, place: Place) -> Any:
        value = self._value
        for name in place:
            if isinstance(value, list) and isinstance(name, int):
                value = value[name]
            else:
                value = value.get(name) if isinstance(value, dict) else None
        return copied(value)

    def set(self, place: Place, value: Any) -> None:
        if not place:
            return self._set_root(value)
        above, name = place[:-1], place[-1]
        if not self.get(above) and self.get(above) in (None, {}):
            return self.set(above, {name: value})
        table = self._collection(above, dict)
        entry = next((each for each in table.entries if each.name == name), None)
        expected = self.get(above) | {name: value}
        if entry:
            new = _rendered({name: value}, table)
            return self._splice(entry.start, entry.node.end, new, above, expected)
        return self._append(table, {name: value}, above, expected)

    def extend(self, place: Place, items: list[Any]) -> None:
        if self.get(place) in (None, []):
            return self.set(place, items)
        return self._append(self._collection(place, list), items, place, self.get(place) + items)

    def delete(self, place: Place) -> None:
        above, name = place[:-1], place[-1]
        expected = self.get(above)
        holder = self._collection(above, type(expected))
        del expected[name]
        if not expected:
            return self.set(above, expected)
        index = holder.entries.index(self._entry(holder, place))
        return self._splice(*self._extent(holder, index), "", above, expected)

    def _set_root(self, value: Any) -> None:
        root, new = self._root, block(value)
        if root and root.start < root.end:
            self._splice(root.start, root.end, new.replace("\n", "\n" + " " * root.column), (), value)
        else:
            gap = "\n" if self.text and not self.text.endswith("\n") else ""
            self._splice(len(self.text), len(self.text), f"{gap}{new}\n", (), value)

    def _append(self, holder: Node, more: Any, place: Place, expected: Any) -> None:
        new, at = _rendered(more, holder), holder.entries[-1].node.end
        if holder.flow:
            return self._splice(at, at, f", {new}", place, expected)
        # Comments that are indented under the last entry stay with it.
        tail = re.compile(rf"[^\r\n]*(?:\r?\n {{{holder.column + 1},}}#[^\r\n]*)*").match(self.text, at)
        at = tail.end() if tail else at
        return self._splice(at, at, f"\n{' ' * holder.column}{new}", place, expected)

    def _extent(self, holder: Node, index: int) -> tuple[int, int]:
        """What goes with an entry that is not the only one."""
        entries, start = holder.entries, holder.entries[index].start
        end, line = entries[index].node.end, line_start(self.text, start)
        if holder.flow and index:
            return entries[index - 1].node.end, end
        if holder.flow or self.text[line:start].strip():
            return start, entries[index + 1].start
        blank = _BLANK_REST.match(self.text, end)
        return (line, blank.end()) if blank else (start, end)

    def _collection(self, place: Place, kind: type) -> Node:
        node = self._root
        for depth in range(len(place) + 1):
            if is_js(self.get(place[:depth])):
                raise Unfit(f"{_named(place[:depth])} is a !!js expression, which set-up never evaluates")
        for depth in range(len(place)):
            node = node and self._entry(node, place[: depth + 1]).node
        if node is None or node.kind is not kind:
            shape = "list" if kind is list else "mapping"
            raise Unfit(f"{_named(place)} is not a {shape}, or stands for an anchor elsewhere in the file")
        return node

    def _entry(self, holder: Node, place: Place) -> Entry:
        for entry in holder.entries:
            if entry.name == place[-1]:
                return entry
        raise Unfit(f"{_named(place)} comes from an anchor elsewhere in the file")

    def _splice(self, start: int, end: int, new: str, place: Place, expected: Any) -> None:
        # Comments within what is replaced move to the lines above it.
        line = line_start(self.text, start)
        indent = " " * (len(self.text[line:end]) - len(self.text[line:end].lstrip(" ")))
        moved = "".join(f"{indent}{each}\n" for each in comments(self.text, self._root, start, end))
        text = self.text[:line] + moved + self.text[line:start] + new + self.text[end:]
        try:
            value, root = load(text)
        except Unfit:
            value = root = None
        if value != _with(self._value, place, expected):
            raise Unfit(f"{_named(place)} cannot be changed alone, as when it is shared through an anchor")
        self.text, self._value, self._root = text, value, root


def _rendered(entries: Any, holder: Node) -> str:
    if holder.flow:
        return flow(entries)[1:-1]
    return block(entries).replace("\n", "\n" + " " * holder.column)


def _with(whole: Any, place: Place, value: Any) -> Any:
    if not place:
        return value
    changed = whole.copy()
    changed[place[0]] = _with(whole[place[0]], place[1:], value)
    return changed


def _named(place: Place) -> str:
    if not place:
        return "its list of rows"
    row, *rest = place
    return f"{f'`{_dotted(rest)}` in ' if rest else ''}row {int(row) + 1}"


def _dotted(names: list[str | int]) -> str:
    return ".".join(map(str, names))
