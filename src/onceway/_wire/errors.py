"""What a server's error means, and how its words are made safe to keep and show."""

import re
from collections.abc import Sequence

from onceway._core import jsonio, limits
from onceway._core.events import Cause, Lost, Refused
from onceway._core.scrub import scrub
from onceway._core.wording import printable

DETAIL_LENGTH = 4 * limits.KIB
CLIPPED = " [clipped]"
REDIRECT = "it answered with a redirect, which the bridge never follows"

_CAUSES: dict[int, Cause] = {401: "key", 402: "balance"}
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceeds the context window|input tokens exceed the configured limit"  # OpenAI
    r"|maximum context length"  # OpenAI, DeepSeek, vLLM, OpenRouter
    r"|(?:longer than|exceeds) the maximum model length|exceeds model's maximum context"  # vLLM
    r"|the model's context length is only"  # vLLM
    r"|exceed_context_size|exceeds the available context size|context size has been exceeded"  # llama.cpp
    r"|larger than the max context size"  # llama.cpp
    r"|exceed(?:s|ed) (?:the )?(?:max )?context length|prompt (?:is )?too long"  # Ollama, Anthropic
    r"|longer than the (?:model's )?context length"  # Ollama, SGLang
    r"|input is too long|input token count.{0,40}exceeds the maximum|maximum prompt length"  # via OpenRouter
    r"|exceeded model token limit|context window exceeds limit|greater than the context length",
    re.IGNORECASE,
)
# A validation error quotes the request, and a prompt may hold any words at all.
_QUOTES_REQUEST = re.compile(r"""['"]loc['"]:|input_value=""")
_RETRY_AFTER = re.compile(r"\d{1,9}(?:\.\d{1,6})?|\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", re.ASCII)
_ESCAPE = re.compile(r'\\+(?:u00([2-7][0-9a-fA-F])|(["/])|((?:u[0-9a-fA-F]{0,3})?\Z))?')


def refusal(status: int, body: bytes, retry_after: str | None, secrets: Sequence[str]) -> Refused:
    """What an HTTP error means. Raises Lost for one that leaves open whether anything was generated."""
    words = explain(status, body)
    detail = safe(words, secrets)
    if status in (429, 503, 529):
        wait = retry_after if retry_after and _RETRY_AFTER.fullmatch(retry_after) else None
        return Refused("busy", detail, status, wait)
    if status in (400, 413, 422, 500) and is_overflow(words):
        return Refused("context_length_exceeded", detail, status)
    if 300 <= status < 500 and status != 408:
        return Refused("upstream_failure", detail, status, cause=_CAUSES.get(status))
    raise Lost("the provider failed after taking the request", detail=detail, status=status)


def explain(status: int, body: bytes) -> str:
    """Why a request failed. A redirect's body says little, and may hold the address that it points to."""
    return REDIRECT if 300 <= status < 400 else error_words(body)


def is_overflow(words: str) -> bool:
    return bool(_OVERFLOW.search(words)) and not _QUOTES_REQUEST.search(words)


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
    return f" ({code})" if _OVERFLOW.search(code) else ""


def safe(text: str, secrets: Sequence[str], limit: int = DETAIL_LENGTH) -> str:
    """Someone else's words without credentials or control characters, and marked if clipped."""
    secrets = [*secrets, *(_unescape(secret) for secret in secrets if "\\" in secret)]
    text = scrub(_unescape(text[: 4 * DETAIL_LENGTH].strip()), secrets)
    shown = printable(text).encode()
    if len(shown) <= limit:
        return shown.decode()
    return scrub(shown[: limit - len(CLIPPED)].decode(errors="ignore"), secrets) + CLIPPED


def spellings(secret: str) -> list[str]:
    """A secret, and the ways in which JSON encoders write it."""
    plain = jsonio.dumps(secret).decode()[1:-1]
    html_safe = re.sub("[<>&]", lambda found: f"\\u{ord(found[0]):04x}", plain)
    return list(dict.fromkeys([secret, plain, plain.replace("/", "\\/"), html_safe]))


def _unescape(text: str) -> str:
    """Undo JSON's escapes of printable ASCII, however often applied: an echoed key may hide in them."""

    def plain(escape: re.Match[str]) -> str:
        code, character, cut_off = escape.groups()
        return chr(int(code, 16)) if code else character or ("\\" if cut_off is None else "")

    return _ESCAPE.sub(plain, text)
