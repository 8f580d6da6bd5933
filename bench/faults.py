"""Faults, as the openai SDK with its defaults meets them: the POSTs that the provider saw, and the result."""

import asyncio
import json
import os
import uuid

import loads
import openai
from replies import Reply
from servers import TOKEN
from tables import show
from upstream import SCRIPTS

AFTERMATH_SECONDS = 0.3  # in which a gateway's late retry would still be counted


class Trial:
    """One request, which may be sent more than once."""

    def __init__(self, mock, server, mode, streamed):
        self.mock, self.server, self.streamed, self.name = mock, server, streamed, uuid.uuid4().hex
        self.messages = [{"role": "user", "content": f"@@{mode}:{self.name}@@"}]

    async def ask(self):
        reply = Reply()
        try:
            await self._read_into(reply)
        except Exception as error:  # in a stream, the SDK lets its HTTP library's errors through
            status = getattr(error, "status_code", "")
            return f"{holding(reply)}, error {status}".rstrip()
        return f"{holding(reply)}, " + (f"finish `{reply.finish}`" if reply.finish else "no finish, no error")

    async def _read_into(self, reply):
        options = {"base_url": self.server.url, "api_key": TOKEN, "default_headers": self.server.headers}
        async with openai.AsyncOpenAI(**options) as client:
            answer = await client.chat.completions.create(
                model="mock",
                messages=self.messages,
                tools=[loads.tool(0), loads.tool(1)],
                stream=self.streamed,
            )
            if self.streamed:
                async for chunk in answer:
                    reply.add(chunk.to_dict())
            else:
                reply.add(answer.to_dict())

    async def _under_way(self):
        asking = asyncio.create_task(self.ask())
        while not self.mock.posts(self.name) and not asking.done():
            await asyncio.sleep(0.02)
        await asyncio.sleep(0.3)  # of the two seconds that the reply takes
        return asking

    async def leave_and_resend(self):
        asking = await self._under_way()
        asking.cancel()
        await asyncio.wait([asking])
        await asyncio.sleep(0.2)
        return await self.ask()

    async def kill_and_resend(self):
        asking = await self._under_way()
        self.server.kill()
        await asking
        await asyncio.to_thread(self.server.start)
        return await self.ask()


FAULTS = {
    "none": ("paced", True, Trial.ask),
    "503": ("503", False, Trial.ask),
    "POST read, then dropped": ("drop", False, Trial.ask),
    "cut in a call, not streamed": ("cut", False, Trial.ask),
    "cut in a call, streamed": ("cut", True, Trial.ask),
    "stream ends early but cleanly": ("eof", True, Trial.ask),
    "`length` inside a call": ("length", True, Trial.ask),
    "second call is invalid JSON": ("badjson", True, Trial.ask),
    "client leaves, resends": ("slow", True, Trial.leave_and_resend),
    "gateway killed, resend": ("slow", True, Trial.kill_and_resend),
}


def is_json(text):
    try:
        json.loads(text)
    except ValueError:
        return False
    return True


def holding(reply):
    if reply == SCRIPTS["ok"].reply:
        return "whole reply"
    kinds = ["good call" if is_json(text) else "**broken call**" for text in reply.calls.values()]
    return " and ".join(kinds) or "no call"


async def meet(mock, server, mode, streamed, act):
    if act is Trial.kill_and_resend and server is mock:
        return "-"
    trial = Trial(mock, server, mode, streamed)
    result = await act(trial)
    await asyncio.sleep(AFTERMATH_SECONDS)
    return f"{mock.posts(trial.name)}: {result}"


async def rows(mock, servers):
    return [
        [name, *await asyncio.gather(*(meet(mock, server, *fault) for server in servers))]
        for name, fault in FAULTS.items()
    ]


def show_faults(mock, gateways):
    os.environ["no_proxy"] = "127.0.0.1"  # the SDK would follow a proxy in the environment
    servers = [mock, *gateways]
    show(["Fault", *(each.name for each in servers)], asyncio.run(rows(mock, servers)))
