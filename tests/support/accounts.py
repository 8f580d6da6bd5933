"""A bridge with one account provider, `site`, on a simulator; and a client that keeps a history."""

from contextlib import asynccontextmanager

from onceway._core.wording import is_neutral
from tests.support.sites import DeepSeekSite, sign_in
from tests.support.sites.base import Site
from tests.support.world import TOOLS, World, commands_in, user

ROOMY = {
    f"{counter}_per_{window}": 2000
    for counter in ("generations", "chats", "http")
    for window in ("hour", "day")
}


def table(site, **settings):
    own = getattr(site, "settings", None) or {"kind": site.kind, "base_url": site.origin}
    return {**own, "min_interval": 0, "budget": ROOMY, **settings}


@asynccontextmanager
async def on_account(home, simulator=DeepSeekSite, *, env=None, clock=None, world=World, **settings):
    """Yields the world, whose `site` is the simulator."""
    async with simulator() as site:
        options = {"clock": clock} if clock else {}
        made = world(home, {"site": table(site, **settings)}, env=env, model=site.model, **options)
        made.site = site
        if isinstance(site, Site):
            sign_in(home, "site", site)
        async with made:
            if connect := getattr(site, "connect", None):
                await connect(made)
            yield made


async def follow_remedy(world, message, *, neutral=True):
    """Run each command that a stop names, as its user would. Returns their verbs, `continue` by its parts."""
    assert is_neutral(message) or not neutral, message
    commands, done = commands_in(message), []
    assert commands, message
    for command in commands:
        if command[0] == "login":
            result = await world.cli(*command, "--token-stdin", "--yes", stdin=world.site.new_token())
        else:
            result = await world.cli(*command, "--yes", *["--json"] * (command[0] == "continue"))
        assert result.code == 0, (command, result)
        parts = result.json["stop"]["actions"] if command[0] == "continue" else ()
        done += [part["verb"] for part in parts] or command[:1]
    return done


class Chat:
    """A client session. A reply joins its history; after a stop, only the user's message has."""

    def __init__(self, world, session="s", system="Be brief."):
        self.world, self.fields = world, {"prompt_cache_key": session, "tools": TOOLS}
        self.history = [{"role": "system", "content": system}]

    async def say(self, text=None, *, result="RESULT", **fields):
        self.history += [user(text)] if text else []
        answer = await self.world.chat(self.history, **{**self.fields, **fields})
        if not answer.code:
            self.history += answer.with_results(result)
        return answer
