"""Pass a provider's Messages on."""

from collections.abc import Sequence

from onceway._core import agents
from onceway._core.jsonio import dumps
from onceway._wire.events import value_of
from onceway._wire.messages import assembly
from onceway._wire.protocol import Headers
from onceway._wire.relaying import NamedEventRelay


class MessagesRelay(NamedEventRelay):
    def __init__(self, headers: Headers) -> None:
        super().__init__("content_block_stop" if agents.caller(headers).keeps_closed_parts else None)

    def as_whole(self, events: Sequence[bytes]) -> bytes:
        message = assembly.Assembly()
        for event in events:
            message.add(value_of(event))
        return dumps(message.whole())

    def as_events(self, body: bytes) -> Sequence[bytes]:
        return list(assembly.events_of(assembly.exact(body)))
