"""The message that Mistral's patches build up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from onceway._core.events import Event
from onceway._core.shapes import at, word
from onceway._providers.sites.own_tools import UNNAMED
from onceway._providers.sites.reader import Answer
from onceway._providers.sites.refusals import unknown_shape

_TEXT, _TOOL = "text", "tool_call"


@dataclass
class _Chunk:
    pieces: list[str]
    type: str | None = _TEXT  # or a reference, a picture, one of the site's own tools
    reasoning: bool = False

    @property
    def is_text(self) -> bool:
        return self.type == _TEXT


class Message:
    def __init__(self, answer: Answer) -> None:
        self.status: str | None = None
        self._answer = answer
        self._content = _Chunk([])  # it counts only while there are no chunks
        self._chunks: list[_Chunk] = []

    def patch(self, operation: object, path: list[str], value: Any) -> Iterator[Event]:
        if operation not in ("add", "replace", "append", "remove"):
            raise unknown_shape("a patch with an unknown operation")
        match path:
            case ["generationStatus"]:
                self.status = word(value)
            case ["content"]:
                yield from self._write(self._content, operation, value)
            case ["contentChunks", place, "text"]:
                yield from self._write(self._chunks[self._index(place)], operation, value)
            case [] | ["contentChunks"] | ["contentChunks", _] | ["contentChunks", _, "_context", *_]:
                self._reshape(operation, path[1:] if path else None, value)
                yield from self._rewrite()
            case ["contentChunks", place, "name"] if self._chunks[self._index(place)].type == _TOOL:
                self._answer.ran(word(value) or UNNAMED)
            case ["contentChunks", place, *_] if self._chunks[self._index(place)].type == _TOOL:
                pass
            case [*_, name] if operation == "append" and isinstance(value, str):
                self._answer.skip({name: value})

    def _write(self, chunk: _Chunk, operation: object, value: Any) -> Iterator[Event]:
        if not isinstance(value, str | None):
            raise unknown_shape("content that is no text")
        if chunk.type not in (_TEXT, _TOOL):
            self._answer.skip({"text": value}, chunk.type)
        if operation != "append":
            chunk.pieces.clear()
        chunk.pieces.append(value or "")
        if operation == "append" and chunk.is_text and chunk is (self._chunks or [self._content])[-1]:
            yield from self._answer.add(value or "", reasoning=chunk.reasoning)
        else:
            yield from self._rewrite()

    def _reshape(self, operation: object, path: list[str] | None, value: Any) -> None:
        """`path` is within the chunks, and None for the whole message."""
        match path:
            case None:
                self.status = word(at(value, "generationStatus"))
                self._content = self._read({"type": _TEXT, "text": at(value, "content")})
                self._chunks = self._read_all(at(value, "contentChunks"))
            case [] if operation == "append":
                self._chunks += self._read_all(value)
            case []:
                self._chunks = self._read_all(value)
            case [place] if operation == "add":
                end = len(self._chunks)
                self._chunks.insert(
                    end if place in ("-", str(end)) else self._index(place), self._read(value)
                )
            case [place] if operation == "remove":
                del self._chunks[self._index(place)]
            case [place]:
                self._chunks[self._index(place)] = self._read(value)
            case [place, "_context"]:
                self._chunks[self._index(place)].reasoning = at(value, "type") == "reasoning"
            case [place, "_context", "type"]:
                self._chunks[self._index(place)].reasoning = value == "reasoning"

    def _index(self, place: str) -> int:
        if not (place.isdecimal() and len(place) < 10 and int(place) < len(self._chunks)):
            raise unknown_shape("a patch of a chunk that is not there")
        return int(place)

    def _rewrite(self) -> Iterator[Event]:
        spoken = [chunk for chunk in self._chunks or [self._content] if chunk.is_text]
        for chunk in spoken:
            chunk.pieces = ["".join(chunk.pieces)]
        text, reasoning = (
            "".join(chunk.pieces[0] for chunk in spoken if chunk.reasoning is kind) for kind in (False, True)
        )
        yield from self._answer.rewrite(text, reasoning, parts=len(self._chunks))

    def _read_all(self, value: Any) -> list[_Chunk]:
        if not isinstance(value, list | None):
            raise unknown_shape("chunks that are no list")
        return [self._read(each) for each in value or ()]

    def _read(self, value: Any) -> _Chunk:
        kind, text = word(at(value, "type")), at(value, "text")
        if not isinstance(value, dict) or (kind == _TEXT and not isinstance(text, str | None)):
            raise unknown_shape("a chunk whose content is not known")
        if kind == _TOOL:
            self._answer.ran(word(value.get("name")) or UNNAMED)
        elif kind != _TEXT and (text or value.get("content")):
            self._answer.skip({"text": text, "content": value.get("content")}, kind)
        reasoning = at(value, "_context", "type") == "reasoning"
        return _Chunk([text] if kind == _TEXT and text else [], kind, reasoning)
