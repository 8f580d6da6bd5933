"""The real Harness in its web profile, driven through the RPC that its page uses.

async with HarnessWeb(tmp_path) as web:
    chat = await web.chat()
    await chat.prompt("hello")
    assert (await chat.command("/bridge-status")).kind == "success"
"""

import asyncio
import json
import os
import re
import signal
import uuid
from contextlib import suppress
from dataclasses import dataclass

import aiohttp

from tests.support.harness import Harness

# What the RPC lacks: a wait for a session to rest, and a clock that a test can move.
_HELPER = """
export const inject = ["commands", "goals"];
export function apply(ctx) {
  const register = (name, run) =>
    ctx.commands.register({
      name, description: name, input: { hint: "value" },
      handler: async (typed) => ({ kind: "success", text: String(await run(typed)) }),
    });
  register("test-rest", async ({ agent }) => {
    do {
      await agent.whenIdle();
      await new Promise((resolve) => setTimeout(resolve, 20));
    } while (agent.status !== "idle" || ctx.goals.get(agent)?.activation === "armed");
    return agent.session.seq - 1;
  });
  const now = Date.now;
  register("test-skip", ({ rawInput }) => (Date.now = () => now() + 1000 * Number(rawInput)) && "skipped");
}
"""
_OFF = (
    "session-title-llm",
    "session-telemetry-otel",
    "web-search-deepseek",
    "web-deepseek-api",
    "web-fetch-http",
)


@dataclass
class Said:
    kind: str
    text: str


class HarnessWeb(Harness):
    """`log` gathers all that it printed."""

    log = ""

    async def __aenter__(self):
        await self.start()
        return self

    async def __aexit__(self, *error):
        await self.stop()

    async def start(self):
        (self.root / "helper.mjs").write_text(_HELPER)
        patch, helper = self.root / "web.patch.yml", {"insert": [{"id": "helper", "name": "./helper.mjs"}]}
        patch.write_text(json.dumps([*self.rows, helper, *({"id": row, "disabled": True} for row in _OFF)]))
        self.process = await asyncio.create_subprocess_exec(
            *(self.dsh, "--profile", "web", "--patch", patch, "--no-open", "--host", "127.0.0.1"),
            *("--port", "0"),
            cwd=self.workspace,
            env=self.env,
            start_new_session=True,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        timeout = aiohttp.ClientTimeout(total=None)
        self.http = aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True), timeout=timeout)
        try:
            await asyncio.wait_for(self._sign_in(), 120)
        except BaseException:
            await self.stop()
            raise

    async def stop(self):
        await self.http.close()
        with suppress(ProcessLookupError, TimeoutError):
            os.killpg(self.process.pid, signal.SIGTERM)
            await asyncio.wait_for(self.process.wait(), 10)
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        await self.process.wait()

    async def restart(self):
        await self.stop()
        await self.start()

    async def rpc(self, method, **arguments):
        call = {"type": "client-request", "rpcId": str(uuid.uuid4()), "method": method}
        url, body = f"{self.origin}/api/{method}", call | {"payload": {"args": arguments}}
        async with self.http.post(url, json=body) as response:
            result = (await response.json())["result"]
        assert result["ok"], f"{method}: {result}\n{self.log}"
        return result.get("value")

    async def chat(self, model=None, provider="onceway"):
        """A new session. As in the page, picking a model also makes it the default."""
        created = await self.rpc("session/create", request={"cwd": str(self.workspace)})
        chat = Chat(self, created["sessionId"])
        if model:
            await chat.select(model, provider)
        return chat

    async def _sign_in(self):
        while not (found := re.search(r"(http://127\.0\.0\.1:\d+)/\?token=\S+", line := await self._line())):
            assert line, f"Harness did not start:\n{self.log}"
        self.origin, self._reading = found[1], asyncio.create_task(self._read_all())
        async with self.http.get(found[0]) as response:
            await response.read()

    async def _line(self):
        line = (await self.process.stdout.readline()).decode()
        self.log += line
        return line

    async def _read_all(self):
        while await self._line():
            pass


@dataclass
class Chat:
    web: HarnessWeb
    id: str

    async def select(self, model, provider="onceway"):
        choice = {"sessionId": self.id, "provider": provider, "model": model}
        await self.web.rpc("session/selectModel", request=choice)

    async def command(self, line):
        done = await self.web.rpc("commands/execute", agentId=self.id, line=line, submittedAttachments=[])
        return Said(done["result"]["kind"], done["result"].get("text", ""))

    async def send(self, text):
        request = {"requestId": str(uuid.uuid4()), "sessionId": self.id, "mode": "queue"}
        await self.web.rpc("session/prompt", request=request | {"content": [{"type": "text", "text": text}]})

    async def prompt(self, text):
        """Returns why the turn ended."""
        await self.send(text)
        return await self.rest()

    async def rest(self):
        """Waits until no turn runs and no round will follow. Returns why the last turn ended."""
        return (await self.events("turn/end"))[-1]["reason"]

    async def events(self, kind):
        last = int((await self.command("/test-rest")).text)
        request = {"address": {"kind": "session", "sessionId": self.id}, "throughSeq": last}
        page = await self.web.rpc("session/page", request=request | {"maxMessages": 200})
        return [each["event"]["data"] for each in page["records"] if each["event"]["type"] == kind]

    async def results(self):
        """Each tool result as JSON text."""
        return [json.dumps(each["message"]["content"]) for each in await self.events("tool/result")]

    async def goal(self):
        return await self.web.rpc("goals/get", agentId=self.id)
