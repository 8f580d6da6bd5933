"""Take credentials out of anything that is shown or kept."""

import html
import json
import re
from collections.abc import Iterable

MASK = "[redacted]"
_BEARER = re.compile(r"(bearer(?:[ \t]{1,8}|%20))[\w.~+/=-]{6,}", re.ASCII | re.IGNORECASE)
# At the start of a word, which may follow an escape in JSON or in an address.
_KEY = re.compile(r"sk-(?:(?<![A-Za-z0-9]...)|(?<=\\[nrt]...)|(?<=%[0-9A-F]{2}...))[\w*-]{4,}", re.ASCII)
_CLIPPED_END = r"(?=\s*\Z|\.\.\.|\*\*|…|\xe2\x80\xa6|\\u2026)"  # the ellipsis as text, bytes and JSON
# The shortest run of a secret that is taken for an echo of it: in mid-text, and at a clipped end.
_FRAGMENT = 8
_CLIPPED_FRAGMENT = 3
_PLACEHOLDER = 12  # no longer than this, a key is a word such as "ollama", and no secret


def is_credential(text: str) -> bool:
    """Whether a key or a token could be this: one word of printable ASCII, fit for a header."""
    return bool(text) and all("!" <= character <= "~" for character in text)


def spellings(secret: str) -> list[str]:
    """A secret, and the ways in which JSON encoders, two layers of JSON and a page write it."""
    once, plain = json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]
    html_safe = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", plain)
    page = html.escape(secret, quote=False).replace('"', "&#34;").replace("'", "&#39;")
    every = (secret, once, plain, plain.replace("/", "\\/"), html_safe, json.dumps(once)[1:-1], page)
    return list(dict.fromkeys(every))


def unmistakable(secrets: Iterable[str]) -> list[str]:
    """Those that no ordinary text holds by chance."""
    return [secret for secret in secrets if len(secret) > _PLACEHOLDER]


def scrub(text: str, secrets: Iterable[str] = ()) -> str:
    """Mask each secret, whole or clipped, and whatever else looks like a key."""
    for secret in secrets:
        if secret:
            text = _mask_clipped_end(_mask_echoes(text, secret), secret)
    return _KEY.sub(MASK, _BEARER.sub(rf"\1{MASK}", text))


def scrub_bytes(data: bytes, secrets: Iterable[str] = ()) -> bytes:
    """As `scrub`, and every other byte stays as it is, be it text or not."""
    as_bytes = [secret.encode(errors="surrogatepass").decode("latin-1") for secret in secrets]
    return scrub(data.decode("latin-1"), as_bytes).encode("latin-1")


def _mask_echoes(text: str, secret: str) -> str:
    """Mask every run that is the secret, or the start or end of it, as providers abbreviate keys."""
    if len(secret) <= _FRAGMENT:  # a placeholder such as "x" is also part of ordinary words
        return re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", MASK, text)
    text = _mask_prefixes(text, secret, MASK)
    return _mask_prefixes(text[::-1], secret[::-1], MASK[::-1])[::-1]


def _mask_prefixes(text: str, secret: str, mask: str) -> str:
    pieces, position = [], 0
    while (start := text.find(secret[:_FRAGMENT], position)) >= 0:
        length = _FRAGMENT
        while length < len(secret) and text.startswith(secret[length], start + length):
            length += 1
        pieces += [text[position:start], mask]
        position = start + length
    return "".join(pieces) + text[position:]


def _mask_clipped_end(text: str, secret: str) -> str:
    if len(secret) <= _CLIPPED_FRAGMENT or secret[:_CLIPPED_FRAGMENT] not in text:
        return text
    lengths = range(min(len(secret), _FRAGMENT) - 1, _CLIPPED_FRAGMENT - 1, -1)
    starts = "|".join(re.escape(secret[:length]) for length in lengths)
    return re.sub(f"(?:{starts}){_CLIPPED_END}", MASK, text)
