"""Kimi's errors: in a trailer, in a plain body, or as a block of the reply."""

from typing import Any

from onceway._core.events import Refused
from onceway._core.shapes import at, parsed, unbase64, word, words

_CODES = {"unauthenticated": "session_expired", "permission_denied": "access_denied"}
_REASONS = {
    "REASON_SERVER_OVERLOADED_FOR_FREE_USER": "capacity_unavailable",
    "REASON_TOKEN_LENGTH_TOO_LONG": "conversation_context_exceeded",
}
# Why a resource is exhausted, by the reason's number.
_NUMBERS: dict[int | None, str] = {
    117: "capacity_unavailable",
    **dict.fromkeys((112, 116, 120, 121, 122, 123, 210, 212), "quota_exceeded"),
}


def recognise(body: bytes, status: int) -> Refused | None:
    document = parsed(body)
    error = at(document, "error") or document
    return of_error(error) if word(at(error, "code")) else None


def of_error(error: Any) -> Refused:
    code, details = word(at(error, "code")) or "", at(error, "details")
    details = details if isinstance(details, list) else []
    causes = [error, *(at(each, "debug") for each in details)]
    reasons = [word(at(cause, "reason")) or "" for cause in causes]
    found = [_CODES.get(code), *(_REASONS.get(reason) for reason in reasons)]
    if code == "resource_exhausted":
        found += [_NUMBERS.get(_reason_number(at(each, "value"))) for each in details]
    said = [at(cause, "localizedMessage", "message") for cause in causes]
    detail = words(code, *reasons, at(error, "message"), *said)
    return Refused(next(filter(None, found), "upstream_failure"), detail)


def _reason_number(value: object) -> int | None:
    """The varint in field 1 of a protobuf message, which comes first."""
    data = unbase64(value) if isinstance(value, str) else b""
    number = 0
    for place, byte in enumerate(data[1:11] if data[:1] == b"\x08" else b""):
        number |= (byte & 0x7F) << 7 * place
        if byte < 0x80:
            return number
    return None
