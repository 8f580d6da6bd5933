"""A simulated month of work on three providers, which fills every view of the dashboard."""

import random
import uuid
from contextlib import asynccontextmanager
from types import SimpleNamespace

from onceway._core.clock import DAY, HOUR
from tests.support.accounts import Chat, table
from tests.support.deepseek_api import KEY, DeepSeekApi, usage
from tests.support.markup import GOOD, dsml
from tests.support.sites import DeepSeekSite, refuse, reply, sign_in
from tests.support.upstream import Upstream, cut, say, status
from tests.support.world import HOLDING, TEXT, TOOLS, World, openai, tool

TITLES = (
    "Fix the redirect loop after signing in with an expired session",
    "Port the parser's tests to pytest",
    "Tidy the release notes for 2.4",
    "Why is search slow when a query has quotes in it? Profile it and speed it up",
    "Upgrade the router to v7 and mend whatever breaks",
    "Add CSV export to the invoices page",
    "Review the open pull request",
)
LOST = "Make the importer skip blank rows"
FOLDERS = ("/srv/code/shop", "/srv/code/parser", "/srv/code/billing-service")
CLIENTS = ("claude-cli/2", "codex-tui/0", "opencode/1")
CALLS = (
    ("read", {"path": "src/auth/session.py"}),
    ("read", {"path": "tests/test_login.py"}),
    ("bash", {"command": "pytest -x -q tests/test_login.py"}),
    ("bash", {"command": "rg --line-number 'redirect_to' src"}),
    ("write", {"path": "src/auth/redirects.py", "content": "LIMIT = 3"}),
)
# They differ only at their ends.
LONG = [f"accounts/fireworks/models/qwen3-coder-480b-a35b-instruct-{end}" for end in ("fp8", "bf16")]
BAD = dsml(("write", {"path": "src/app.py", "content": "print('hello')"}), text="I will write the file.")
BAD = BAD.replace('name="content"', 'name="path"')
BROKEN_CALL = '{"path": "src/app.py", "content": "' + "print('hello') " * 600 + '" "mode": "append"}'


@asynccontextmanager
async def bridge(home, env=None):
    """`env` names a shared store, on which no account can be used."""
    async with DeepSeekApi() as api, Upstream(LONG) as upstream, DeepSeekSite() as site:
        prices = [{"model": each, "input": "0.45", "cache_hit": "0.09", "output": "1.80"} for each in LONG]
        caps = {"cost_per_day": "20.00", "cost_per_month": "150.00"}
        official = {"kind": "deepseek-api", "base_url": api.origin, "currency": "CNY", "budget": caps}
        providers = {
            "official": official | HOLDING,
            "deepseek": table(site, budget={"generations_per_hour": 12}, enabled=not env),
            "router": openai(upstream, models=LONG, currency="USD", prices=prices),
        }
        smart = {"smart": {"targets": [f"router/{LONG[0]}", "official/deepseek-flash"]}}
        env = {"DEEPSEEK_API_KEY": KEY, **(env or {})}
        world = World(home, providers, env=env, model="deepseek-flash", models=smart)
        world.api, world.upstream, world.site = api, upstream, site
        sign_in(home, "deepseek", site)
        async with world:
            yield world


class Task(Chat):
    """An agent's session, whose history grows from step to step."""

    def __init__(self, world, chance, title, model="deepseek-flash", parent=None, client=None):
        self.session = str(uuid.UUID(int=chance.getrandbits(128)))
        self.folder, self.client = chance.choice(FOLDERS), client or chance.choice(CLIENTS)
        super().__init__(world, self.session, f"You write code.\nWorking directory: {self.folder}")
        headers = {"User-Agent": self.client, **({"x-parent-session-id": parent.session} if parent else {})}
        tools = [*TOOLS, tool("bash", ["command"], command=TEXT)]
        self.fields |= {"model": model, "tools": tools, "headers": headers}
        self.chance, self.title, self.size = chance, title, chance.randrange(60_000, 200_000)
        self.server = world.upstream if model in LONG else world.api

    def answer(self, hit, calls):
        self.size += self.chance.randrange(4_000, 30_000)
        counts = usage(hit, self.size - hit, self.chance.randrange(1_000, 9_000))
        if self.fields["model"] == LONG[1]:  # without a cache split, its cost is an estimate
            counts = {key: counts[key] for key in ("prompt_tokens", "completion_tokens", "total_tokens")}

        def behaviour(body):
            self.world.clock.advance(self.chance.uniform(2, 14))
            return say("" if calls else "Done.", calls=calls, usage=counts)

        return behaviour

    async def step(self, *, pruned=False, last=False):
        first = len(self.history) == 1
        if pruned:
            self.history[3] = {**self.history[3], "content": "[pruned]"}
        calls = [] if last else self.chance.sample(CALLS, self.chance.choice((1, 1, 1, 2)))
        self.server.script(self.answer(0 if first else self.size // 8 if pruned else self.size, calls))
        answer = await self.say(self.title if first else None)
        assert not answer.code, answer.error
        self.world.clock.advance(self.chance.uniform(3, 20))
        return answer

    async def work(self, steps, *, ends=True):
        for number in range(1, steps + 1):
            await self.step(last=ends and number == steps)
        return self


async def fill(world, days):
    """Some days of plain work, and then one with every kind of trouble. Returns what tests look for."""
    chance = random.Random(3)
    for day in range(days):
        end = world.clock.now() + DAY
        for model, most in (("deepseek-flash", 26), ("deepseek-v4-pro", 7), (LONG[day % 2], 9)):
            if day % 7 != 6:
                steps = chance.randrange(most // 2, most) if days > 1 else 2
                await Task(world, chance, chance.choice(TITLES[2:]), model).work(steps)
        world.clock.advance(end - world.clock.now())
    world.clock.advance(2 * HOUR)
    return await _troubles(world, chance)


async def _troubles(world, chance):
    main = Task(world, chance, TITLES[0], "smart", client=CLIENTS[0])
    world.upstream.script(status(429))
    fallback = await main.step()
    await main.work(2, ends=False)
    for model in (LONG[1], "deepseek-flash"):
        await Task(world, chance, "Look for callers.", model, main, main.client).work(2)
    broke = await main.step(pruned=True)
    world.api.script(say(calls=[("write", BROKEN_CALL)], usage=usage(main.size, 900, 2_500), piece=4000))
    await main.step()
    asked = [*main.history]
    await main.step()
    assert (await world.chat(asked, **main.fields)).replayed
    await main.step(last=True)
    unparsed = next(each["id"] for each in await world.attempts() if each["state"] == "rejected")

    world.clock.advance(HOUR / 4)
    chat, model = Chat(world, "port-parser-tests"), f"deepseek/{world.site.model}"
    world.site.script(*[reply(GOOD)] * 2, reply(BAD), refuse("rate_limit"))
    rejected = None
    for text in (
        (TITLES[1], None, None, "continue") if "deepseek" in world.bridge.engine.router.providers else ()
    ):
        world.clock.advance(31)
        answer = await chat.say(text, model=model)
        rejected = answer.attempt if answer.code == "invalid_tool_response" else rejected

    world.clock.advance(60)
    lost = await Task(world, chance, LOST, "deepseek-v4-pro").work(2, ends=False)
    world.api.script(cut())
    await lost.say()
    ids = {"fallback": fallback.attempt, "broke": broke.attempt, "rejected": rejected}
    return SimpleNamespace(main=main, unparsed=unparsed, **ids)
