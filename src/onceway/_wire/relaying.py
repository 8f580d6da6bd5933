"""Pass on the answer of a provider whose events have names, and whose calls need no rewriting."""

from collections.abc import Sequence
from itertools import compress, repeat
from operator import not_

from onceway._core.replies import Reply


class NamedEventRelay:
    """A client that keeps what was closed, even if the stream then fails, gets the `closing` events late."""

    def __init__(self, closing: str | None) -> None:
        self._closing = closing and b"event: %b\n" % closing.encode()
        self._kept_back: list[bytes] = []

    def whole(self, body: bytes, reply: Reply) -> bytes:
        return body

    def live(self, events: Sequence[bytes]) -> Sequence[bytes]:
        if not self._closing:
            return events
        closes = list(map(bytes.startswith, events, repeat(self._closing)))
        self._kept_back += compress(events, closes)
        return list(compress(events, map(not_, closes)))

    def kept_back(self) -> Sequence[bytes]:
        events, self._kept_back = self._kept_back, []
        return events

    def ending(self, events: Sequence[bytes], reply: Reply) -> bytes:
        return b"".join(events)
