"""A bridge on a simulated site, and the steps of a transfer as the userscript takes them."""

import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from onceway._providers.sites.signins import SignInFile
from tests.support.clock import FakeClock
from tests.support.sites import sign_in
from tests.support.world import World, user

NAME = "mine"


@dataclass
class Scene:
    world: World
    site: object
    history: list = field(default_factory=list)

    @property
    def site_name(self):
        return self.site.kind.removesuffix("-web")

    @property
    def saved(self):
        return SignInFile(self.world.home, NAME, self.site.kind).read()

    async def say(self, text):
        """The next turn of one conversation."""
        answer = await self.world.chat([*self.history, user(text)])
        if answer.status == 200:
            self.history += [user(text), answer.message]
        return answer

    async def expire(self):
        """After one good turn, the site stops taking the saved token, and the provider pauses."""
        assert (await self.say("first")).status == 200
        self.site.expire()
        assert (await self.say("second")).code == "session_expired"

    async def start(self):
        return (await self.world.admin("POST", f"/session/{NAME}/start")).json["nonce"]

    async def status(self):
        return (await self.world.admin("GET", f"/session/{NAME}/status")).json["status"]

    async def post(self, nonce, body, **headers):
        path = f"/session/{self.site_name}/capture"
        return await self.world.call("POST", path, body, token=nonce, headers=headers)

    async def offer(self, nonce, token=None, account="alice", **more):
        """The status, or the code of the refusal. By default the token is a new one."""
        body = {"token": token or self.site.new_token(account), "account_id": account, "same_account": True}
        answer = await self.post(nonce, body | more)
        return answer.code or answer.json["status"]

    async def books(self):
        """What no transfer may change."""
        budget = (await self.world.admin("GET", "/budget")).json
        return len(self.site.requests), await self.world.attempts(), budget

    async def everything(self):
        """What a refused transfer may not change."""
        return self.saved, (await self.world.admin("GET", "/status")).json, await self.books()


@asynccontextmanager
async def staged(kind, home, *, signed_in=True, **settings):
    clock = FakeClock(time.time())  # the userscript reads the real time
    async with kind(clock) as site:
        table = {"kind": site.kind, "base_url": site.origin, "min_interval": 0, **settings}
        async with World(home, {NAME: table}, clock=clock, model=site.model) as world:
            if signed_in:
                sign_in(home, NAME, site, refresh_token=getattr(site, "refresh_token", ""))
            yield Scene(world, site)
        assert site.violations == []
