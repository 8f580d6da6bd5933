"""What a server's error means, and how its words are made safe to keep and show."""

import math
import re
from collections.abc import Mapping, Sequence

from msgspec import structs

from onceway._core import jsonio, limits
from onceway._core.events import Finished, Lost, Refused
from onceway._core.replies import MALFORMED_CALL, RawReply
from onceway._core.scrub import scrub
from onceway._core.shapes import parsed
from onceway._core.wording import printable
from onceway._wire import error_classes
from onceway._wire.error_classes import ErrorClass

DETAIL_LENGTH = 4 * limits.KIB
CLIPPED = " [clipped]"
REDIRECT = "it answered with a redirect, which the bridge never follows"

_FINISHES = {"malformed_call": MALFORMED_CALL, "spent_limit": "length"}  # of a reply that was generated
_MILLISECONDS = re.compile(r"\d{1,9}(?:\.\d{1,9})?", re.ASCII)
_RETRY_AFTER = re.compile(r"\d{1,9}(?:\.\d{1,6})?|\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", re.ASCII)
_ESCAPE = re.compile(r'\\+(?:u00([2-7][0-9a-fA-F])|(["/])|((?:u[0-9a-fA-F]{0,3})?\Z))?')


def refusal(
    status: int, body: bytes, headers: Mapping[str, str], secrets: Sequence[str]
) -> Refused | Finished:
    """What an HTTP error means. Raises Lost for one that leaves open whether anything was generated."""
    words, document = explain(status, body), parsed(body)
    detail = safe(words, secrets)
    retry_after, wait = _waits(headers, document)
    meaning = None if status < 400 else error_classes.of_answer(status, document, words)
    if status == 402 and retry_after:  # OpenRouter: there is credit, but requests under way may need it
        meaning, status = "busy", 429
    if meaning in _FINISHES:
        return Finished(RawReply(finish=_FINISHES[meaning], detail=detail))
    if (meaning is None and (status == 408 or not 300 <= status < 500)) or status in (504, 524):
        raise Lost("the provider failed after taking the request", detail=detail, status=status)
    refused = _refused(meaning, detail, status)
    return structs.replace(refused, retry_after=retry_after, wait=wait) if meaning == "busy" else refused


def in_reply(data: bytes, words: str, detail: str, *, begun: bool) -> Refused | str:
    """What an error inside a 200 means: a refusal, or the finish of a reply. `data` holds the error."""
    document = parsed(data)
    meaning = error_classes.of_reply(document, words)
    if meaning in _FINISHES:
        return _FINISHES[meaning]
    if meaning == "bad_request":
        return "invalid_request"
    if meaning is None or begun:
        return "error"
    retry_after, wait = _waits({}, document)
    return structs.replace(_refused(meaning, detail, None), retry_after=retry_after, wait=wait)


def _refused(meaning: ErrorClass | None, detail: str, status: int | None) -> Refused:
    match meaning:
        case "busy":
            return Refused("busy", detail, status)
        case "overflow":
            return Refused("context_length_exceeded", detail, status)
        case "key" | "balance" | "quota":
            return Refused("upstream_failure", detail, status, cause=meaning)
    return Refused("upstream_failure", detail, status, cause="access" if status == 403 else None)


def _waits(headers: Mapping[str, str], document: object) -> tuple[str | None, float | None]:
    """The `Retry-After` for the client, and the seconds to wait if they are known more exactly."""
    given, exact = headers.get("Retry-After", ""), headers.get("retry-after-ms", "")
    wait = float(exact) / 1000 if _MILLISECONDS.fullmatch(exact) else error_classes.wait_in(document)
    if _RETRY_AFTER.fullmatch(given):
        return given, wait
    return None if wait is None else str(math.ceil(wait)), wait


def explain(status: int, body: bytes) -> str:
    """Why a request failed. A redirect's body says little, and may hold the address that it points to."""
    return REDIRECT if 300 <= status < 400 else error_words(body)


def error_words(body: bytes) -> str:
    """The message in an error's body, or else the body as it is."""
    try:
        words = words_in(jsonio.loads(body))
    except ValueError:
        words = ""
    return words or body.decode(errors="replace")


def words_in(error: object) -> str:
    """The message of a decoded error, with its code; "" if it has none."""
    match error:
        case str():
            return error
        case [{"error": dict() | str() as inner}, *_] | {"error": dict() as inner}:
            return words_in(inner)
        case {"base_resp": {"status_code": int(code), "status_msg": str(message)}} if code:
            return message or f"error {code}"
        case {"message": str(message)} | {"error": str(message)} | {"detail": str(message)}:
            assert isinstance(error, dict)
            return message + _particulars(error)
    return ""


def _particulars(error: dict[str, object]) -> str:
    code = next((word for key in ("code", "type") if isinstance(word := error.get(key), str) and word), "")
    match error.get("metadata"):
        case {"raw": str(cause)}:  # OpenRouter's place for the words of the server behind it
            return f": {cause}"
    # Other codes add nothing to the message, and may hold words on which a client would send again.
    return f" ({code})" if re.search(error_classes.OVERFLOW, code) else ""


def safe(text: str, secrets: Sequence[str], limit: int = DETAIL_LENGTH) -> str:
    """Someone else's words without credentials or control characters, and marked if clipped."""
    secrets = [*secrets, *(_unescape(secret) for secret in secrets if "\\" in secret)]
    text = scrub(_unescape(text[: 4 * DETAIL_LENGTH].strip()), secrets)
    shown = printable(text).encode()
    if len(shown) <= limit:
        return shown.decode()
    return scrub(shown[: limit - len(CLIPPED)].decode(errors="ignore"), secrets) + CLIPPED


def _unescape(text: str) -> str:
    """Undo JSON's escapes of printable ASCII, however often applied: an echoed key may hide in them."""

    def plain(escape: re.Match[str]) -> str:
        code, character, cut_off = escape.groups()
        return chr(int(code, 16)) if code else character or ("\\" if cut_off is None else "")

    return _ESCAPE.sub(plain, text)
