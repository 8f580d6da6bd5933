"""Read a request that the store kept, in whichever wire it came."""

from onceway._core.messages import Request
from onceway._wire.known import BY_NAME


def read(wire: str, body: bytes) -> Request:
    return BY_NAME[wire].read(body, {}).request
