"""A client that sends again when OpenAI's and Anthropic's SDKs do, at their defaults, but without waiting."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from onceway._app.self_test.provider import MODEL, TOOL, WHOLE
from onceway._providers import http

_RETRIES = 2
_RETRIED = (408, 409, 429)  # and every status from 500
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}

Locate = Callable[[], Awaitable[str]]  # the base URL, once something listens there


@dataclass
class Received:
    calls: dict[int, str] = field(default_factory=dict)  # the arguments of each, as far as they came
    error: str | None = None

    @property
    def summary(self) -> str:
        if any(arguments != WHOLE for arguments in self.calls.values()):
            return "a broken call"
        return self.error or ("the whole call" if self.calls else "nothing")


async def ask(locate: Locate, token: str, prompt: str, *, stream: bool, tried: int = 0) -> Received:
    """`tried` counts the tries that have already timed out."""
    body = {
        "model": MODEL,
        "messages": [{"role": "user", "content": prompt}],
        "tools": [{"type": "function", "function": {"name": TOOL, "parameters": _SCHEMA}}],
        "stream": stream,
    }
    async with http.new_session() as session:
        for number in range(tried, _RETRIES + 1):
            headers = {"Authorization": f"Bearer {token}", "x-stainless-retry-count": str(number)}
            received, again = Received(error="an error"), True
            with suppress(aiohttp.ClientError):
                url = f"{await locate()}/chat/completions"
                async with session.post(url, json=body, headers=headers, allow_redirects=False) as response:
                    received, again = await _read(response, stream), _invites_retry(response)
            if not again:
                break
    return received


def _invites_retry(response: aiohttp.ClientResponse) -> bool:
    if told := response.headers.get("x-should-retry"):
        return told == "true"
    return response.status in _RETRIED or response.status >= 500


async def _read(response: aiohttp.ClientResponse, stream: bool) -> Received:
    received = Received()
    if response.status != 200 or not stream:
        _take(received, await response.json())
        return received
    try:
        async for line in response.content:
            if line.startswith(b"data: {"):
                _take(received, json.loads(line.removeprefix(b"data: ")))
    except aiohttp.ClientError:  # a stream that has begun is never sent again
        received.error = "an error"
    return received


def _take(received: Received, part: dict[str, Any]) -> None:
    if "error" in part:
        received.error = part["error"].get("code") or "an error"
    for choice in part.get("choices", ()):
        for place, call in enumerate(
            (choice.get("delta") or choice.get("message") or {}).get("tool_calls", ())
        ):
            index = call.get("index", place)
            received.calls[index] = received.calls.get(index, "") + call["function"].get("arguments", "")
