"""The behaviour that every provider shares, as tests for pytest. The built-in kinds pass them too.

Subclass `Behaviour` under a name that begins with `Test`, and write `serve`: a simulator of your provider's
server. Each test runs a real bridge against it, in this process and on a home of its own.
"""

import asyncio
import functools
import json
import tempfile
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

import aiohttp
import tomlkit

from onceway._app import wiring
from onceway._app.context import Context
from onceway._system.clock import SystemClock
from onceway.providers import Call, Event, Finished, Lost, Refused, Text, Usage

__all__ = ["Behaviour", "Script"]

_KEY_VARIABLE = "PROVIDER_KEY"
_COUNTED = Finished(usage=Usage(input_tokens=10, output_tokens=5))
_HELLO = (Text("Hello "), Text("thére 🙂"), _COUNTED)
_ARGUMENTS = '{"path": "a.py"}'
_READ = {"name": "read", "parameters": {"type": "object", "properties": {"path": {"type": "string"}}}}
_TOOLS = [{"type": "function", "function": _READ}]
_PRICES = [{"model": "*", "input": "1000", "output": "4000"}]


class Script:
    """What a simulator is to answer. Its server offers `model`, and takes `key`."""

    model = "m1"
    key = "key-of-the-behaviour-tests"

    def __init__(self, *replies: Sequence[Event]) -> None:
        self.requests: list[str] = []
        self._replies: Iterator[Sequence[Event]] = iter(replies)

    def answer(self, request: str) -> Sequence[Event]:
        """Call this with the body of each request for a generation, and put the events on your own wire.

        For a `Lost`, close the connection in mid-reply.
        """
        self.requests.append(request)
        return next(self._replies, _HELLO)


class _Client:
    def __init__(self, http: aiohttp.ClientSession, token: str, admin_token: str) -> None:
        self._http, self._token, self._admin_token = http, token, admin_token

    async def chat(self, *history: object, key: str = "", **fields: object) -> str:
        messages = [{"role": "user", "content": "Read the lighthouse log."}, *history]
        body = {"model": f"tested/{Script.model}", "messages": messages, "max_tokens": 321, **fields}
        headers = {"Authorization": f"Bearer {self._token}", **({"Idempotency-Key": key} if key else {})}
        async with self._http.post("/v1/chat/completions", json=body, headers=headers) as response:
            return await response.text()

    async def message(self, *history: object, **fields: Any) -> Any:
        answer = json.loads(await self.chat(*history, **fields))
        _same(answer.get("error"), None)
        return answer["choices"][0]["message"]

    async def code(self, **fields: Any) -> Any:
        return json.loads(await self.chat(**fields)).get("error", {}).get("code")

    async def attempts(self, field: str) -> list[Any]:
        headers = {"Authorization": f"Bearer {self._admin_token}"}
        async with self._http.get("/admin/attempts", headers=headers) as response:
            return [each[field] for each in reversed(await response.json())]


def _same(found: object, wanted: object) -> None:
    if found != wanted:
        raise AssertionError(f"expected {wanted!r}, but found {found!r}")


def _run(test: Callable[["Behaviour"], Coroutine[Any, Any, None]]) -> Callable[["Behaviour"], None]:
    """So that pytest needs no plug-in of its own for them."""

    @functools.wraps(test)
    def run(self: "Behaviour") -> None:
        asyncio.run(asyncio.wait_for(test(self), 60))

    return run


