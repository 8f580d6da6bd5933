"""A wire works in both directions: it reads and answers a client's request, and asks a provider."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from msgspec import Struct, structs

from onceway._core.errors import Stop
from onceway._core.messages import Original, Request
from onceway._core.prompts import Prompt
from onceway._core.replies import Piece, Reply
from onceway._wire.building import Expected, ReplyBuilder
from onceway._wire.documents import Document
from onceway._wire.fields import Json, Place
from onceway._wire.growing import Recent
from onceway._wire.quirks import Quirks

Headers = Mapping[str, str]


class Writer(Protocol):
    """Writes one answer from core types: `whole`; or `opening`, any pieces, and `ending` or `failure`."""

    def whole(self, reply: Reply) -> bytes: ...

    def opening(self) -> bytes: ...

    def follow(self, events: Sequence[bytes]) -> None:
        """In place of `opening`: the client has had these of a provider's events, so go on from them."""

    def piece(self, piece: Piece) -> bytes: ...

    def keep_alive(self, *, opened: bool) -> bytes: ...

    def ending(self, reply: Reply) -> bytes:
        """The calls and the finish. The reply's text and reasoning have gone out as pieces."""

    def failure(self, stop: Stop) -> bytes: ...


class Relay(Protocol):
    """Passes on one answer of a provider that speaks the client's wire."""

    def whole(self, body: bytes, reply: Reply) -> bytes: ...

    def live(self, events: Sequence[bytes]) -> Sequence[bytes]:
        """Those of the events that this client gets before the reply is whole."""

    def kept_back(self) -> Sequence[bytes]:
        """The others, once."""

    def ending(self, events: Sequence[bytes], reply: Reply) -> bytes:
        """The events that waited for the judge."""

    def as_whole(self, events: Sequence[bytes]) -> bytes: ...

    def as_events(self, body: bytes) -> Sequence[bytes]: ...


class Framing:
    """How one stream goes over HTTP. Writers and relays give server-sent events, which here stay so."""

    media_type = "text/event-stream; charset=utf-8"

    def more(self, written: bytes) -> bytes:
        return written

    def last(self, written: bytes) -> bytes:
        return written


class Reading(Struct, frozen=True):
    """A request in core types, and the way back to its client."""

    request: Request
    writer: Callable[[str, float], Writer]  # from an attempt's id and the time
    relay: Callable[[], Relay] | None = None
    schemas: Sequence[Place] = ()  # where the client wrote each tool's schema, if not as in Chat Completions
    in_stream: frozenset[str] = frozenset()  # the codes of stops that this client gets in a stream, always
    framing: type[Framing] = Framing


class Outgoing(Struct, frozen=True):
    """A request for a provider. Its fields may hold JSON that is written already."""

    path: str  # after the provider's `base_url`
    fields: Json
    notes: Sequence[str] = ()
    headers: Headers = {}


RequestWriter = Callable[[Prompt], Outgoing]


class Api(Struct, frozen=True, kw_only=True):
    """The side of a wire that faces providers."""

    quirks: Quirks  # of a service about which nothing else is known
    request_writer: Callable[[Quirks], RequestWriter]  # one for each provider, since it may remember
    reply_builder: Callable[[Expected], ReplyBuilder]
    credentials: Callable[[str], Headers]  # from the key, which may be ""
    models_path: str
    # A client's request to count tokens, as it is passed on for a model.
    to_count: Callable[[str, Original], Outgoing] | None = None
    issued_keys: frozenset[str]  # of a part, which only the provider that wrote them takes back
    checks_schemas: bool = True  # nearly every server of this wire refuses a tool's schema that is wrong
    signs_reasoning: bool = False  # reasoning goes back only to its issuer, as it was issued
    binds_history: bool = False  # a signature holds only after the tools and messages that it came after


class Wire(Struct, frozen=True):
    name: str
    path: str
    history: str  # the field of a request that holds it
    from_document: Callable[[Document, Headers], Reading]
    error: Callable[[Stop, Headers], bytes]
    api: Api
    recent: Recent | None = None  # the requests that it read lately, if it is a server's

    def read(self, body: bytes, headers: Headers) -> Reading:
        """Raises Stop, naming the field, for a request that no provider should see."""
        document = self.recent.document(body) if self.recent else Document(body, self.history)
        return self.from_document(document, headers)

    def remembering(self) -> "Wire":
        """For one thread, but for large bodies, which it never remembers."""
        return structs.replace(self, recent=Recent(self.history))


def bearer(key: str) -> Headers:
    return {"Authorization": f"Bearer {key}"} if key else {}
