"""A cap holds whatever a request's fields allow, and whether or not its client stays."""

import asyncio
from decimal import Decimal

import pytest

from onceway._ledger import output_limits
from tests.support.clock import until
from tests.support.upstream import held, say

# 1,000 output tokens cost 0.10, and input is free.
CAPPED = {"prices": [{"model": "m1", "input": 0, "output": 100, "max_output": 9000}]}
CAPPED["budget"] = {"cost_per_day": "0.25"}


@pytest.mark.parametrize(
    ("fields", "most"),
    [
        ({}, 9000),
        ({"max_tokens": 10, "n_predict": None}, 10),
        ({"max_tokens": 10, "max_completion_tokens": 20}, 20),
        ({"max_tokens": 10, "n_predict": 5000}, 5000),
        ({"max_tokens": 10, "n_predict": "5000"}, 5000),
        ({"max_tokens": 10, "n_predict": 5000.0}, 5000),
        ({"max_tokens": 10, "n_predict": -1}, 9000),
        ({"max_tokens": 10, "n_predict": "all"}, 9000),
        ({"max_tokens": 10, "options": {"num_predict": 700}}, 700),
        ({"max_tokens": 10, "max_new_tokens": 10**400}, 10**8),
        ({"n_predict": 10}, 9000),
        ({"n_predict": 20_000}, 20_000),
        ({"max_tokens": 10, "best_of": 8}, 80),
        ({"max_tokens": 10, "best_of": 0}, 10),
        ({"n_cmpl": 2}, 18_000),
        ({"max_tokens": 10, "thinking_budget": 500}, 510),
        ({"max_tokens": 10, "extra_body": {"max_tokens": 700, "best_of": 2}}, 1400),
        ({"max_tokens": 10, "sampling_params": {"n": 4}}, 40),
        ({"max_tokens": 10, "min_new_tokens": 700}, 700),
        ({"max_tokens": 10, "min_tokens": 0}, 10),
        ({"max_tokens": 10, "thinking": {"type": "enabled", "budget_tokens": 700}}, 700),
        ({"max_tokens": 10, "prediction": {"type": "content", "content": "x" * 98}}, 110),
    ],
)
def test_the_worst_case_is_the_most_that_any_field_allows(fields, most):
    assert output_limits.read(fields).most(9000) == most


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("field", [{"n_predict": 5000}, {"best_of": 500}])
async def test_a_field_that_allows_more_than_the_cap_is_not_sent(new_world, upstream, field, stream):
    world = await new_world(**CAPPED)
    assert (await world.chat(max_tokens=10, stream=stream, **field)).code == "local_budget_exceeded"
    assert upstream.generations == 0


async def leave(world, upstream, prompt, *, after, **fields):
    upstream.script(hold := held(say("Some words of a reply."), after))
    body = world.body(prompt, max_tokens=1000, **fields)

    async def ask():
        async with world.open("POST", "/v1/chat/completions", body) as response:
            await response.content.readuntil(b"Some")

    asking = asyncio.create_task(ask())
    await (asking if after else hold.reached.wait())
    asking.cancel()
    await until(lambda: world.clock.waiting_for(10) and not world.subscribers())
    world.clock.advance(10)
    await world.ended()


async def reserved(world):
    return Decimal((await world.admin("GET", "/budget")).json["providers"]["work"]["caps"][0]["reserved"])


async def test_the_cap_holds_when_clients_that_do_not_stream_leave(new_world, upstream):
    world = await new_world(**CAPPED)
    for prompt in ("one", "two"):
        await leave(world, upstream, prompt, after=0)
    assert (await world.chat("three", max_tokens=1000)).code == "local_budget_exceeded"
    assert (upstream.generations, await reserved(world)) == (2, Decimal("0.20"))


@pytest.mark.parametrize(
    ("after", "fields", "shrinks"), [(2, {}, True), (0, {}, False), (2, {"best_of": 2}, False)]
)
async def test_only_a_stream_that_was_seen_to_run_gives_room_back(
    new_world, upstream, after, fields, shrinks
):
    world = await new_world(**CAPPED)
    await leave(world, upstream, "one", after=after, stream=True, **fields)
    assert (await reserved(world) < Decimal("0.10")) == shrinks
