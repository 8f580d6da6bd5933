"""The message that Mistral's patches build up."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from onceway._core.events import Event
from onceway._core.shapes import at, word
from onceway._providers.sites.reader import Answer
from onceway._providers.sites.refusals import unknown_shape


@dataclass
class _Chunk:
    pieces: list[str]
    is_text: bool = True  # not a reference, a picture or one of the site's own tools
    reasoning: bool = False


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

    def _write(self, chunk: _Chunk, operation: object, value: Any) -> Iterator[Event]:
        if not isinstance(value, str | None):
            raise unknown_shape("content that is no text")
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
                self._content = _chunk({"type": "text", "text": at(value, "content")})
                self._chunks = _chunks(at(value, "contentChunks"))
            case [] if operation == "append":
                self._chunks += _chunks(value)
            case []:
                self._chunks = _chunks(value)
            case [place] if operation == "add":
                end = len(self._chunks)
                self._chunks.insert(end if place in ("-", str(end)) else self._index(place), _chunk(value))
            case [place] if operation == "remove":
                del self._chunks[self._index(place)]
            case [place]:
                self._chunks[self._index(place)] = _chunk(value)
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


def _chunks(value: Any) -> list[_Chunk]:
    if not isinstance(value, list | None):
        raise unknown_shape("chunks that are no list")
    return [_chunk(each) for each in value or ()]


def _chunk(value: Any) -> _Chunk:
    is_text, text = at(value, "type") == "text", at(value, "text")
    if not isinstance(value, dict) or (is_text and not isinstance(text, str | None)):
        raise unknown_shape("a chunk whose content is not known")
    return _Chunk([text] if is_text and text else [], is_text, at(value, "_context", "type") == "reasoning")
