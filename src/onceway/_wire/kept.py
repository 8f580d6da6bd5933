"""Read a request that the store kept, in whichever wire it came."""

from onceway._core.messages import Request
from onceway._wire.known import WIRES

_BY_NAME = {wire.name: wire for wire in WIRES}


def read(wire: str, body: bytes) -> Request:
    return _BY_NAME[wire].read(body, {}).request
