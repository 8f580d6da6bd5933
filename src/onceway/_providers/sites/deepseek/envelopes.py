"""DeepSeek's JSON envelope and its hints: the two forms in which it refuses."""

from typing import Any

from onceway._core.events import Refused
from onceway._core.shapes import at, number, parsed, word, words
from onceway._providers.account import EXACT_OVERFLOW

_CODES = {
    "40002": "session_expired",
    "40003": "session_expired",
    "40012": "account_banned",
    "40029": "ip_restricted",
    "40300": "pow_rejected",
    "40301": "pow_rejected",
    "50006": "account_muted",
}
# A `biz_code` means something else at each endpoint. This one is a mute at all that the adapter calls.
_BIZ_CODES = {**_CODES, "5": "account_muted"}
# A refusal tells of a mute in the first two, and the user's own record in the others.
_MUTE_PLACES = ((), ("biz_data",), ("biz_data", "chat"), ("biz_data", "user", "chat"))
_NO_CHAT = "invalid chat session id"
_HINTS = {
    "rate_limit_reached": "quota_exceeded",
    "context_length_exceeded": "conversation_context_exceeded",
    "expert_busy_use_default": "capacity_unavailable",
    "unsupported_client_by_model": "access_denied",
}


def recognise(body: bytes, status: int = 200) -> Refused | None:
    envelope = parsed(body)
    code, biz_code = word(at(envelope, "code")), word(at(envelope, "data", "biz_code"))
    detail = words(at(envelope, "msg"), at(envelope, "data", "biz_msg"))
    places = [at(envelope, "data", *path) for path in _MUTE_PLACES]
    until = next(filter(None, (number(at(place, "mute_until")) for place in places)), None)
    if any(at(place, "is_muted") for place in places):
        return Refused("account_muted", detail, until=until)
    if code not in (None, "0"):
        return Refused(_CODES.get(code or "", "upstream_failure"), words(code, detail), until=until)
    if biz_code == "1" and _NO_CHAT in detail.lower():
        return Refused("chat_missing", "the site no longer has it")
    if biz_code not in (None, "0"):
        return Refused(
            _BIZ_CODES.get(biz_code or "", "upstream_failure"), words(biz_code, detail), until=until
        )
    return None


def contents(body: bytes) -> Any:
    return at(parsed(body), "data", "biz_data")


def of_hint(hint: dict[str, Any], *, untouched: bool) -> Refused | None:
    """`untouched`: neither text nor an ending has come. None for a hint that is only a remark."""
    reason, cleared = word(hint.get("finish_reason")), hint.get("clear_response") is True
    if not (hint.get("type") == "error" or reason or cleared):
        return None
    code = _HINTS.get(reason or "", "upstream_failure")
    exact = code == "conversation_context_exceeded" and cleared and untouched
    return Refused(code, EXACT_OVERFLOW if exact else words(reason, hint.get("content")))
