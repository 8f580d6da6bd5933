"""One whole Chat Completions request to the bridge, within bounds. It is never sent twice."""

from collections.abc import Mapping
from typing import Any

import aiohttp
from msgspec import Struct

from onceway._core import jsonio, limits
from onceway._core.events import Finished, Lost
from onceway._core.messages import Call
from onceway._core.replies import Usage
from onceway._core.shapes import at, parsed
from onceway._providers import http
from onceway._wire import errors
from onceway._wire.building import Expected
from onceway._wire.chat.read_reply import ChatReply

Json = dict[str, Any]

_ONE_ATTEMPT = {"x-onceway-recover": "off"}
_JOURNAL = "It may have been generated: `onceway attempts` shows what became of it."


class Bounds(Struct, frozen=True, kw_only=True):
    request_bytes: int
    reply_bytes: int
    silence: float
    error_bytes: int = 4 * limits.KIB


class Answer(Struct, frozen=True, kw_only=True):
    text: str
    reasoning: str | None
    calls: tuple[Call, ...]
    finish: str | None
    usage: Usage | None
    attempt: str | None


class Failure(Exception):
    """`code` is the bridge's own, or says what went wrong on the way to it."""

    def __init__(self, code: str, message: str, *, attempt: str | None = None, sent: bool = True) -> None:
        super().__init__(message)
        self.code = code
        self.attempt = attempt
        self.sent = sent


def encode(request: Mapping[str, Any], limit: int) -> bytes:
    body = jsonio.dumps(request)
    if len(body) > limit:
        message = f"The request has {len(body)} bytes, and the limit is {limit}. It was not sent."
        raise Failure("request_too_large", message, sent=False)
    return body


async def complete(base_url: str, token: str, request: Mapping[str, Any], bounds: Bounds) -> Answer:
    """Raises Failure."""
    body = encode(request, bounds.request_bytes)
    url = f"{base_url.rstrip('/')}/chat/completions"
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", **_ONE_ATTEMPT}
    try:
        async with (
            http.new_session(silence=bounds.silence) as session,
            session.post(url, data=body, headers=headers, allow_redirects=False) as response,
        ):
            return await _read(response, bounds, token)
    except http.NEVER_SENT:
        message = f"No bridge answers at {base_url}, so nothing was sent. Start one with `onceway serve`."
        raise Failure("unreachable", message, sent=False) from None
    except TimeoutError:
        raise Failure("silence", f"Nothing came for {bounds.silence:g} s. {_JOURNAL}") from None
    except aiohttp.ClientError:
        raise Failure("bad_reply", f"The reply was cut short. {_JOURNAL}") from None


async def _read(response: aiohttp.ClientResponse, bounds: Bounds, token: str) -> Answer:
    attempt = response.headers.get("x-onceway-attempt")
    if response.status != 200:
        body = await http.read_up_to(response, http.ERROR_BODY_BYTES)
        words = errors.safe(errors.explain(response.status, body), [token], bounds.error_bytes)
        raise Failure(_code(body), words or f"The answer was HTTP {response.status}.", attempt=attempt)
    body = await http.read_up_to(response, bounds.reply_bytes + 1)
    if len(body) > bounds.reply_bytes:
        message = f"The reply has more than {bounds.reply_bytes} bytes, which is the limit."
        raise Failure("reply_too_large", message, attempt=attempt)
    try:
        return _answer(body, attempt)
    except (Lost, ValueError):
        raise Failure("bad_reply", "The reply is not one chat completion.", attempt=attempt) from None


def _code(body: bytes) -> str:
    code = at(parsed(body), "error", "code")
    return code if isinstance(code, str) else "bad_reply"


def _answer(body: bytes, attempt: str | None) -> Answer:
    """The body may be a provider's own, in any of the forms that servers use."""
    builder = ChatReply(Expected())
    builder.add_whole(body)
    match builder.outcome():
        case Finished(raw) if raw.choices == 1 and builder.error is None:
            return Answer(
                text=raw.text,
                reasoning=raw.reasoning or None,
                calls=raw.calls,
                finish=raw.finish,
                usage=raw.usage,
                attempt=attempt,
            )
    raise ValueError
