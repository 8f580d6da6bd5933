"""Small readers for JSON that someone else wrote, whose shape may be anything."""

import base64
from typing import Any

from onceway._core import jsonio


def parsed(data: bytes | str | None) -> Any:
    """None for anything but JSON."""
    try:
        return jsonio.loads(data or b"")
    except ValueError:
        return None


def at(value: Any, *path: str) -> Any:
    """What lies at the end of these keys, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def word(value: object) -> str | None:
    """An id or a code as text, whether it came as text or as a whole number."""
    return str(value) if (isinstance(value, str) and value) or type(value) is int else None


def words(*values: object) -> str:
    """A site's code and message, joined."""
    return ": ".join(dict.fromkeys(text for value in values if (text := word(value))))


def number(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(value) if abs(value) < 2**63 else None


def unbase64(text: str) -> bytes:
    """Either alphabet, padded or not. Empty for anything else."""
    try:
        return base64.urlsafe_b64decode(text + "==")
    except ValueError:
        return b""


def claims(token: str) -> dict[str, Any]:
    """What a JWT says of itself. The site checks the signature; this only reads."""
    parts = token.split(".")
    found = parsed(unbase64(parts[1])) if len(parts) == 3 else None
    return found if isinstance(found, dict) else {}
