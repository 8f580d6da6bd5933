"""Chunks that arrive together and differ only in their piece of one text are read, and passed on, as one."""

import re
from collections.abc import Iterator, Sequence
from itertools import repeat, takewhile
from operator import and_, itemgetter
from typing import Any

import msgspec

from onceway._core import jsonio
from onceway._wire.chat.chunks import Chunk, arguments_text, decode_chunk

Event = tuple[bytes, bytes]

_PIECE = re.compile(rb'"(content|reasoning_content|reasoning|arguments)": ?("(?:[^"\\]|\\.)++")')
_SHORTEST = 3
_texts = msgspec.json.Decoder(list[str])


def joined(events: Sequence[Event]) -> Iterator[Event]:
    """The first of a run stays apart, since it may decide which call the others belong to."""
    if len(events) <= _SHORTEST or any(map(itemgetter(0), events)):  # hardly any server names them
        yield from events
        return
    chunks, at = list(map(itemgetter(1), events)), 0
    while at < len(events):
        yield events[at]
        first, at = chunks[at], at + 1
        if len(events) - at < _SHORTEST or not (found := _PIECE.search(first)):
            continue
        head, tail = first[: found.start(2)], first[found.end(2) :]
        run = _like(chunks, at, head, tail)
        if len(run) >= _SHORTEST:
            text = _text_of(run, head, tail) if _is_plain(first, found[1]) else None
            yield from (
                events[at : at + len(run)] if text is None else [(b"", head + jsonio.dumps(text) + tail)]
            )
            at += len(run)


def _like(chunks: list[bytes], at: int, head: bytes, tail: bytes) -> list[bytes]:
    """Those from there on that begin and end so."""
    begins = map(bytes.startswith, map(chunks.__getitem__, range(at, len(chunks))), repeat(head))
    ends = map(bytes.endswith, map(chunks.__getitem__, range(at, len(chunks))), repeat(tail))
    return chunks[at : at + sum(takewhile(bool, map(and_, begins, ends)))]


def _text_of(run: Sequence[bytes], head: bytes, tail: bytes) -> str | None:
    try:
        texts = _texts.decode(b"[%b]" % b",".join(map(itemgetter(slice(len(head), -len(tail))), run)))
    except (msgspec.DecodeError, UnicodeError):  # something else differs too, or half a character came
        return None
    return "".join(texts) if len(texts) == len(run) else None


def _is_plain(data: bytes, field: bytes) -> bool:
    """Whether this field of the delta is all that the chunk adds to the reply."""
    try:
        chunk: Chunk[Any] = decode_chunk(data)
    except ValueError:
        return False
    if data.count(b'"%b"' % field) != 1 or not chunk.choices or len(chunk.choices) != 1:
        return False
    choice, name = chunk.choices[0], field.decode()
    if choice.delta is None or choice.message or choice.logprobs or choice.finish_reason:
        return False
    said = {
        key: value for key, value in msgspec.structs.asdict(choice.delta).items() if value and key != "role"
    }
    if name != "arguments":
        return said.keys() == {name} and isinstance(said[name], str)
    call, *others = said.pop("tool_calls", [None])
    function = call.function if call and not (others or said or call.id or call.extra_content) else None
    return function is not None and not function.name and bool(arguments_text(function.arguments))
