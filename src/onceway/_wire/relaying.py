"""Pass on the answer of a provider whose events have names, and whose calls need no rewriting."""

from collections.abc import Sequence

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
        self._kept_back += [event for event in events if event.startswith(self._closing)]
        return [event for event in events if not event.startswith(self._closing)]

    def kept_back(self) -> Sequence[bytes]:
        events, self._kept_back = self._kept_back, []
        return events

    def ending(self, events: Sequence[bytes], reply: Reply) -> bytes:
        return b"".join(events)
