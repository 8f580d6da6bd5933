"""A program that asks the same again means it. A known agent, or an SDK that says so, is only retrying."""

import asyncio

import pytest

from tests.support.clock import until
from tests.support.upstream import A_CALL, held, say
from tests.support.world import TOOLS, user

pytestmark = pytest.mark.both_stores

RETRY = {"x-stainless-retry-count": "1"}
AGENTS = [
    "claude-cli/2.1 (external)",
    "codex_exec/0.1",
    "codex-tui/0.1",
    "opencode/1.19",
    "deepseek-harness/0.2",
]
both_ways = pytest.mark.parametrize("stream", [False, True])


async def in_flight(world, upstream, count, **fields):
    holds = [held(say(f"sample {n}")) for n in range(count)]
    upstream.script(*holds)
    asking = []
    for hold in holds:
        asking.append(asyncio.create_task(world.chat(**fields)))
        await hold.reached.wait()
    return holds, asking


@both_ways
@pytest.mark.parametrize("session", [{}, {"prompt_cache_key": "s"}])
async def test_five_equal_requests_at_once_get_five_samples(world, upstream, stream, session):
    upstream.script(*(say(f"sample {n}") for n in range(5)))
    answers = await asyncio.gather(*(world.chat(stream=stream, **session) for _ in range(5)))
    assert sorted(answer.text for answer in answers) == [f"sample {n}" for n in range(5)]
    assert not any(answer.replayed for answer in answers)


@both_ways
async def test_asking_again_on_purpose_gets_a_new_call(world, upstream, stream):
    upstream.default = say(calls=[A_CALL])
    history = [user("a"), {"role": "assistant", "content": "b"}, user("c")]
    answers = [await world.chat(history, tools=TOOLS, stream=stream, prompt_cache_key="s") for _ in range(3)]
    assert len({answer.message["tool_calls"][0]["id"] for answer in answers}) == upstream.generations == 3


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "headers", [RETRY, {"Idempotency-Key": "k"}, *({"User-Agent": each} for each in AGENTS)]
)
async def test_a_retry_joins_although_the_first_client_is_still_there(world, upstream, headers):
    (hold,), (first,) = await in_flight(world, upstream, 1, headers=headers)
    again = asyncio.create_task(world.chat(headers=headers))
    await until(lambda: world.subscribers() == 2)
    hold.release()
    assert ((await first).text, (await again).text, upstream.generations) == ("sample 0", "sample 0", 1)


@pytest.mark.parametrize("headers", [{}, RETRY])
@pytest.mark.parametrize("stored", [False, True])
async def test_a_client_that_left_gets_its_own_sample_back(world, upstream, headers, stored):
    holds, asking = await in_flight(world, upstream, 3)
    asking[0].cancel()
    await until(lambda: world.subscribers() == 2)
    if stored:
        holds[0].release()
        await until(lambda: len(list(world.bridge.engine.running)) == 2)
    again = asyncio.create_task(world.chat(headers=headers))
    await until(lambda: again.done() or world.subscribers() == 3)
    for hold in holds:
        hold.release()
    answers = await asyncio.gather(again, *asking[1:])
    assert [answer.text for answer in answers] == ["sample 0", "sample 1", "sample 2"]
    assert upstream.generations == 3


async def test_a_stored_sample_goes_to_one_request_only(world, upstream):
    (hold,), (first,) = await in_flight(world, upstream, 1)
    first.cancel()
    await until(lambda: not world.subscribers())
    hold.release()
    await world.ended()
    answers = await asyncio.gather(*(world.chat() for _ in range(4)))
    assert (sum(answer.text == "sample 0" for answer in answers), upstream.generations) == (1, 4)
