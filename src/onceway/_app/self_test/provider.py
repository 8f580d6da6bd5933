"""A provider on loopback that fails as it is told to, and counts what reaches it."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from aiohttp import web

MODEL = "self-test"
TOOL = "write"
TEXT = "Writing it."
WHOLE = '{"path": "notes.txt"}'
BROKEN = WHOLE[:14]


@dataclass(frozen=True, kw_only=True)
class Reply:
    status: int = 200
    arguments: tuple[str, ...] = (WHOLE,)  # of each call
    finish: str | None = "tool_calls"
    # drop: the line closes with no answer. cut: it closes in mid-body. clean: the HTTP body ends well.
    end: Literal["drop", "cut", "clean"] = "clean"
    held: bool = False  # it waits for `release`
    every_time: bool = False  # or else the provider recovers, and its later replies are sound


@dataclass
class Script:
    reply: Reply
    sends: int = 0
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)


class Provider:
    """A request's prompt names its script, so a send is counted with its own trial however late it comes."""

    def __init__(self) -> None:
        self.scripts: dict[str, Script] = {}
        self.base_url = ""

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        app = web.Application()
        app.router.add_post("/v1/chat/completions", self._answer)
        runner = web.AppRunner(app, handler_cancellation=True, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            self.base_url = f"http://127.0.0.1:{runner.addresses[0][1]}/v1"
            yield
        finally:
            await runner.cleanup()

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        script = self.scripts[body["messages"][0]["content"]]
        script.sends += 1
        script.reached.set()
        reply = script.reply if script.sends == 1 or script.reply.every_time else Reply()
        if reply.held:
            await script.release.wait()
        if reply.status != 200:
            return web.json_response({"error": {"message": "As planned."}}, status=reply.status)
        stream = bool(body.get("stream"))
        kind = "text/event-stream" if stream else "application/json"
        response = web.StreamResponse(headers={"Content-Type": kind})
        if reply.end != "drop":
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write((_streamed(reply) if stream else _whole(reply)).encode())
        if reply.end != "clean" and request.transport:
            request.transport.close()
        return response


def _streamed(reply: Reply) -> str:
    message = _message(reply)
    calls = {"tool_calls": message.pop("tool_calls")}
    choices: list[dict[str, Any]] = [{"index": 0, "delta": delta} for delta in (message, calls)]
    if reply.finish:
        choices.append({"index": 0, "delta": {}, "finish_reason": reply.finish})
    events = [json.dumps({"model": MODEL, "choices": [choice]}) for choice in choices]
    return "".join(f"data: {event}\n\n" for event in [*events, *(["[DONE]"] if reply.finish else [])])


def _whole(reply: Reply) -> str:
    choice = {"index": 0, "message": _message(reply), "finish_reason": reply.finish}
    text = json.dumps({"model": MODEL, "choices": [choice]})
    return text if reply.finish else text[: text.rindex('"}}]')]


def _message(reply: Reply) -> dict[str, Any]:
    calls = [
        {
            "index": index,
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": TOOL, "arguments": each},
        }
        for index, each in enumerate(reply.arguments)
    ]
    return {"role": "assistant", "content": TEXT, "tool_calls": calls}
