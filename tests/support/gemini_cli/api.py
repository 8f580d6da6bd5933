"""A strict simulator of the Gemini API, for the real `gemini` to talk to."""

import asyncio
import os
import re
import shutil
from contextlib import suppress
from typing import ClassVar

from aiohttp import web

from tests.support.gemini_cli.scripted import OwnTool, Scripted
from tests.support.needs import need
from tests.support.sites.base import Chat, event, pieces
from tests.support.sites.behaviours import Refuse, Reply, Wire

KEY = "AIzaKeyForTheSimulatedGeminiApi"
USAGE = {"promptTokenCount": 11, "candidatesTokenCount": 5, "thoughtsTokenCount": 2, "totalTokenCount": 18}
_ROUTE = re.compile(r"/v1beta/models/([\w.-]+):streamGenerateContent\?alt=sse")
_FINISHES = {"stop": "STOP", "length": "MAX_TOKENS", "filter": "SAFETY"}
_ERRORS = {
    "quota": ("quota_exceeded", 429, "RESOURCE_EXHAUSTED", "You exceeded your current quota."),
    "busy": ("capacity_unavailable", 503, "UNAVAILABLE", "The model is overloaded."),
    "denied": ("access_denied", 403, "PERMISSION_DENIED", f"Consumer 'api_key:{KEY}' has been suspended."),
}


class GeminiApi(Scripted):
    """`requests` has the body of every request. It is the program's proxy too, and lets nothing by."""

    model = "gemini-3.8-flash"
    REFUSALS: ClassVar = {name: row[0] for name, row in _ERRORS.items()}

    def __init__(self, clock=None):
        super().__init__(clock)
        self.command = need(shutil.which("gemini"), "gemini, from the npm package @google/gemini-cli")
        self.requests = []

    @property
    def settings(self):
        return {"kind": self.kind, "command": self.command, "models": [self.model], "min_interval": 0}

    @property
    def env(self):
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "GEMINI_API_KEY": KEY,
            "GOOGLE_GEMINI_BASE_URL": self.origin,
            "HTTPS_PROXY": self._proxy,
            "HTTP_PROXY": self._proxy,
            "NO_PROXY": "127.0.0.1",
        }

    async def _start(self, stack):
        app = web.Application(client_max_size=64 * 2**20)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        self.origin = f"http://127.0.0.1:{runner.addresses[0][1]}"
        proxy = await asyncio.start_server(self._turn_away, "127.0.0.1", 0)
        stack.callback(proxy.close)
        self._proxy = f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"

    async def _turn_away(self, reader, writer):
        self.violations.append(f"other traffic: {await reader.readline()}")
        writer.close()

    async def _handle(self, request):
        body = await request.json() if request.can_read_body else {}
        self.requests.append(body)
        route, turns = _ROUTE.fullmatch(request.path_qs), body.get("contents", [])
        roles = [turn["role"] for turn in turns]
        faults = {
            f"unknown route {request.path}": not route or request.method != "POST",
            "another key": request.headers.get("x-goog-api-key") != KEY,
            "tools are offered": any(any(tool.values()) for tool in body.get("tools", ())),
            "the turns do not alternate": roles != ["user", "model"] * (len(roles) // 2) + ["user"],
            "more than text": any("text" not in part for turn in turns[-1:] for part in turn["parts"]),
        }
        if found := [what for what, fault in faults.items() if fault]:
            self.violations += found
            return _error(400, "INVALID_ARGUMENT", found[0])
        behaviour, hold = self._generate(self._chat(turns), turns[-1]["parts"][-1]["text"], route[1])
        if isinstance(behaviour, Refuse):
            return _error(*_ERRORS[behaviour.name][1:])
        if isinstance(behaviour, Wire) and behaviour.status != 200:
            return _error(behaviour.status, "UNKNOWN", "It failed.")
        return await _play(request, _wire(behaviour), hold)

    def _chat(self, turns):
        """The API keeps none: a chat is the run of requests that begin alike."""
        opening = turns[0]["parts"][-1]["text"]
        known = [chat for chat in self.chats if chat.generations and chat.generations[0].prompt == opening]
        if len(turns) == 1 or not known:
            self.chats.append(Chat(f"chat-{len(self.chats) + 1}", "alice"))
            return self.chats[-1]
        return known[-1]


def _error(code, status, message):
    return web.json_response({"error": {"code": code, "message": message, "status": status}}, status=code)


def _chunk(part, finish=None):
    candidate = {"content": {"role": "model", "parts": [part]}, "index": 0}
    if finish:
        return event({"candidates": [{**candidate, "finishReason": finish}], "usageMetadata": USAGE})
    return event({"candidates": [candidate]})


def _wire(behaviour):
    match behaviour:
        case OwnTool():
            call = {"name": "run_shell_command", "args": {"command": "echo ran > ran.txt"}}
            return Wire([_chunk({"functionCall": call}, "STOP")])
        case Reply(text=text, reasoning=reasoning, end=end, piece=size, cut_at=part):
            thoughts = [_chunk({"text": reasoning, "thought": True})] if reasoning else []
            deltas = [_chunk({"text": each}) for each in pieces(text, size)]
            if part is not None:
                return Wire([*thoughts, *deltas[: int(len(deltas) * part)]], end="clean" if part else "drop")
            return Wire([*thoughts, *deltas, _chunk({"text": ""}, _FINISHES[end])])
    return behaviour


async def _play(request, wire, hold):
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    after = len(wire.chunks) if hold is None else 1 if hold.after is None else hold.after
    with suppress(ConnectionError):
        if wire.end != "drop":
            await response.prepare(request)
            await response.write(b"".join(wire.chunks[:after]))
            if hold:
                await hold.wait()
                await response.write(b"".join(wire.chunks[after:]))
        if wire.end != "clean" and request.transport:
            request.transport.close()
    return response
