"""Ask the running bridge for one line on a task or a launch. It has 150 ms, so it imports very little."""

import socket
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlencode, urlsplit

from onceway._core.errors import Problem
from onceway._system.home import Home


def fetch(home: Home, env: Mapping[str, str], query: Mapping[str, str], seconds: float) -> str | None:
    """None if no bridge answers. In HTTP/1.0 the body is simply all that follows the head."""
    with suppress(OSError, Problem):
        if origin := home.address():
            address = urlsplit(origin)
            request = (
                f"GET /admin/line?{urlencode(query, errors='replace')} HTTP/1.0\r\n"
                f"Host: {address.netloc}\r\nAuthorization: Bearer {home.token('admin', env)}\r\n\r\n"
            )
            with socket.create_connection((address.hostname, address.port or 80), seconds) as connection:
                connection.sendall(request.encode())
                with connection.makefile("rb") as reply:
                    head, _, body = reply.read().partition(b"\r\n\r\n")
            if head.split()[1:2] == [b"200"]:
                return body.decode(errors="replace")
    return None
