"""Hashes that say when two requests, histories or replies are the same. Each carries a version."""

import hashlib
import json
from functools import lru_cache
from typing import Any

from onceway._core import jsonio
from onceway._core.messages import Echo, Message

_VERSION = "1"
_LENGTH = 32
_SHORT = 32_000  # characters
OF_NOTHING = f"{_VERSION}:"  # a history without messages


def digest(data: bytes) -> str:
    return of_hash(hashlib.sha256(data))


def of_hash(running: Any) -> str:
    """The `digest` of all that a SHA-256 has been fed."""
    return f"{_VERSION}:{running.digest().hex()[:_LENGTH]}"


def digest_of(value: object) -> str:
    """The same for equal values, whatever the order of their keys."""
    return digest(jsonio.dumps(value, sort=True))


def mark(message: Message) -> str:
    """Recognises a reply of ours when a client sends it back, however the client has re-serialised it."""
    by_id, by_arguments = message.echo != Echo.NO_IDS, message.echo != Echo.NO_ARGUMENTS
    calls = [
        (call.id if by_id else "", call.name, same_arguments(call.arguments) if by_arguments else "")
        for call in message.calls
    ]
    return digest_of((message.text.strip(), calls))


def same_arguments(arguments: str) -> str:
    """One spelling for arguments. Numbers become doubles, since a JavaScript client rounds them so."""
    return (_respelt_lately if len(arguments) < _SHORT else _respelt)(arguments)


def _respelt(arguments: str) -> str:
    try:
        return _SORTED.encode(_AS_DOUBLES.decode(arguments or "{}"))
    except (ValueError, RecursionError):
        return arguments


def _double(literal: str) -> float:
    return float(literal) + 0.0  # the sum turns -0.0 into 0.0, as JSON.stringify does


_AS_DOUBLES = json.JSONDecoder(parse_int=_double, parse_float=_double)
_SORTED = json.JSONEncoder(sort_keys=True)
_respelt_lately = lru_cache(32)(_respelt)  # a reply's calls come back with the next request
