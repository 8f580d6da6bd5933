"""The message that DeepSeek's stream builds, from snapshots and patches."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from onceway._core import limits
from onceway._core.events import Event
from onceway._core.shapes import at
from onceway._providers.sites.reader import Answer
from onceway._providers.sites.refusals import unknown_shape

FILTERED = "CONTENT_FILTER"

_TEXT, _REASONING = "RESPONSE", "THINK"
_OTHER_FRAGMENTS = ("REQUEST", "TIP")
_TOOL_FRAGMENTS = ("SEARCH", "TOOL_")  # how their types begin
_SEARCH_RESULTS = "search_results"  # the older form's sign of a search
_TEMPLATE = "TEMPLATE_RESPONSE"  # the site's stock text in place of a reply that it took back
# The older form has one field for each, in place of fragments.
_FIELDS = {"thinking_content": _REASONING, "content": _TEXT}
_IGNORED = (
    *("elapsed_secs", "thinking_elapsed_secs", "has_pending_fragment", "accumulated_token_usage"),
    *("quasi_status", "results", "queries", "references", "status", "conversation_mode", "tips"),
)


@dataclass
class _Fragment:
    type: str
    pieces: list[str]


class Message:
    def __init__(self, answer: Answer) -> None:
        self.status: object = None
        self.spoke = False  # some text or reasoning has come, even if it was taken back
        self._answer = answer
        self._fields = {name: _Fragment(kind, []) for name, kind in _FIELDS.items()}
        self._fragments: list[_Fragment] = []
        self._last: dict[str, _Fragment] = {}  # of each type

    def replace(self, snapshot: Any) -> Iterator[Event]:
        if not isinstance(snapshot, dict):
            raise unknown_shape("a snapshot that is no object")
        self._set_status(FILTERED if snapshot.get("quasi_status") == FILTERED else snapshot.get("status"))
        for name, fragment in self._fields.items():
            fragment.pieces = [_text(snapshot.get(name))]
        if snapshot.get(_SEARCH_RESULTS):
            self._answer.ran("SEARCH")
        yield from self._set_fragments(snapshot.get("fragments") or [])

    def patch(self, path: list[str], operation: object, value: Any) -> Iterator[Event]:
        if len(path) > limits.NESTING:
            raise unknown_shape("a path without end")
        match operation, path:
            case "BATCH", _ if isinstance(value, list):
                for item in value:
                    inner = at(item, "p")
                    if not isinstance(inner, str) or not inner or "v" not in item:
                        raise unknown_shape("an item of a batch that is no patch")
                    yield from self.patch([*path, *inner.split("/")], item.get("o", "SET"), item["v"])
            case "SET", ["response"]:
                yield from self.replace(value)
            case "SET", ["response", "status"]:
                self._set_status(value)
            case "SET", ["response", "quasi_status"] if value == FILTERED:
                self._set_status(value)
            case "SET", ["response", "fragments"]:
                yield from self._set_fragments(value)
            case "APPEND", ["response", "fragments"]:
                yield from self._add_fragments(value if isinstance(value, list) else [value])
            case "SET" | "APPEND", ["response", "fragments", index, "content"]:
                yield from self._write(self._fragment(index), operation, _text(value))
            case "SET" | "APPEND", ["response", name] if name in _FIELDS:
                yield from self._write(self._fields[name], operation, _text(value))
            case "SET" | "APPEND", ["response", name] if name == _SEARCH_RESULTS and value:
                self._answer.ran("SEARCH")
            case "SET" | "APPEND", [_, *rest] if any(step in _IGNORED or "search" in step for step in rest):
                pass
            case "SET" | "APPEND", [_, *_, name] if _is_field(name) and isinstance(value, int | float | None):
                pass  # a switch or a count holds no text
            case "SET" | "APPEND", ["response", "fragments", index, name, *_] if _is_field(
                name
            ) and _is_aside(self._fragment(index).type):
                pass
            case "SET", [*_, name] if _is_field(name):
                self._answer.skip({name: value})
            case _:
                raise unknown_shape("a patch with an unknown path or operation")

    def _set_status(self, status: object) -> None:
        if self.status != FILTERED:  # nothing that follows brings filtered text back
            self.status = status

    def _fragment(self, index: str) -> _Fragment:
        try:
            return self._fragments[int(index)]
        except (ValueError, IndexError):
            raise unknown_shape("a patch for a fragment that is not there") from None

    def _read(self, item: Any) -> _Fragment:
        if not isinstance(kind := at(item, "type"), str):
            raise unknown_shape("a fragment without a type")
        if kind == _TEMPLATE:
            self._set_status(FILTERED)
        spoken = kind in (_TEXT, _REASONING)
        if kind.startswith(_TOOL_FRAGMENTS):
            self._answer.ran(kind)
        elif not (spoken or _is_aside(kind)):
            self._answer.skip(item, kind)
        self._last[kind] = _Fragment(kind, [_text(item.get("content"))] if spoken else [])
        return self._last[kind]

    def _set_fragments(self, items: Any) -> Iterator[Event]:
        if not isinstance(items, list):
            raise unknown_shape("fragments that are no list")
        self._last = {}
        self._fragments = [self._read(item) for item in items]
        yield from self._rewrite()

    def _add_fragments(self, items: list[Any]) -> Iterator[Event]:
        for item in items:
            self._fragments.append(fragment := self._read(item))
            yield from self._announce(fragment, "".join(fragment.pieces))

    def _write(self, fragment: _Fragment, operation: object, text: str) -> Iterator[Event]:
        if fragment.type not in (_TEXT, _REASONING):
            if not _is_aside(fragment.type):
                self._answer.skip({"content": text}, fragment.type)
            return
        if operation == "SET":
            fragment.pieces.clear()
        fragment.pieces.append(text)
        at_the_end = self._last.get(fragment.type, fragment) is fragment
        yield from self._announce(fragment, text) if operation == "APPEND" and at_the_end else self._rewrite()

    def _announce(self, fragment: _Fragment, text: str) -> Iterator[Event]:
        self.spoke |= bool(text)
        yield from self._answer.add(text, reasoning=fragment.type == _REASONING)

    def _rewrite(self) -> Iterator[Event]:
        whole: dict[str, list[str]] = {_TEXT: [], _REASONING: []}
        for fragment in (*self._fields.values(), *self._fragments):
            fragment.pieces = ["".join(fragment.pieces)]
            whole.get(fragment.type, []).extend(fragment.pieces)
        text, reasoning = "".join(whole[_TEXT]), "".join(whole[_REASONING])
        self.spoke |= bool(text or reasoning)
        yield from self._answer.rewrite(text, reasoning, parts=len(self._fragments))


def _is_aside(kind: str) -> bool:
    """Whether a fragment of this type is known to be no part of what the model said."""
    return kind in (*_OTHER_FRAGMENTS, _TEMPLATE) or kind.startswith(_TOOL_FRAGMENTS)


def _is_field(name: str) -> bool:
    """Whether a path's last step names neither a fragment nor what one says."""
    return name not in ("type", "content") and not name.lstrip("-").isdigit()


def _text(value: object) -> str:
    if value is not None and not isinstance(value, str):
        raise unknown_shape("content that is no text")
    return value or ""
