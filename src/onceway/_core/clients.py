"""Who a request is from: the home's owner, or the holder of a named token."""

import hashlib
import re
import secrets

from onceway._core.errors import Stop

OWNER = "owner"  # the client that holds the home's own API token
NAME = re.compile(r"[a-z0-9][a-z0-9._@-]{0,63}")

_PREFIX = "onceway_"
_SECRET = re.compile(rf"{_PREFIX}[0-9a-f]{{64}}")


def new_secret() -> str:
    return _PREFIX + secrets.token_hex(32)


def is_secret(text: str) -> bool:
    """Whether this has the form of a named token. Nothing else is worth looking for in the store."""
    return _SECRET.fullmatch(text) is not None


def hashed(secret: str) -> str:
    """With its version. A secret is 256 random bits, so salt and a slow hash would add nothing."""
    return f"1:{hashlib.sha256(secret.encode()).hexdigest()}"


def own(client: str, name: str) -> str:
    """The name of a session or a turn, kept apart from another client's of the same name."""
    return f"{client}:{name}" if name and client != OWNER else name


def revoked() -> Stop:
    return Stop(
        "authentication_error",
        "This token has been revoked. Nothing was sent.",
        "For a new one, the bridge's owner can run `onceway token add NAME`.",
        status=401,
    )
