"""The blocks that make up a reply of Kimi's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from onceway._core.events import Event
from onceway._core.shapes import at, word
from onceway._providers.sites.own_tools import UNNAMED
from onceway._providers.sites.reader import Answer
from onceway._providers.sites.refusals import unknown_shape

# A tool that the site ran on its own servers is no part of the answer, and never becomes a call of ours.
_KINDS = ("text", "think", "multiStage", "stage", "tool", "search")
_SPOKEN = ("text", "think")
_BLOCK_FIELDS = ("id", "parentId", "messageId", "createTime")


@dataclass
class _Block:
    kind: str
    pieces: list[str] = field(default_factory=list)


class Blocks:
    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self._blocks: dict[object, _Block] = {}
        self._last: dict[str, _Block] = {}  # of each kind

    def change(self, operation: object, given: dict[str, Any]) -> Iterator[Event]:
        if operation not in ("set", "append"):
            raise unknown_shape("a block with an unknown operation")
        block, text = self._read(word(given.get("id")), given)
        if text is None:
            return
        replaces = operation == "set" and any(block.pieces)
        if replaces:
            block.pieces.clear()
        block.pieces.append(text)
        if replaces or self._last[block.kind] is not block:
            yield from self._rewrite()
        else:
            yield from self._answer.add(text, reasoning=block.kind == "think")

    def replace(self, blocks: list[Any]) -> Iterator[Event]:
        self._blocks, self._last = {}, {}
        for place, given in enumerate(blocks):
            block, text = self._read(word(at(given, "id")) or place, given)
            block.pieces = [text or ""]
        yield from self._rewrite()

    def _read(self, key: object, given: Any) -> tuple[_Block, str | None]:
        """The block that is meant, and what is said in it, if anything."""
        kind = next((kind for kind in _KINDS if isinstance(at(given, kind), dict)), None)
        key = (kind,) if key is None else key
        if kind == "tool" and (key not in self._blocks or given[kind].get("name")):
            self._answer.ran(word(given[kind].get("name")) or UNNAMED)
        elif kind == "search":
            self._answer.ran(kind)
        if kind is None:
            self._skip(key, given)
            return _Block("unknown"), None
        if key not in self._blocks:
            nested_text = kind == "text" and given.get("parentId")
            self._blocks[key] = block = _Block("stage" if nested_text else kind)
            self._last[block.kind] = block
        block = self._blocks[key]
        if block.kind not in _SPOKEN:
            return block, None
        text = given[kind].get("content")
        if kind != block.kind or not (isinstance(text, str) or not given[kind] or kind == "think"):
            raise unknown_shape("a block whose content is not known")
        return block, text if isinstance(text, str) else None

    def _skip(self, key: object, given: Any) -> None:
        if not isinstance(given, dict):
            raise unknown_shape("a block that is no object")
        aside = key in self._blocks and self._blocks[key].kind not in _SPOKEN
        if not aside and (rest := {name: each for name, each in given.items() if name not in _BLOCK_FIELDS}):
            self._answer.skip(rest)

    def _rewrite(self) -> Iterator[Event]:
        for block in self._blocks.values():
            block.pieces = ["".join(block.pieces)]
        text, reasoning = (
            "".join(block.pieces[0] for block in self._blocks.values() if block.kind == kind)
            for kind in _SPOKEN
        )
        yield from self._answer.rewrite(text, reasoning, parts=len(self._blocks))
