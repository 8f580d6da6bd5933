"""How GLM, Grok and Mistral refuse. Little is known of their codes, so their words decide."""

import re
from typing import Any

from onceway._core.events import Refused
from onceway._core.shapes import at, parsed, word, words

# The first that matches counts.
_SIGNS = {
    "gateway_challenge": r"captcha|challenge|anti.?bot",
    "capacity_unavailable": r"concurrency|capacity|overloaded|heavy usage",
    "conversation_context_exceeded": r"context.?length",
    "quota_exceeded": r"quota|rate.?limit|usage.?limit|too.?many.?requests|^429\b",
    "session_expired": r"unauthenticated|unauthorized|^401\b",
    "access_denied": r"^403\b",
}
_CHALLENGE_PAGE = re.compile(rb"captcha|challenge|just a moment", re.IGNORECASE)


def recognise(body: bytes, status: int) -> Refused | None:
    if body.lstrip().startswith(b"<"):
        return Refused("gateway_challenge") if status == 200 or _CHALLENGE_PAGE.search(body) else None
    document = parsed(body)
    if error := at(document, "error"):
        return of_error(error)
    return of_error(document) if status != 200 and document else None


def of_error(error: Any) -> Refused:
    detail = words(error, *(at(error, key) for key in ("code", "error_code", "kind", "detail", "message")))
    found = (code for code, sign in _SIGNS.items() if re.search(sign, detail, re.IGNORECASE))
    return Refused(next(found, "upstream_failure"), detail or word(at(error, "type")) or "")
