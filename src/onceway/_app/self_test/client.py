"""A client that sends again as coding agents do, even after a cut stream, but without waiting."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp

from onceway._app.self_test.provider import MODEL, TEXT, TOOL, WHOLE
from onceway._providers import http

DELIVERED, NO_CALL = "the whole call", "no call"

_RETRIES = 5
_ERROR = "an error"
_RETRIED = (408, 409, 429)  # and every status from 500
_SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}

Locate = Callable[[], Awaitable[str]]  # the base URL, once something listens there


@dataclass
class Received:
    text: str = ""
    calls: dict[int, str] = field(default_factory=dict)  # the arguments of each, as far as they came
    error: str | None = None
    again: bool = False  # whether to drop all this, and send the request again

    @property
    def summary(self) -> str:
        if self.again:
            return self.error or _ERROR
        if any(arguments != WHOLE for arguments in self.calls.values()):
            return "a broken call"
        if not TEXT.startswith(self.text):
            return "doubled text"
        return self.error or (DELIVERED if self.calls else NO_CALL)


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
            received = Received(again=True)
            with suppress(aiohttp.ClientError):
                url = f"{await locate()}/chat/completions"
                async with session.post(url, json=body, headers=headers, allow_redirects=False) as response:
                    received = await _read(response, stream)
            if not received.again:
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
        received.again = _invites_retry(response)
        return received
    async for line in response.content:
        if line.startswith(b"data: {"):
            _take(received, json.loads(line.removeprefix(b"data: ")))
    return received


def _take(received: Received, part: dict[str, Any]) -> None:
    if "error" in part:
        received.error = part["error"].get("code") or _ERROR
        received.again = bool(part["error"].get("retryable"))
    for choice in part.get("choices", ()):
        message = choice.get("delta") or choice.get("message") or {}
        received.text += message.get("content") or ""
        for place, call in enumerate(message.get("tool_calls", ())):
            index = call.get("index", place)
            received.calls[index] = received.calls.get(index, "") + call["function"].get("arguments", "")
