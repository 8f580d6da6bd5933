"""Ask the running bridge for one line on a task or a launch. It has 150 ms, so it imports very little.

The route has a token of its own. That opens nothing else, so it does no harm at a dead bridge's address.
"""

import socket
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

TOKEN_FILE = "statusline-token"


def fetch(home: Path, query: Mapping[str, str], seconds: float) -> str | None:
    """None if no bridge answers. In HTTP/1.0 the body is simply all that follows the head."""
    with suppress(OSError, ValueError):
        origin, token = ((home / name).read_text("utf-8").strip() for name in ("address", TOKEN_FILE))
        address = urlsplit(origin)
        request = (
            f"GET /admin/line?{urlencode(query, errors='replace')} HTTP/1.0\r\n"
            f"Host: {address.netloc}\r\nAuthorization: Bearer {token}\r\n\r\n"
        )
        with socket.create_connection((address.hostname, address.port or 80), seconds) as connection:
            connection.sendall(request.encode())
            with connection.makefile("rb") as reply:
                head, _, body = reply.read().partition(b"\r\n\r\n")
        if head.split()[1:2] == [b"200"] and (line := body.decode()).isprintable():
            return line
    return None
