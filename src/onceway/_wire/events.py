"""Single events of a stream."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import Any

from onceway._core.jsonio import dumps, loads


def framed(name: bytes, data: bytes) -> bytes:
    """A line feed in JSON can only be layout."""
    data = data.replace(b"\n", b" ")
    return b"event: %b\ndata: %b\n\n" % (name, data) if name else b"data: %b\n\n" % data


def each_framed(name: bytes, documents: Sequence[bytes]) -> Iterator[bytes]:
    """Of documents that are on one line each."""
    return map(bytes.join, documents, repeat((framed(name, b"")[:-2], b"\n\n")))


def apart(stream: bytes) -> list[bytes]:
    """The events that were `framed` and joined."""
    return [each + b"\n\n" for each in stream.split(b"\n\n")[:-1]]


def data_of(event: bytes) -> bytes:
    return event[event.index(b"data: ") + 6 : -2]


def value_of(event: bytes) -> Any:
    return loads(data_of(event))


def event(kind: str, **fields: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), dumps({"type": kind, **fields}))
