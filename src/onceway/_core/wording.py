"""Keep a stop's text clear of what makes a client send again, or hide the message.

Clients classify an error by searching its text: a "503" inside an id, or the word "timeout", is enough
to have a request repeated six times.
"""

import math
import re
import unicodedata

from onceway._core.clock import DAY, HOUR, MINUTE

_NUMBERS = r"429|50[0234]|524|\b(?:40[13]|5\d\d)\b"
_WORDS = (
    r"rate.?(?:limit|increased)|too.?many.?requests|overload|unavailable|exhausted|capacity"
    r"|(?:server|internal).?(?:server.?)?error|gateway|provider.?returned"
    r"|time[d ]*.?out|try(?:ing)?.{0,24}again|retry|later"
    r"|network|connect|socket|fetch|econn|enotfound|eai_again|getaddrinfo|hang.?up|reset.before"
    r"|terminated|premature|other side closed|stream.ended|ended.without|did not get a response"
    r"|quota|billing|insufficient|usage.?limit|depleted|out.of.(?:credit|budget)"
)
# A client that reads one of these compacts its history, which only a real overflow should bring about.
_OVERFLOW = (
    r"context.?(?:length|window|size)|(?:prompt|input|request).{0,8}too.(?:long|large)|too.many.tokens"
    r"|token.limit|exceeds.the.limit|maximum.(?:prompt|context)"
)
_LOADED = re.compile(f"{_NUMBERS}|{_WORDS}|{_OVERFLOW}", re.IGNORECASE)
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")

COMPACT = "This model's maximum context length was exceeded (context_length_exceeded): prompt is too long."
QUOTE_LENGTH = 300


def is_neutral(text: str) -> bool:
    return not _LOADED.search(text)


def neutral(text: str, otherwise: str = "") -> str:
    """Someone else's words, fit for a stop: clipped and printable, or `otherwise` if they are loaded."""
    shown = printable(text[:QUOTE_LENGTH]) + ("…" if len(text) > QUOTE_LENGTH else "")
    return shown if is_neutral(shown) else otherwise


def figure(number: object) -> str:
    """A number, fit for a stop: in digits, or read out in words if it looks like an HTTP status."""
    text = str(number)
    if is_neutral(text):
        return text
    return "-".join(_DIGITS[int(c)] if c.isdigit() else "point" if c == "." else c for c in text)


def duration(seconds: float) -> str:
    """A wait, fit for a stop, rounded up to a minute."""
    left = max(math.ceil(seconds / MINUTE), 1) * MINUTE
    parts = []
    for unit, size in (("day", DAY), ("hour", HOUR), ("minute", MINUTE)):
        count, left = divmod(left, size)
        if count:
            parts.append(f"{figure(int(count))} {unit}{'' if count == 1 else 's'}")
    return " ".join(parts)


def printable(text: str, keep: str = "") -> str:
    """Escape control characters and lone surrogates, but for those in `keep`, so that text stays text."""
    if text.isprintable():
        return text
    return "".join(c if c in keep or not _is_control(c) else ascii(c)[1:-1] for c in text)


def _is_control(character: str) -> bool:
    bidi_override = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    return bidi_override or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")
