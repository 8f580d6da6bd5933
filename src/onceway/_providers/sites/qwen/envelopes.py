"""The forms in which Qwen refuses: an envelope, an error frame, a challenge, and a notice as an answer."""

import re
from typing import Any

from onceway._core.clock import HOUR
from onceway._core.events import Refused
from onceway._core.shapes import at, parsed, word, words

# In lower case and without underscores, since the site's spelling varies.
_CODES = {
    "ratelimited": "quota_exceeded",
    "toomanyrequests": "quota_exceeded",
    "unauthorized": "session_expired",
    "contextlengthexceeded": "conversation_context_exceeded",
    "chatnotfound": "chat_missing",
    "forbidden": "access_denied",
    "accessprohibited": "access_denied",
    "accountpending": "account_restricted",
}
_CHALLENGE = re.compile(rb"FAIL_SYS_USER_VALIDATE|RGV587_ERROR|_____tmd_____")
_NOTICE = re.compile(
    r"you\W?ve reached today\W?s .{1,80} limit\W? ?"
    r"upgrade your membership or switch to another model above to continue\W?",
    re.IGNORECASE,
)
_NOTICE_LENGTH = 1000

DAILY_LIMIT = Refused("quota_exceeded", "the site's answer was its notice that today's limit is reached")


def recognise(body: bytes, status: int) -> Refused | None:
    if status == 200 and body.lstrip().startswith(b"<"):
        return Refused("gateway_challenge")
    return challenge_in(body) or of_envelope(parsed(body))


def challenge_in(body: bytes) -> Refused | None:
    return Refused("gateway_challenge") if _CHALLENGE.search(body) else None


def of_envelope(envelope: Any) -> Refused | None:
    if error := at(envelope, "error"):
        return of_error(error)
    if at(envelope, "success") is False:
        return of_error(envelope["data"] if at(envelope, "data", "code") else envelope)
    if at(envelope, "code") == "CHAT_NOT_FOUND":  # this one also comes bare
        return of_error(envelope)
    return None


def of_error(error: Any) -> Refused:
    code = word(at(error, "code")) or ""
    detail = words(code, error, at(error, "details"), at(error, "message"), at(error, "data", "details"))
    if hours := word(at(error, "num")):
        detail += f" (hours to wait: {hours})"
    wait = str(int(hours) * int(HOUR)) if hours and re.fullmatch("[0-9]{1,4}", hours) else None
    return Refused(_CODES.get(code.lower().replace("_", ""), "upstream_failure"), detail, retry_after=wait)


def is_notice(text: str) -> bool:
    """Only the whole of an answer counts: one that quotes the notice is an answer."""
    return len(text) < _NOTICE_LENGTH and bool(_NOTICE.fullmatch(" ".join(text.split())))
