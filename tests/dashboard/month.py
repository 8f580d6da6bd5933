"""A simulated month of work on three providers, which fills every view of the dashboard."""

import random
from contextlib import asynccontextmanager

from onceway._core.clock import DAY, HOUR
from tests.support.accounts import Chat, table
from tests.support.deepseek_api import KEY, DeepSeekApi, usage
from tests.support.markup import GOOD, dsml
from tests.support.sites import DeepSeekSite, refuse, reply, sign_in
from tests.support.upstream import A_CALL, Upstream, cut, say
from tests.support.world import HOLDING, World, openai

TASKS = ("fix-login-redirect", "port-parser-tests", "tidy-release-notes", "speed-up-search", "upgrade-router")
BAD = dsml(("write", {"path": "src/app.py", "content": "print('hello')"}), text="I will write the file.")
BAD = BAD.replace('name="content"', 'name="path"')


@asynccontextmanager
async def bridge(home):
    async with DeepSeekApi() as api, Upstream(["qwen3-coder"]) as upstream, DeepSeekSite() as site:
        caps = {"cost_per_day": "20.00", "cost_per_month": "150.00"}
        providers = {
            "official": {
                "kind": "deepseek-api",
                "base_url": api.origin,
                **HOLDING,
                "currency": "CNY",
                "budget": caps,
            },
            "deepseek": table(site, budget={"generations_per_hour": 12}),
            "ollama": openai(upstream, models=["qwen3-coder"]),
        }
        world = World(home, providers, env={"DEEPSEEK_API_KEY": KEY}, model="deepseek-flash")
        world.api, world.upstream, world.site = api, upstream, site
        sign_in(home, "deepseek", site)
        async with world:
            yield world


async def work(world, session, steps, chance, *, model="deepseek-flash", prune_at=None):
    chat, size = Chat(world, session), chance.randrange(60_000, 200_000)
    server = world.upstream if model == "qwen3-coder" else world.api
    for step in range(steps):
        if step == prune_at:
            chat.history[3] = {**chat.history[3], "content": "[pruned]"}
        new = chance.randrange(4_000, 30_000)
        hit = 0 if step == 0 else size // 8 if step == prune_at else size
        size += new
        counts = usage(hit, size - hit, chance.randrange(1_000, 9_000))

        def answer(body, counts=counts):
            world.clock.advance(chance.uniform(2, 14))
            return say(calls=[A_CALL], usage=counts)

        server.script(answer)
        assert not (await chat.say("Do the task." if step == 0 else None, model=model)).code
        world.clock.advance(chance.uniform(3, 20))
    return chat


async def fill(world, days):
    """Returns the id of the attempt whose reply was rejected."""
    chance = random.Random(3)
    for day in range(days):
        end = world.clock.now() + DAY
        for model, most in (("deepseek-flash", 26), ("deepseek-v4-pro", 7), ("qwen3-coder", 5)):
            if day % 7 != 6:
                name = f"{chance.choice(TASKS)}-{day}{model[-1]}"
                chat = await work(world, name, chance.randrange(most // 2, most), chance, model=model)
        if day % 9 == 1:
            world.upstream.script(say("Done.", usage=None))
            await chat.say(model="qwen3-coder")
        world.clock.advance(end - world.clock.now())
    world.clock.advance(2 * HOUR)
    chat = await work(world, "fix-login-redirect", 9, chance, prune_at=6)
    world.api.script(cut())
    await chat.say()
    world.clock.advance(HOUR / 4)
    await work(world, "speed-up-search", 3, chance, model="deepseek-v4-pro")
    chat, model = Chat(world, "port-parser-tests"), f"deepseek/{world.site.model}"
    world.site.script(*[reply(GOOD)] * 5, reply(BAD), refuse("rate_limit"))
    for text in ("Port the tests.", *[None] * 5):
        world.clock.advance(31)
        rejected = await chat.say(text, model=model)
    world.clock.advance(40)
    await chat.say("continue", model=model)
    world.clock.advance(60)
    await work(world, "upgrade-router", 2, chance)
    return rejected.attempt
