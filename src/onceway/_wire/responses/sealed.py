"""A reasoning item's `encrypted_content`, which is all that some clients send back. It is only encoded."""

import base64

_OURS = "onceway1:"


def seal(text: str) -> str:
    return _OURS + base64.b64encode(text.encode(errors="surrogatepass")).decode()


def opened(value: object) -> str | None:
    """None for what another server wrote."""
    if not isinstance(value, str) or not value.startswith(_OURS):
        return None
    try:
        return base64.b64decode(value.removeprefix(_OURS), validate=True).decode(errors="surrogatepass")
    except ValueError:
        return None
