"""A tab without a browser: it says to the bridge what the controller would say."""

import asyncio
import base64
import uuid
from contextlib import suppress

import aiohttp

from onceway._providers.tabs.pairing import Pairing
from tests.support.tabs.pages import GlmPage


def encoded(data):
    return base64.b64encode(data).decode()


class Tab:
    """One load of a page, which a test moves step by step. `serve` makes it go by itself."""

    def __init__(self, world, page, ticket=""):
        self.world, self.page, self.ticket = world, page, ticket
        self.key = Pairing.of(world.home).key
        self.document, self.path, self.lease, self.number = str(uuid.uuid4()), page.home, "", 0

    async def call(self, verb, *, headers=None, key=None, **fields):
        """A page outlives the bridge, so it has a session of its own."""
        note = {"origin": self.page.origin, "ticket": self.ticket, "document": self.document}
        note |= {"path": self.path, "lease": self.lease, **fields}
        url = f"{self.world.origin}/browser/{self.page.name}/{verb}"
        headers = {"Authorization": f"Bearer {self.key if key is None else key}", **(headers or {})}
        async with aiohttp.request("POST", url, json=note, headers=headers) as response:
            return response.status, await response.json()

    async def join(self):
        self.ticket = (await self.call("join"))[1]["ticket"]
        return self

    def reloaded(self):
        return Tab(self.world, self.page, self.ticket)

    async def offer(self):
        while not (offer := (await self.call("poll"))[1].get("offer")):
            pass
        return offer

    async def take(self, offer=None):
        """The job, or None if this tab did not get it."""
        offer = offer or await self.offer()
        status, job = await self.call("take", job=offer["job"])
        if status != 200:
            return None
        self.lease, self.number = job["lease"], 0
        return offer | job

    async def ready(self):
        return (await self.call("ready"))[1].get("granted", False)

    async def report(self, data=b"", **fields):
        self.number += 1
        return (await self.call("report", data=encoded(data), **{"number": self.number - 1, **fields}))[0]

    async def send(self, chat, text):
        """As the page does, with the observer's copy going to the bridge."""
        chat = chat or (self.page.new_chat().id if self.page.makes_chat_first else None)
        path, body = self.page.request(chat, text)
        await self.report(request={"path": path, "body": encoded(body)})
        with suppress(aiohttp.ClientError):
            async with aiohttp.request("POST", self.page.origin + path, data=body) as response:
                await self.report(head={"status": response.status, "headers": dict(response.headers)})
                async for data in response.content.iter_any():
                    await self.report(data)
        await self.report(end=True)

    async def work(self):
        if (job := await self.take()) and await self.ready():
            watching = asyncio.create_task(self._watch())
            try:
                await self.send(job["chat"], job["text"])
            finally:
                watching.cancel()

    async def serve(self):
        while True:
            try:
                await self.work()
            except (aiohttp.ClientError, OSError):  # the bridge is restarting
                await asyncio.sleep(0.02)

    async def _watch(self):
        with suppress(aiohttp.ClientError, OSError):
            while (await self.call("watch"))[0] == 200:
                pass


class SimulatedTab:
    """A site and a tab on it, with the interface of the simulators in tests/support/sites."""

    def __init__(self, page=GlmPage):
        self.page, self._serving = page(), None

    def __getattr__(self, name):
        return getattr(self.page, name)

    @property
    def default(self):
        return self.page.default

    @default.setter
    def default(self, behaviour):
        self.page.default = behaviour

    async def __aenter__(self):
        await self.page.__aenter__()
        return self

    async def __aexit__(self, *error):
        if self._serving:
            self._serving.cancel()
            with suppress(asyncio.CancelledError):
                await self._serving
        await self.page.__aexit__(*error)

    async def connect(self, world):
        self._serving = asyncio.create_task((await Tab(world, self.page).join()).serve())
