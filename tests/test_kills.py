"""Real `kill -9`s, at random moments, on a loaded server; and on replicas and their database."""

import asyncio
import itertools
import random
from collections import Counter
from contextlib import AsyncExitStack, suppress

import aiohttp
import pytest

from tests.support.faults import editing
from tests.support.process import ServedWorld
from tests.support.upstream import A_CALL, say
from tests.support.world import TOOLS, openai

CLIENTS, CAP = 8, 40


def providers(upstream):
    """One holds an unknown outcome. The other recovers, as by default but with shorter pauses."""
    budget = {"generations_per_session": CAP}
    return {
        "holding": openai(upstream, budget=budget),
        "recovering": openai(upstream, budget=budget, on_unknown="resend", max_wait=0.02),
    }


def provider_of(number):
    return "recovering" if number // 2 % 2 else "holding"


async def under_load(worlds, upstream, kills, kill, passing=()):
    """No needless send, lost reply or exceeded budget. A client sends again after a stop in `passing`."""
    chance, numbers, delivered, running = random.Random(kills), itertools.count(), {}, True
    upstream.default = say("Reading.", calls=[A_CALL])

    def ask(number):
        fields = {"model": f"{provider_of(number)}/m1", "stream": bool(number % 2)}
        fields["prompt_cache_key"] = f"{provider_of(number)} {number // 100}"
        key = {"Idempotency-Key": str(number)}
        return chance.choice(worlds).chat(str(number), tools=TOOLS, headers=key, **fields)

    async def insist(number):
        while True:
            with suppress(aiohttp.ClientError, RuntimeError):  # the bridge is down, so it sends again
                answer = await ask(number)
                if not (answer.code in passing or (answer.code and answer.error["retryable"])):
                    return answer
            await asyncio.sleep(0.02)

    async def client():
        while running:
            number = next(numbers)
            for answer in await asyncio.gather(*(insist(number) for _ in worlds)):
                assert answer.code in (None, "outcome_unknown", "local_budget_exceeded")
                if answer.code == "outcome_unknown" and provider_of(number) == "recovering":
                    assert "`max_attempts`" in answer.error["message"]
                if not answer.code:
                    assert delivered.setdefault(number, answer.message) == answer.message

    clients = asyncio.gather(*(client() for _ in range(CLIENTS)))
    for _ in range(kills):
        await asyncio.sleep(chance.uniform(0.02, 0.15))
        await kill(chance)
    running = False
    await clients
    assert delivered
    for number, message in delivered.items():
        assert (await insist(number)).message == message
    sends = Counter(int(each["messages"][0]["content"]) for each in upstream.requests)
    assert all(count <= (3 if provider_of(number) == "recovering" else 1) for number, count in sends.items())
    journal = (await worlds[0].cli("attempts", "--json")).json
    assert sends.total() - len(sends) <= sum(each["state"] in ("unknown", "abandoned") for each in journal)
    assert max(Counter(each["prompt_cache_key"] for each in upstream.requests).values()) <= CAP


@pytest.mark.parametrize("kills", [3, pytest.param(200, marks=pytest.mark.soak)])
async def test_no_needless_send_lost_reply_exceeded_budget_or_damaged_store(tmp_path, upstream, kills):
    async with ServedWorld(tmp_path, providers(upstream)) as world:
        await under_load([world], upstream, kills, lambda _: world.kill_and_restart())
    with editing(world.home) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("kills", [3, pytest.param(50, marks=pytest.mark.soak)])
async def test_the_same_on_three_replicas_whose_database_crashes_too(
    tmp_path, upstream, postgres, database_url, kills
):
    env, turns = {"ONCEWAY_DATABASE_URL": database_url}, itertools.count(1)
    worlds = [ServedWorld(tmp_path / name, providers(upstream), env=env) for name in "abc"]

    async def kill(chance):
        if next(turns) % 3:
            await chance.choice(worlds).kill_and_restart()
        else:
            await asyncio.to_thread(postgres.crash)
            await asyncio.to_thread(postgres.start)

    async with AsyncExitStack() as stack:
        await asyncio.gather(*map(stack.enter_async_context, worlds))
        await under_load(worlds, upstream, kills, kill, passing=("store_failure",))
    assert not any("(line " in world.log for world in worlds)  # as a fault of its own is logged
