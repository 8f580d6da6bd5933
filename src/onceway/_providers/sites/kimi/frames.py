"""Connect's framing: a flag byte, a length of four bytes, and that much JSON."""

import struct
from collections.abc import Iterator

from onceway._providers.sites.refusals import unknown_shape

MESSAGE, TRAILER = 0, 2

_HEAD = struct.Struct(">BI")


def frame(payload: bytes) -> bytes:
    return _HEAD.pack(MESSAGE, len(payload)) + payload


class FrameReader:
    def __init__(self) -> None:
        self._held = bytearray()
        self._ended = False

    def feed(self, chunk: bytes) -> Iterator[tuple[int, bytes]]:
        self._held += chunk
        while self._held:
            if self._ended or self._held[0] not in (MESSAGE, TRAILER):
                raise unknown_shape("bytes that are no frame, or that follow the last")
            if len(self._held) < _HEAD.size:
                return
            flag, length = _HEAD.unpack_from(self._held)
            if len(self._held) < (end := _HEAD.size + length):
                return
            payload = bytes(self._held[_HEAD.size : end])
            del self._held[:end]
            self._ended = flag == TRAILER
            yield flag, payload
