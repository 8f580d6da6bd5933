"""One whole Chat Completions request to the bridge, within bounds. It is never sent twice."""

from collections.abc import Mapping
from typing import Any

import aiohttp
import msgspec
from msgspec import Struct

from onceway._core import jsonio, limits
from onceway._core.messages import Call
from onceway._core.replies import Usage
from onceway._core.shapes import at, parsed
from onceway._providers import http
from onceway._wire import errors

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


class _Function(Struct):
    name: str
    arguments: str


class _Call(Struct):
    function: _Function
    id: str | None = None


class _Message(Struct):
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Details(Struct):
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class _Completion(Struct):
    choices: tuple[_Choice]
    usage: _Usage | None = None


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
        return _answer(jsonio.load(body, _Completion), attempt)
    except (ValueError, msgspec.ValidationError):
        raise Failure("bad_reply", "The reply is not one chat completion.", attempt=attempt) from None


def _code(body: bytes) -> str:
    code = at(parsed(body), "error", "code")
    return code if isinstance(code, str) else "bad_reply"


def _answer(completion: _Completion, attempt: str | None) -> Answer:
    (choice,) = completion.choices
    calls = choice.message.tool_calls or ()
    return Answer(
        text=choice.message.content or "",
        reasoning=choice.message.reasoning_content,
        calls=tuple(Call(call.id or "", call.function.name, call.function.arguments) for call in calls),
        finish=choice.finish_reason,
        usage=_usage(completion.usage) if completion.usage else None,
        attempt=attempt,
    )


def _usage(usage: _Usage) -> Usage:
    return Usage(
        input_tokens=usage.prompt_tokens,
        cache_hit_tokens=(usage.prompt_tokens_details or _Details()).cached_tokens,
        output_tokens=usage.completion_tokens,
        reasoning_tokens=(usage.completion_tokens_details or _Details()).reasoning_tokens,
    )
