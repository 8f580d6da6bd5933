"""What the server asks of a wire."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct

from onceway._core.errors import Stop
from onceway._core.messages import Request
from onceway._core.replies import Piece, Reply
from onceway._wire.fields import Place

Headers = Mapping[str, str]


class Writer(Protocol):
    """Writes one answer: `whole`; or `opening`, any pieces and keep-alives, and `ending` or `failure`."""

    def whole(self, reply: Reply) -> bytes: ...

    def opening(self) -> bytes: ...

    def piece(self, piece: Piece) -> bytes: ...

    def keep_alive(self) -> bytes: ...

    def ending(self, reply: Reply) -> bytes:
        """The calls and the finish. The reply's text and reasoning have gone out as pieces."""

    def failure(self, stop: Stop) -> bytes: ...


class Reading(Struct, frozen=True):
    """A request in core types, and the way back to its client."""

    request: Request
    writer: Callable[[str, float], Writer]  # from an attempt's id and the time
    schemas: Sequence[Place] = ()  # where the client wrote each tool's schema, if not as in Chat Completions
    in_stream: frozenset[str] = frozenset()  # the codes of stops that this client gets in a stream, always


class Wire(Struct, frozen=True):
    name: str
    path: str
    # Raises Stop, naming the field, for a request that no provider should see.
    read: Callable[[bytes, Headers], Reading]
    error: Callable[[Stop, Headers], bytes]
