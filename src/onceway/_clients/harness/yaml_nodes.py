"""Read Harness's YAML: what its values are, and where in the text each one stands. Nothing is evaluated."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.representer import SafeRepresenter

from onceway._clients.documents import Unfit

_JS_TAG, _JS_KEY = "tag:yaml.org,2002:js", "__jsExpr"
_UNFOLDED = 1_000_000
# Harness takes these, and the library does not.
_TRAILING_TABS = re.compile(r"\t[ \t]*(?=#|\r?$)", re.MULTILINE)
_QUOTED = re.compile(r""" ?["'](?!(?:<[a-z ]+>|\\?.)').*""", re.DOTALL)  # but for a sign, or a token's kind
_COLON = re.compile(r"(?:[ \t]*:)?")
_COMMENT = re.compile(r"(?<!\S)#[^\r\n]*")


def js(expression: str) -> dict[str, str]:
    """A `!!js` value, in the form that Harness itself holds one in."""
    return {_JS_KEY: expression}


def is_js(value: object) -> bool:
    return isinstance(value, dict) and list(value) == [_JS_KEY]


@dataclass
class Node:
    """A span of the text. `end` is just after its last character, so later comments are outside it."""

    start: int
    end: int
    column: int
    kind: type | None = None  # dict, list, or None for a scalar or an alias
    flow: bool = False
    entries: list["Entry"] = field(default_factory=list)


@dataclass
class Entry:
    name: str | int
    start: int  # of its key, or its dash
    node: Node


class _Constructor(SafeConstructor):
    pass


class _Representer(SafeRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def table(self, data: dict[str, Any]) -> Any:
        if is_js(data):
            return self.represent_scalar(_JS_TAG, data[_JS_KEY], style="'")
        return self.represent_mapping("tag:yaml.org,2002:map", list(data.items()))


_Constructor.add_constructor(_JS_TAG, lambda constructor, node: js(constructor.construct_scalar(node)))
# Harness reads no dates.
for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_scalar)
_Representer.add_representer(dict, _Representer.table)


@lru_cache(maxsize=32)
def load(text: str) -> tuple[Any, Node | None]:
    """Set-up reads one text many times, and the parser is slow. The result is shared: never change it."""
    text = _TRAILING_TABS.sub(lambda blanks: " " * len(blanks[0]), text)
    try:
        with warnings.catch_warnings(action="ignore"):  # one about a reused anchor quotes both lines
            value = copied(_yaml().load(text if text.endswith("\n") else f"{text}\n"))  # as Harness does
        stream = _yaml().parse(text)
        first = next((event for event in stream if isinstance(event, events.NodeEvent)), None)
        return value, _node(first, stream, text) if first else None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        # The library's own message quotes the line, and its cause a word of it. Either may be a key.
        mark = getattr(error, "problem_mark", None)
        cause = _QUOTED.sub("", str(getattr(error, "problem", None) or "it cannot be parsed"))
        raise Unfit(f"it is not valid YAML ({f'line {mark.line + 1}: ' if mark else ''}{cause})") from None


def comments(text: str, root: Node | None, start: int, end: int) -> list[str]:
    """Those in a span of the text."""
    scalars = list(_scalars(root)) if root else []
    found = []
    while mark := _COMMENT.search(text, start, end):
        inside = next((each for each in scalars if each.start <= mark.start() < each.end), None)
        start = inside.end if inside else mark.end()
        found += [] if inside else [mark[0]]
    return found


def _scalars(node: Node) -> Iterator[Node]:
    if node.kind is None:
        yield node
    for entry in node.entries:
        yield from _scalars(entry.node)


def block(value: object) -> str:
    yaml, out = _yaml(), io.StringIO()
    yaml.default_flow_style, yaml.width, yaml.allow_unicode = False, _UNFOLDED, True
    yaml.dump(value, out)
    return out.getvalue().rstrip("\n")


def flow(value: Any) -> str:
    """As JSON, but for `!!js`."""
    if is_js(value):
        return f"!!js {flow(value[_JS_KEY])}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(name)}: {flow(each)}" for name, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    return json.dumps(value, ensure_ascii=False, default=str)


def copied(value: Any) -> Any:
    """Unlike in a deep copy, what an anchor and its aliases share comes apart."""
    if isinstance(value, dict):
        return {name: copied(each) for name, each in value.items()}
    return [copied(each) for each in value] if isinstance(value, list) else value


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor, yaml.Representer = _Constructor, _Representer
    return yaml


def _node(event: Any, stream: Iterator[Any], text: str) -> Node:
    node = Node(event.start_mark.index, event.end_mark.index, event.start_mark.column)
    if not isinstance(event, events.CollectionStartEvent):
        written = text[node.start : node.end]
        # The blank lines after `|+` are part of the value.
        keeps = getattr(event, "style", None) in ("|", ">") and event.value.endswith("\n\n")
        node.end = node.start + len(written.removesuffix("\n") if keeps else written.rstrip())
        return node
    node.kind = dict if isinstance(event, events.MappingStartEvent) else list
    node.flow = bool(event.flow_style)
    while not isinstance(inner := next(stream), events.CollectionEndEvent):
        first = _node(inner, stream, text)
        if node.kind is dict:
            value = _node(next(stream), stream, text)
            if value.start == value.end:  # an empty value is marked at whatever follows it
                value.start = value.end = colon.end() if (colon := _COLON.match(text, first.end)) else 0
            node.entries.append(Entry(getattr(inner, "value", ""), first.start, value))
        else:
            node.entries.append(
                Entry(len(node.entries), first.start if node.flow else _dash(text, first), first)
            )
    node.end = inner.end_mark.index if node.flow else node.entries[-1].node.end
    if not node.flow:
        node.column = node.entries[0].start - line_start(text, node.entries[0].start)
    return node


def line_start(text: str, at: int) -> int:
    return max(text.rfind("\n", 0, at), text.rfind("\r", 0, at)) + 1


def _dash(text: str, item: Node) -> int:
    """Only blanks and comments stand between an item and its dash."""
    end = item.start
    while True:
        start = line_start(text, end)
        if (at := text[start:end].partition("#")[0].rfind("-")) >= 0 or not start:
            return start + at
        end = start - 1
