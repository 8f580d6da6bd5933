"""What each real client spends on one step of a provider that fails every time: direct, and through onceway.

Every retry is at its default, in real time, so this takes about four minutes. It prints a Markdown table.
"""

import asyncio
import tempfile
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path

from bench.tables import show
from tests.support import connected, sdks
from tests.support.failing import Failing
from tests.support.process import ServedWorld
from tests.support.world import TOOLS

FAILURES = {"502": "502", "cut": "cut after text"}


async def agent(name, upstream, world, root):
    client = await connected.through(world, name, root) if world else connected.direct(upstream, name, root)
    return lambda: client.run("Go.", patience=900)


async def program(kind, upstream, world, root):
    async def ask():
        async with kind(world or upstream, stream=True) as sdk:
            with suppress(Exception):  # in a stream, an SDK lets its HTTP library's errors through
                await sdk.ask(tools=TOOLS)

    return ask


CLIENTS = {
    "Claude Code": partial(agent, "claude-code"),
    "Codex": partial(agent, "codex"),
    "Harness": partial(agent, "harness"),
    "OpenCode": partial(agent, "opencode"),
    "`openai` SDK, Chat": partial(program, sdks.Chat),
    "`openai` SDK, Responses": partial(program, sdks.Responses),
    "`anthropic` SDK": partial(program, sdks.Messages),
}


async def cell(connect, how, bridged, starting):
    async with AsyncExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        upstream = await stack.enter_async_context(Failing(how))
        provider = {"kind": "openai", "base_url": upstream.base_url, "models": ["m1"]}
        async with starting:  # one at a time, until its first request, so that no start slows another
            world = bridged and await stack.enter_async_context(
                ServedWorld(root / "home", {"work": provider})
            )
            running = asyncio.create_task((await connect(upstream, world, root))())
            while not (upstream.steps or running.done()):
                await asyncio.sleep(0.01)
        began = time.monotonic()
        await running
        return f"{upstream.steps} in {time.monotonic() - began:.0f} s"


async def rows():
    starting = asyncio.Lock()

    async def row(name, connect):
        cells = (cell(connect, how, bridged, starting) for how in FAILURES for bridged in (False, True))
        return [name, *await asyncio.gather(*cells)]

    return await asyncio.gather(*(row(*each) for each in CLIENTS.items()))


if __name__ == "__main__":
    columns = [f"{failure}, {way}" for failure in FAILURES.values() for way in ("direct", "through onceway")]
    show(["Client", *columns], asyncio.run(rows()))
