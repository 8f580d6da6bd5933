"""Read a request that the store kept, in whichever dialect it came."""

from onceway._core.messages import Request
from onceway._dialects.chat import request as chat

_READERS = {chat.DIALECT: chat.read}


def read(dialect: str, body: bytes) -> Request:
    return _READERS[dialect](body, {})
