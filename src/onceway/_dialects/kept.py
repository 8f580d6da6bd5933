"""Read a request that the store kept, in whichever dialect it came."""

from onceway._core.messages import Request
from onceway._dialects.known import DIALECTS

_BY_NAME = {dialect.name: dialect for dialect in DIALECTS}


def read(dialect: str, body: bytes) -> Request:
    return _BY_NAME[dialect].read(body, {}).request
