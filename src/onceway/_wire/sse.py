"""Server-sent events, from bytes that may be split anywhere. No I/O."""

from codecs import BOM_UTF8

from onceway._core import limits
from onceway._core.events import TOO_LARGE, Lost

# JSON may spell one byte of a reply with six.
_LONGEST_EVENT = 6 * limits.REPLY_BYTES + limits.MIB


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
        if not (self._line or self._data or self._name) and (whole := _only_data(chunk)):
            self._held = 0
            return [(b"", data) for data in whole]

        lines = chunk.splitlines()
        rest = lines.pop() if lines and not chunk.endswith((b"\n", b"\r")) else b""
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
            elif line[:6] == b"data: ":  # nearly every line
                self._data.append(line[6:])
            else:
                self._take(line)
        return events

    def close(self) -> list[tuple[bytes, bytes]]:
        """The last event, if the stream ended without the blank line after it. Its data may be cut."""
        return self.feed(b"\n\n\n")

    def _take(self, line: bytes) -> None:
        field, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        if field == b"data":
            self._data.append(value.removeprefix(b" "))
        elif field == b"event":
            self._name = value.strip()
        elif field == b"error":  # no field of SSE, but how older llama.cpp reports one
            self._name, self._data = field, [value.strip()]


def _only_data(chunk: bytes) -> list[bytes]:
    """The events of a chunk that holds whole ones alone, each of one `data` line, as most chunks do."""
    if not (chunk.startswith(b"data: ") and chunk.endswith(b"\n\n")) or b"\r" in chunk:
        return []
    events = chunk[6:-2].split(b"\n\ndata: ")
    return events if chunk.count(b"\n") == 2 * len(events) else []
