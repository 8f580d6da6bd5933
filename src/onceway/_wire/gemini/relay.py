"""Pass a provider's Gemini reply on. Its calls come whole, and need no id, so nothing is rewritten."""

from collections.abc import Sequence

from onceway._core.jsonio import dumps, loads
from onceway._core.replies import Reply
from onceway._wire.events import value_of
from onceway._wire.gemini import chunks
from onceway._wire.relaying import NamedEventRelay


class GeminiRelay(NamedEventRelay):
    def __init__(self) -> None:
        super().__init__(closing=None)

    def whole(self, body: bytes, reply: Reply) -> bytes:
        return dumps(chunks.whole(loads(body))) if body.startswith(b"[") else body

    def as_whole(self, events: Sequence[bytes]) -> bytes:
        return dumps(chunks.whole(map(value_of, events)))

    def as_events(self, body: bytes) -> Sequence[bytes]:
        return list(map(chunks.event, map(dumps, loads(body)) if body.startswith(b"[") else [body]))
