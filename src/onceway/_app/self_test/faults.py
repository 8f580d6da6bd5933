"""The faults, and what the bridge promises under each."""

from dataclasses import dataclass
from typing import Literal

from onceway._app.self_test.provider import BROKEN, WHOLE, Reply


@dataclass(frozen=True)
class Fault:
    name: str
    reply: Reply
    outcome: str  # what the client must end up with
    sends: int = 1
    stream: bool = True
    meanwhile: Literal["leave", "kill"] | None = None  # once the provider has the request


_CUT = Reply(arguments=(BROKEN,), finish=None, end="cut")
_UNKNOWN, _INVALID, _DELIVERED = "outcome_unknown", "invalid_tool_response", "the whole call"

FAULTS = (
    Fault("none", Reply(), _DELIVERED),
    # It generated nothing, so each of the client's three tries is passed on, and the bridge adds none.
    Fault("503, which generates nothing", Reply(status=503), "provider_busy", sends=3),
    Fault("500", Reply(status=500), _UNKNOWN),
    Fault("line dropped after sending", Reply(end="drop"), _UNKNOWN),
    Fault("cut inside a call, not streamed", _CUT, _UNKNOWN, stream=False),
    Fault("cut inside a call, streamed", _CUT, _UNKNOWN),
    Fault("stream ends early but cleanly", Reply(arguments=(BROKEN,), finish=None), _UNKNOWN),
    Fault("output limit inside a call", Reply(arguments=(BROKEN,), finish="length"), _INVALID),
    Fault("second call is invalid JSON", Reply(arguments=(WHOLE, BROKEN)), _INVALID),
    Fault("client leaves and resends", Reply(held=True), _DELIVERED, meanwhile="leave"),
    Fault("bridge killed, client resends", Reply(held=True), _UNKNOWN, meanwhile="kill"),
)
