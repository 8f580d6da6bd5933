"""Mask a credential in a model's text without holding it, as a command must whose shell lacks the key.

Unlike `scrub`, this masks nothing that only looks like a key, since a model may well write about keys.
"""

import hashlib
import re
from collections.abc import Collection, Iterable, Iterator

from msgspec import Struct

from onceway._core import clients
from onceway._core.scrub import MASK, spellings

_START, _HEAD = 3, 10  # the characters that are kept as they are, and those that tell a clipped key
_PLACEHOLDER = re.compile(r".{0,7}|[A-Za-z]{0,15}")  # such as "EMPTY" or "anything", for a local server
_KEY_CHARACTERS = re.compile(r"[\w.~+/=-]*", re.ASCII)
_SHORTEST_RANDOM_KEY = 20


class Fingerprint(Struct, frozen=True, array_like=True):
    start: str
    length: int
    whole: str
    head: str  # empty where the first characters could be another text's too


def of(secrets: Iterable[str]) -> list[Fingerprint]:
    """For each secret as it is, and in its other spellings."""
    real = [secret for secret in secrets if not _PLACEHOLDER.fullmatch(secret)]
    return [_fingerprint(spelling) for secret in real for spelling in spellings(secret)]


def mask(text: str, fingerprints: Collection[Fingerprint]) -> str:
    pieces, place = [], 0
    for start, end in sorted(span for each in fingerprints for span in _spans(text, each)):
        if start >= place:
            pieces += [text[place:start], MASK]
        place = max(place, end)
    return "".join(pieces) + text[place:]


def _fingerprint(secret: str) -> Fingerprint:
    random = len(secret) >= _SHORTEST_RANDOM_KEY and _KEY_CHARACTERS.fullmatch(secret)
    head = _digest(secret[:_HEAD]) if random and not clients.is_secret(secret) else ""
    return Fingerprint(secret[:_START], len(secret), _digest(secret), head)


def _spans(text: str, fingerprint: Fingerprint) -> Iterator[tuple[int, int]]:
    start = -1
    while (start := text.find(fingerprint.start, start + 1)) >= 0:
        end = start + fingerprint.length
        if not fingerprint.head and _digest(text[start:end]) == fingerprint.whole:
            yield start, end
        elif fingerprint.head and _digest(text[start : start + _HEAD]) == fingerprint.head:
            key = _KEY_CHARACTERS.match(text, start, end)
            yield start, key.end() if key else end


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:16]
