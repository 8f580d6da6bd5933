"""What the streams of Responses and Messages have in common."""

from onceway._core.jsonio import dumps


def event(kind: str, **fields: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (kind.encode(), dumps({"type": kind, **fields}))
