"""The faults, and what the bridge promises under each."""

from dataclasses import dataclass, replace
from typing import Literal

from onceway._app.self_test.client import DELIVERED, NO_CALL
from onceway._app.self_test.provider import BROKEN, WHOLE, Reply


@dataclass(frozen=True)
class Fault:
    name: str
    reply: Reply
    outcome: str = DELIVERED  # what the client must end up with
    sends: int = 2
    stream: bool = True
    meanwhile: Literal["leave", "kill"] | None = None  # once the provider has the request


_CUT = Reply(arguments=(BROKEN,), finish=None, end="cut")
_UNKNOWN = "outcome_unknown"

FAULTS = (
    Fault("none", Reply(), sends=1),
    Fault("503, which generates nothing", Reply(status=503)),
    Fault("500", Reply(status=500)),
    Fault("line dropped after sending", Reply(end="drop")),
    Fault("cut inside a call, not streamed", _CUT, stream=False),
    Fault("cut inside a call, streamed", _CUT),
    Fault("stream ends early but cleanly", Reply(arguments=(BROKEN,), finish=None)),
    Fault("output limit inside a call", Reply(arguments=(BROKEN,), finish="length"), NO_CALL, sends=1),
    Fault("second call is invalid JSON", Reply(arguments=(WHOLE, BROKEN))),
    Fault("500, every time", Reply(status=500, every_time=True), _UNKNOWN, sends=3),
    Fault("cut after text, every time", replace(_CUT, every_time=True), _UNKNOWN, sends=3),
    Fault("client leaves and resends", Reply(held=True), sends=1, meanwhile="leave"),
    Fault("bridge killed, client resends", Reply(held=True), meanwhile="kill"),
)
