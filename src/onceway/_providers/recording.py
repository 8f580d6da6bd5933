"""A probe's copy of what passes between an adapter and its provider. Outside a probe, nothing is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from onceway._core import limits


@dataclass(repr=False)
class Call:
    """Its body is as it came, with any secret that the provider put in it."""

    method: str
    path: str
    status: int | None = None  # None: no answer came, or it was not made over HTTP
    body: bytearray = field(default_factory=bytearray)
    source: object = None  # what its body is read from


_CALLS: ContextVar[list[Call] | None] = ContextVar("calls", default=None)


@contextmanager
def calls() -> Iterator[list[Call]]:
    """Those that this task makes, or a task that it starts."""
    made: list[Call] = []
    token = _CALLS.set(made)
    try:
        yield made
    finally:
        _CALLS.reset(token)


def begin(method: str, path: str, source: object = None) -> Call | None:
    if (made := _CALLS.get()) is None:
        return None
    made.append(call := Call(method, path, source=source))
    return call


def heard(source: object, data: bytes) -> bytes:
    """Returns `data`."""
    for call in _CALLS.get() or ():
        if call.source is source and len(call.body) < limits.EVIDENCE_BYTES:
            call.body += data
    return data
