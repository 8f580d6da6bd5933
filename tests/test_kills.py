"""Real `kill -9`s, at random moments, on a loaded server."""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import suppress

import aiohttp
import pytest

from tests.support.faults import editing
from tests.support.process import ServedWorld
from tests.support.upstream import A_CALL, say
from tests.support.world import TOOLS, openai

CLIENTS, CAP = 8, 40


@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.soak)])
async def test_no_second_send_lost_reply_exceeded_budget_or_damaged_store(tmp_path, upstream, kills):
    chance, numbers, delivered, running = random.Random(kills), itertools.count(), {}, True
    upstream.default = say("Reading.", calls=[A_CALL])
    world = ServedWorld(tmp_path, {"work": openai(upstream, budget={"generations_per_session": CAP})})

    def ask(number):
        fields = {"prompt_cache_key": str(number // 50), "stream": bool(number % 2)}
        return world.chat(str(number), tools=TOOLS, headers={"Idempotency-Key": str(number)}, **fields)

    async def client():
        while running:
            number, answer = next(numbers), None
            while answer is None:
                with suppress(aiohttp.ClientError, RuntimeError):  # the bridge is down, so it sends again
                    answer = await ask(number)
                await asyncio.sleep(0 if answer else 0.02)
            assert answer.code in (None, "outcome_unknown", "local_budget_exceeded")
            if not answer.code:
                delivered[number] = answer.message

    async with world:
        clients = asyncio.gather(*(client() for _ in range(CLIENTS)))
        for _ in range(kills):
            await asyncio.sleep(chance.uniform(0.02, 0.15))
            await world.kill_and_restart()
        running = False
        await clients
        assert delivered
        for number, message in delivered.items():
            assert (await ask(number)).message == message

    assert max(Counter(each["messages"][0]["content"] for each in upstream.requests).values()) == 1
    assert max(Counter(each["prompt_cache_key"] for each in upstream.requests).values()) <= CAP
    with editing(world.home) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
