"""Server-sent events, from bytes that may be split anywhere. No I/O."""

import re
from codecs import BOM_UTF8
from operator import itemgetter

from onceway._core import limits
from onceway._core.events import TOO_LARGE, Lost

# JSON may spell one byte of a reply with six.
_LONGEST_EVENT = 6 * limits.REPLY_BYTES + limits.MIB
# An event as nearly every server writes it; or else all the rest, to be read line by line.
_USUAL = re.compile(rb"(?:event: (\S++)\n)?data: ([^\n]*+)\n\n|(.+)", re.DOTALL)
_name_and_data = itemgetter(0, 1)


class EventReader:
    """Feed it bytes, and get the (name, data) of each event that they complete."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._name = b""
        self._data: list[bytes] = []
        self._held = 0
        self._after_cr = False

    def feed(self, chunk: bytes) -> list[tuple[bytes, bytes]]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        self._held += len(chunk)
        if self._held > _LONGEST_EVENT:
            raise Lost(TOO_LARGE)
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        events = []
        if self._line or self._data or self._name:
            begun, end, chunk = chunk.partition(b"\n\n")
            events = self._by_line(begun + end)
        if found := _USUAL.findall(chunk):
            rest = found.pop()[2] if found[-1][2] else b""
            if found or events:
                self._held = len(rest)
            events += map(_name_and_data, found)
            events += self._by_line(rest) if rest else ()
        return events

    def close(self) -> list[tuple[bytes, bytes]]:
        """The last event, if the stream ended without the blank line after it. Its data may be cut."""
        return self.feed(b"\n\n\n")

    def _by_line(self, chunk: bytes) -> list[tuple[bytes, bytes]]:
        *lines, rest = chunk.split(b"\n")
        if lines and self._line:
            lines[0] = b"".join([*self._line, lines[0]])
            self._line.clear()
        if rest:
            self._line.append(rest)

        events = []
        for line in lines:
            if not line:
                if self._data:
                    events.append((self._name, b"\n".join(self._data)))
                    self._data.clear()
                self._name, self._held = b"", len(rest)
            else:
                self._take(line)
        return events

    def _take(self, line: bytes) -> None:
        field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        if field == b"data":
            self._data.append(value.removeprefix(b" "))
        elif field == b"event":
            self._name = value.strip()
        elif field == b"error":  # no field of SSE, but how older llama.cpp reports one
            self._name, self._data = field, [value.strip()]
