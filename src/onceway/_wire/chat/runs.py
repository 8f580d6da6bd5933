"""Chunks that arrive together and differ only in their piece of one text are read, and passed on, as one."""

import re
from collections.abc import Iterator, Sequence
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
    at = 0
    while at < len(events):
        name, first = events[at]
        yield name, first
        at += 1
        if len(events) - at < _SHORTEST or not (found := _PIECE.search(first)):
            continue
        head, tail, end = first[: found.start(2)], first[found.end(2) :], at
        while end < len(events) and events[end][0] == name:
            if not ((data := events[end][1]).startswith(head) and data.endswith(tail)):
                break
            end += 1
        if end - at >= _SHORTEST:
            text = _text_of(events[at:end], head, tail) if _is_plain(first, found[1]) else None
            yield from events[at:end] if text is None else [(name, head + jsonio.dumps(text) + tail)]
            at = end


def _text_of(run: Sequence[Event], head: bytes, tail: bytes) -> str | None:
    start, end = len(head), -len(tail)
    try:
        texts = _texts.decode(b"[%b]" % b",".join([data[start:end] for _, data in run]))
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
