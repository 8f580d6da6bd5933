"""A provider for a made-up API, which streams one JSON object a line. `test_lines.py` has its server.

[providers.mine]
kind = "lines"
base_url = "http://127.0.0.1:9000"
api_key_env = "LINES_KEY"
"""

import json
from collections.abc import AsyncIterator
from typing import Any

import aiohttp

from onceway.providers import Call, Event, Finished, Lost, Model, Provider, Refused, Setup, Text, Usage


class Lines(Provider):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        if not setup.base_url:
            raise ValueError("it needs a `base_url`")
        self._http = aiohttp.ClientSession(
            setup.base_url.rstrip("/") + "/",
            headers={"X-Key": setup.api_key or ""},
            timeout=aiohttp.ClientTimeout(connect=10),  # the bridge limits the rest
        )

    async def close(self) -> None:
        await self._http.close()

    async def models(self) -> list[Model]:
        async with self._http.get("models", raise_for_status=True, allow_redirects=False) as response:
            return [Model(each["name"], context_window=each["window"]) for each in await response.json()]

    async def generate(self, request: dict[str, Any]) -> AsyncIterator[Event]:
        body = {
            "model": request["model"],
            "history": request["messages"],
            "functions": [tool["function"] for tool in request.get("tools", ())],
            "limit": request.get("max_tokens") or request.get("max_completion_tokens"),
        }
        try:
            async with self._http.post("generate", json=body, allow_redirects=False) as response:
                if response.status != 200:
                    yield _failure(response.status, await response.text())
                    return
                async for line in response.content:
                    if line.endswith(b"\n"):
                        yield _event(json.loads(line))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            yield Refused("unreachable", str(error))
        except aiohttp.ClientError as error:  # the request may have arrived
            yield Lost(type(error).__name__)
        else:  # the bridge reads no further than a Finished
            yield Lost("the reply has no last line")


def _event(line: dict[str, Any]) -> Event:
    match line:
        case {"text": text}:
            return Text(text)
        case {"call": name, "arguments": arguments}:
            return Call(name, arguments)
        case {"end": end, "read": read, "written": written}:
            return Finished(
                "length" if end == "limit" else "stop", Usage(input_tokens=read, output_tokens=written)
            )
    return Lost("a line of an unknown kind came")


def _failure(status: int, words: str) -> Event:
    """Only what is known to generate nothing is a refusal."""
    match status:
        case 401:
            return Refused("key", words)
        case 429:
            return Refused("busy", words)
        case 400 | 404:
            return Refused("other", words)
    return Lost(words)
