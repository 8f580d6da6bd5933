"""A real bridge in this process, on a home of its own and a clock that the test moves.

async with World(tmp_path, {"work": openai(upstream)}) as world:
    answer = await world.chat("hello")
    assert answer.text == ANSWER
"""

import json
import re
import shlex
import tempfile
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import aiohttp
import tomlkit

from onceway._app import process, wiring
from onceway._app.context import Context
from onceway._store.database import Database, Server
from tests.support.cli import cli
from tests.support.clock import FakeClock, until

API_TOKEN, ADMIN_TOKEN = "api-token-for-tests", "admin-token-for-tests"


def tool(name, required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return {
        "type": "function",
        "function": {"name": name, "description": f"The {name} tool.", "parameters": schema},
    }


# Under these, a request makes no attempt but for a repair, and so never waits for the clock.
HOLDING = {"on_unknown": "hold", "max_wait": 0}
RECOVERING = {"on_unknown": "resend", "max_wait": 60}
AGENT = {"User-Agent": "opencode/1.0"}
TEXT = {"type": "string"}
TOOLS = [tool("read", ["path"], path=TEXT), tool("write", ["path", "content"], path=TEXT, content=TEXT)]


def openai(upstream, **settings):
    """A provider's table for a scripted upstream. With `**RECOVERING`, faults are handled as by default."""
    return {"kind": "openai", "base_url": upstream.base_url, "models": ["m1"], **HOLDING, **settings}


def user(text):
    return {"role": "user", "content": text}


def commands_in(message):
    """The arguments of each `onceway …` command that a stop names."""
    return [shlex.split(found) for found in re.findall(r"`onceway ([^`]+)`", message)]


@cache
def _empty_store():
    with tempfile.TemporaryDirectory() as folder:
        Database(path := Path(folder, "onceway.db")).close()
        return path.read_bytes()


@dataclass
class Answer:
    """A whole reply or a stream, read to its end."""

    status: int
    headers: object
    body: bytes

    @property
    def events(self):
        lines = [line[6:] for line in self.body.split(b"\n") if line.startswith(b"data: ")]
        return [json.loads(line) for line in lines if line != b"[DONE]"]

    @property
    def streamed(self):
        return self.headers["Content-Type"].startswith("text/event-stream")

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def error(self):
        return (self.events[-1] if self.streamed else self.json).get("error")

    @property
    def code(self):
        return self.error and self.error["code"]

    @property
    def attempt(self):
        return self.headers["x-onceway-attempt"]

    @property
    def replayed(self):
        return self.headers.get("x-onceway-replayed") == "true"

    @property
    def message(self):
        """As a client would put it into its history."""
        if not self.streamed:
            return self.json["choices"][0]["message"]
        deltas = [choice["delta"] for event in self.events for choice in event.get("choices", ())]
        message = {"role": "assistant", "content": "".join(delta.get("content") or "" for delta in deltas)}
        if reasoning := "".join(delta.get("reasoning_content", "") for delta in deltas):
            message["reasoning_content"] = reasoning
        if calls := [call for delta in deltas for call in delta.get("tool_calls", ())]:
            message["tool_calls"] = [{key: call[key] for key in ("id", "type", "function")} for call in calls]
        return message

    @property
    def text(self):
        return self.message["content"] or ""

    @property
    def calls(self):
        """(name, parsed arguments) of each."""
        functions = [call["function"] for call in self.message.get("tool_calls", ())]
        return [(function["name"], json.loads(function["arguments"])) for function in functions]

    @property
    def finish(self):
        choices = [
            choice
            for part in (self.events if self.streamed else [self.json])
            for choice in part.get("choices", ())
        ]
        return choices[-1]["finish_reason"]

    def with_results(self, result="done"):
        """This reply and a result for each of its calls, to add to a history."""
        calls = self.message.get("tool_calls", ())
        return [
            self.message,
            *({"role": "tool", "tool_call_id": call["id"], "content": result} for call in calls),
        ]


class World:
    env_file = None

    def __init__(self, home, providers=None, *, env=None, clock=None, model="m1", headers=None, **top):
        """`headers` go with every request."""
        self.headers = headers or {}
        self.home, self.model = home, model
        self.clock = clock or FakeClock()
        self.env = {"ONCEWAY_API_TOKEN": API_TOKEN, "ONCEWAY_ADMIN_TOKEN": ADMIN_TOKEN, **(env or {})}
        if providers is not None:
            self.configure(providers, **top)

    def configure(self, providers, **top):
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(
            tomlkit.dumps({**top, "providers": providers}), encoding="utf-8"
        )

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *error):
        await self.stop()

    async def start(self, port=0):
        context = Context({"ONCEWAY_HOME": str(self.home), **self.env}, self.clock, self.env_file)
        async with AsyncExitStack() as stack:
            stack.enter_context(context.home.claim())
            if isinstance(self.store, Path) and not self.store.exists():  # quicker than the migrations
                self.store.touch(mode=0o600)
                self.store.write_bytes(_empty_store())
            self.bridge = await stack.enter_async_context(wiring.running(context, "127.0.0.1", port))
            stack.callback(self.bridge.engine.cut_all)
            await process.announce(context, self.bridge, claimed=True)
            session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
            self.http = await stack.enter_async_context(session)
            self._stack = stack.pop_all()

    async def stop(self):
        await self._stack.aclose()

    async def restart(self):
        """On the same port."""
        port = int(self.origin.rpartition(":")[2])
        await self.stop()
        await self.start(port)

    @property
    def origin(self):
        return self.bridge.origin

    @property
    def store(self):
        url = self.env.get("ONCEWAY_DATABASE_URL")
        return Server(url) if url else self.home / "onceway.db"

    @property
    def base_url(self):
        return f"{self.origin}/v1"

    def body(self, messages, **fields):
        return {
            "model": self.model,
            "messages": [user(messages)] if isinstance(messages, str) else messages,
            **fields,
        }

    def open(self, method, path, body=None, *, headers=None, token=API_TOKEN):
        """The response as aiohttp gives it, for a test that reads it bit by bit or leaves early."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {
            **({"Authorization": f"Bearer {token}"} if token else {}),
            **self.headers,
            **(headers or {}),
        }
        return self.http.request(method, self.origin + path, data=data, headers=headers)

    async def call(self, method, path, body=None, **options):
        async with self.open(method, path, body, **options) as response:
            return Answer(response.status, response.headers, await response.read())

    async def chat(self, messages="hello", *, headers=None, token=API_TOKEN, **fields):
        body = self.body(messages, **fields)
        return await self.call("POST", "/v1/chat/completions", body, headers=headers, token=token)

    async def admin(self, method, path, body=None):
        return await self.call(method, f"/admin{path}", body, token=ADMIN_TOKEN)

    async def cli(self, *arguments, stdin=""):
        return await cli(*arguments, home=self.home, env=self.env, clock=self.clock, stdin=stdin)

    async def add_token(self, name, *flags):
        result = await self.cli("token", "add", name, *flags)
        assert result.code == 0, result
        return result.out.strip()

    async def attempts(self):
        """The journal, oldest first."""
        return (await self.admin("GET", "/attempts?limit=10000")).json[::-1]

    def subscribers(self):
        """How many clients wait for a step."""
        return sum(len(running.subscribers) for running in self.bridge.engine.running)

    async def ended(self):
        await until(lambda: not list(self.bridge.engine.running))

    async def states(self):
        return [attempt["state"] for attempt in await self.attempts()]