class Behaviour:
    """The tests."""

    def serve(self, script: Script) -> AbstractAsyncContextManager[dict[str, Any]]:
        """Run a simulator that plays the script, and yield the provider's table without `api_key_env`."""
        raise NotImplementedError

    @asynccontextmanager
    async def _bridge(self, script: Script, **settings: object) -> AsyncIterator[_Client]:
        with tempfile.TemporaryDirectory() as home:
            async with self.serve(script) as table:
                ours = {"api_key_env": _KEY_VARIABLE, "on_unknown": "hold", "max_wait": 0, "prices": _PRICES}
                config = tomlkit.dumps({"providers": {"tested": table | ours | settings}})
                Path(home, "config.toml").write_text(config, encoding="utf-8")
                context = Context({"ONCEWAY_HOME": home, _KEY_VARIABLE: script.key}, SystemClock())
                async with (
                    wiring.running(context, "127.0.0.1", 0) as bridge,
                    aiohttp.ClientSession(bridge.origin) as http,
                ):
                    yield _Client(http, bridge.token, bridge.settings.current.guard.admin_token)

    @_run
    async def test_text_comes_whole_and_streamed_and_the_request_keeps_its_limit(self) -> None:
        async with self._bridge(script := Script()) as client:
            _same((await client.message())["content"], "Hello thére 🙂")
            lines = (await client.chat(stream=True)).split("\n")
        chunks = [json.loads(line[6:]) for line in lines if line.startswith("data: {")]
        deltas = [choice["delta"].get("content") or "" for each in chunks for choice in each["choices"]]
        _same("".join(deltas), "Hello thére 🙂")
        _same(["lighthouse" in each and "321" in each for each in script.requests], [True, True])

    @_run
    async def test_a_call_comes_whole_and_its_result_goes_back(self) -> None:
        async with self._bridge(script := Script([Call("read", _ARGUMENTS, "call_1"), _COUNTED])) as client:
            message = await client.message(tools=_TOOLS)
            (call,) = message["tool_calls"]
            _same(call["function"]["name"], "read")
            _same(json.loads(call["function"]["arguments"]), json.loads(_ARGUMENTS))
            result = {"role": "tool", "tool_call_id": call["id"], "content": "the wick is dry"}
            await client.message(message, result, tools=_TOOLS)
        _same(["a.py" in each and "the wick is dry" in each for each in script.requests], [False, True])

    @_run
    async def test_usage_is_booked_and_a_repeat_costs_no_second_generation(self) -> None:
        async with self._bridge(script := Script()) as client:
            _same(await client.message(key="once"), await client.message(key="once"))
            (usage,), (cost,) = await client.attempts("usage"), await client.attempts("cost")
        _same(usage and (usage["input_tokens"], usage["output_tokens"]), (10, 5))
        _same((cost and Decimal(cost["amount"]), len(script.requests)), (Decimal("0.03"), 1))

    @_run
    async def test_a_reply_that_breaks_off_is_unknown_releases_no_call_and_is_not_sent_again(self) -> None:
        script = Script([Text("Reading."), Call("read", _ARGUMENTS, "call_1"), Lost()])
        async with self._bridge(script) as client:
            _same("a.py" in await client.chat(tools=_TOOLS, stream=True), False)
            _same(await client.code(tools=_TOOLS), "outcome_unknown")
            _same((await client.attempts("state"), await client.attempts("cost")), (["unknown"], [None]))
        _same(len(script.requests), 1)

    @_run
    async def test_only_the_bridge_waits_out_a_busy_server(self) -> None:
        async with self._bridge(script := Script([Refused("busy", retry_after=7)])) as client:
            _same(await client.code(), "provider_busy")
            _same(await client.attempts("state"), ["refused"])
        _same(len(script.requests), 1)

    @_run
    async def test_a_refused_key_is_named_as_the_cause_and_is_not_shown(self) -> None:
        async with self._bridge(Script([Refused(cause="key", detail=f"{Script.key} is wrong")])) as client:
            answer = await client.chat()
        _same(("does not accept its key" in answer, Script.key in answer), (True, False))

    @_run
    async def test_nothing_is_sent_past_a_cap(self) -> None:
        async with self._bridge(script := Script(), budget={"cost_per_day": "0.01"}) as client:
            _same(await client.code(), "local_budget_exceeded")
        _same(script.requests, [])
