"""What an identical request gets, row by row. Generations are counted at the provider."""

import asyncio

import pytest

from tests.support.clock import until
from tests.support.upstream import A_CALL, ANSWER, Upstream, drop, endless, held, say, status
from tests.support.world import AGENT, HOLDING, TOOLS, World, user

pytestmark = pytest.mark.both_stores

MINUTE, DAY = 60, 86_400
RETRY = {"x-stainless-retry-count": "1"}
BAD = say(calls=[("read", "{oops")])


@pytest.fixture
def world(world):
    """A program's requests are in test_samples.py."""
    world.headers = AGENT
    return world


def keyed(key):
    return {"Idempotency-Key": key}


async def leave_after_sending(world, upstream, behaviour, **fields):
    upstream.script(hold := held(behaviour))
    asking = asyncio.create_task(world.chat(**fields))
    await hold.reached.wait()
    asking.cancel()
    await until(lambda: world.clock.waiting_for(10) and not world.subscribers())
    return hold


async def test_twenty_identical_requests_join_one_generation(world, upstream):
    upstream.script(hold := held(say("Reading it now.", calls=[A_CALL]), after=2))
    first = asyncio.create_task(world.chat(tools=TOOLS, stream=True))
    await hold.reached.wait()
    others = [asyncio.create_task(world.chat(tools=TOOLS, stream=bool(n % 2))) for n in range(20)]
    await until(lambda: world.subscribers() == 21)
    hold.release()
    answers = await asyncio.gather(first, *others)
    assert upstream.generations == 1
    assert all(answer.message == answers[0].message for answer in answers)
    assert {answer.text for answer in answers} == {"Reading it now."}
    assert len({answer.attempt for answer in answers}) == 1


async def test_identical_requests_that_arrive_together_make_one_generation(world, upstream):
    upstream.script(hold := held(say(ANSWER)))
    asking = asyncio.gather(*(world.chat() for _ in range(20)))
    await until(lambda: world.subscribers() == 20)
    hold.release()
    assert {answer.text for answer in await asking} == {ANSWER}
    assert upstream.generations == 1


async def test_different_keys_are_different_steps_even_in_flight(world, upstream):
    upstream.script(hold := held(say("one")), say("two"))
    first = asyncio.create_task(world.chat(headers=keyed("a")))
    await hold.reached.wait()
    assert (await world.chat(headers=keyed("b"))).text == "two"
    hold.release()
    assert (await first).text == "one"
    assert (await world.chat(headers=keyed("a"))).text == "one"
    assert upstream.generations == 2


async def test_a_key_replays_for_a_day_and_refuses_another_body(world, upstream):
    first = await world.chat(headers=keyed("a"))
    world.clock.advance(DAY - 1)
    again = await world.chat(headers=keyed("a"))
    assert (again.replayed, again.attempt, first.replayed) == (True, first.attempt, False)
    other = await world.chat("something else", headers=keyed("a"))
    assert (other.status, other.code, upstream.generations) == (400, "invalid_request_error", 1)
    assert "Idempotency-Key" in other.error["message"]
    world.clock.advance(1)
    assert not (await world.chat(headers=keyed("a"))).replayed


@pytest.mark.parametrize(("wait", "generations"), [(DAY - 1, 1), (DAY, 2)])
async def test_a_reply_that_was_never_delivered_is_replayed_for_a_day(world, upstream, wait, generations):
    (await leave_after_sending(world, upstream, say("kept"))).release()
    await world.ended()
    world.clock.advance(wait)
    assert (await world.chat()).replayed == (generations == 1)
    assert upstream.generations == generations


@pytest.mark.parametrize("again", [{"headers": RETRY, "stream": True}, {"stream": False}])
@pytest.mark.parametrize(("wait", "generations"), [(10 * MINUTE - 1, 1), (10 * MINUTE, 2)])
async def test_a_retry_or_a_dropped_stream_replays_for_ten_minutes(world, upstream, again, wait, generations):
    await world.chat(stream=True, stream_options={"include_usage": True})
    world.clock.advance(wait)
    assert (await world.chat(**again)).text == ANSWER
    assert upstream.generations == generations


@pytest.mark.parametrize(
    ("fields", "generations"),
    [
        ({"prompt_cache_key": "s"}, 1),
        ({"headers": {"x-session-id": "s"}}, 1),
        ({"messages": [user("a"), {"role": "assistant", "content": "b"}, user("c")]}, 1),
        ({}, 2),
    ],
)
async def test_calls_without_results_are_replayed_within_a_conversation(world, upstream, fields, generations):
    upstream.default = say(calls=[A_CALL])
    first, again = await world.chat(tools=TOOLS, **fields), await world.chat(tools=TOOLS, **fields)
    assert upstream.generations == generations
    assert (first.message == again.message) == (generations == 1)


async def test_once_the_results_are_back_the_same_request_is_a_new_step(world, upstream):
    upstream.default = say(calls=[A_CALL])
    first = await world.chat(tools=TOOLS, prompt_cache_key="s")
    await world.chat([user("hello"), *first.with_results()], tools=TOOLS, prompt_cache_key="s")
    assert not (await world.chat(tools=TOOLS, prompt_cache_key="s")).replayed
    assert upstream.generations == 3


async def test_asking_the_same_question_again_gets_a_fresh_answer(world, upstream):
    upstream.script(say("heads"), say("tails"))
    assert [(await world.chat(prompt_cache_key="s")).text for _ in range(2)] == ["heads", "tails"]


@pytest.mark.parametrize(
    ("change", "same"),
    [
        ({"user": "u", "metadata": {"trace": "2"}, "store": False}, True),
        ({"temperature": None, "tool_choice": "auto", "model": "work/m1"}, True),
        ({"messages": [user([{"type": "text", "text": "hello"}])]}, True),
        ({"messages": [{**user("hello"), "name": "other"}]}, False),
        (
            {"messages": [user([{"type": "text", "text": "hello"}, {"type": "image_url", "image_url": {}}])]},
            False,
        ),
        ({"temperature": 0}, False),
        ({"max_tokens": 9}, False),
        ({"prompt_cache_key": "other"}, False),
        ({"tools": TOOLS[:1]}, False),
        ({"parallel_tool_calls": False}, False),
    ],
)
async def test_only_what_affects_the_answer_makes_a_request_different(world, change, same):
    await world.chat(tools=TOOLS)
    assert (await world.chat(**{"tools": TOOLS, **change}, headers=RETRY)).replayed == same


async def test_an_unknown_outcome_holds_for_two_minutes(world, upstream):
    upstream.script(drop())
    first = await world.chat()
    world.clock.advance(2 * MINUTE - 1)
    again = await world.chat()
    assert (first.code, again.code, again.attempt) == ("outcome_unknown", "outcome_unknown", first.attempt)
    assert f"`onceway continue {first.attempt}`" in again.error["message"]
    assert [each["attempt"] for each in (await world.cli("status", "--json")).json["held"]] == [first.attempt]
    world.clock.advance(1)
    assert (await world.cli("status", "--json")).json["held"] == []
    assert (await world.chat()).text == ANSWER
    assert upstream.generations == 2


async def test_release_lets_an_unknown_step_be_sent_again(world, upstream):
    upstream.script(drop())
    assert (await world.cli("release", (await world.chat()).attempt)).code == 0
    assert (await world.chat()).text == ANSWER
    assert [(each["state"], each["purpose"]) for each in await world.attempts()] == [
        ("abandoned", "answer"),
        ("accepted", "resend"),
    ]


async def test_a_step_takes_three_rejected_attempts_until_it_is_released(world, upstream):
    upstream.default = BAD
    answers = [await world.chat(tools=TOOLS) for _ in range(5)]
    assert {answer.code for answer in answers} == {"invalid_tool_response"}
    assert upstream.generations == 3
    assert f"`onceway continue {answers[-1].attempt}`" in answers[-1].error["message"]
    await world.cli("release", answers[-1].attempt)
    await world.chat(tools=TOOLS)
    assert upstream.generations == 4


async def test_repairs_count_among_the_three(new_world, upstream):
    world = await new_world()
    upstream.default = BAD
    for _ in range(4):
        await world.chat(tools=TOOLS)
    assert [each["purpose"] for each in await world.attempts()] == ["answer", "repair", "resend"]


async def test_a_refusal_holds_nothing(world, upstream):
    upstream.script(status(503, headers={"Retry-After": "7"}), status(401))
    busy, refused, answered = [await world.chat() for _ in range(3)]
    assert (busy.status, busy.headers["Retry-After"], busy.error["retryable"]) == (503, "7", True)
    assert (refused.status, refused.code, refused.headers["x-should-retry"]) == (
        400,
        "upstream_failure",
        "false",
    )
    assert answered.text == ANSWER
    assert await world.states() == ["refused", "refused", "accepted"]


async def test_a_client_that_leaves_and_resends_joins_its_own_generation(world, upstream):
    hold = await leave_after_sending(world, upstream, say("kept"))
    world.clock.advance(9)
    again = asyncio.create_task(world.chat())
    await until(lambda: world.subscribers())
    world.clock.advance(60)
    hold.release()
    assert ((await again).text, upstream.generations) == ("kept", 1)


async def test_a_generation_that_nobody_comes_back_for_is_closed_and_abandoned(world, upstream):
    await leave_after_sending(world, upstream, endless(), stream=True)
    world.clock.advance(10)
    await until(lambda: upstream.aborted)
    await world.ended()
    assert [(each["state"], each["usage"]) for each in await world.attempts()] == [("abandoned", None)]
    assert (await world.chat(stream=True)).text == ANSWER


async def test_a_replay_after_a_restart_keeps_its_call_ids(world, upstream):
    upstream.script(say("Text.", calls=[A_CALL, ("read", {"path": "b"})], reasoning="Why."))
    first = await world.chat(tools=TOOLS, stream=True)
    await world.restart()
    again = await world.chat(tools=TOOLS, stream=True, headers=RETRY)
    assert (again.replayed, again.message, upstream.generations) == (True, first.message, 1)
    assert len(await world.attempts()) == 1


async def test_an_endless_run_of_keep_alives_meets_the_time_limit(new_world, upstream):
    world = await new_world(timeout=77)
    upstream.script(endless(""))
    asking = asyncio.create_task(world.chat())
    await until(lambda: upstream.generations and world.clock.waiting_for(77))
    world.clock.advance(77)
    assert (await asking).code == "outcome_unknown"
    await until(lambda: upstream.aborted)


@pytest.mark.parametrize("model", ["m1", "work/m1"])
async def test_a_replay_needs_no_model_list_from_a_provider_that_is_down(tmp_path, model):
    async with Upstream() as upstream:
        world = World(
            tmp_path, {"work": {"kind": "openai", "base_url": upstream.base_url, **HOLDING}}, model=model
        )
        async with world:
            await world.chat(headers=keyed("a"))
    async with world:
        assert (await world.chat(headers=keyed("a"))).replayed
        assert (await world.chat("something new")).status == 503


@pytest.mark.parametrize("change", [{"arguments": '{"path": "b"}'}, {"name": "write"}])
async def test_histories_that_differ_only_in_a_call_are_different(world, change):
    def history(**function):
        call = {"id": "c", "function": {"name": "read", "arguments": "{}", **function}}
        return [
            user("a"),
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "r"},
        ]

    await world.chat(history())
    assert not (await world.chat(history(**change), headers=RETRY)).replayed


async def test_continue_says_that_a_running_step_is_running(world, upstream):
    upstream.script(hold := held(say("Done.")))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()
    (attempt,) = await world.attempts()
    said = (await world.cli("continue", attempt["id"])).out
    assert "still running" in said
    assert "new attempt" not in said
    hold.release()
    assert (await asking).text == "Done."


@pytest.mark.parametrize("header", ["x-session-id", "session-id", "x-claude-code-session-id"])
async def test_sessions_that_share_a_cache_key_share_no_reply_and_no_cap(new_world, upstream, header):
    world = await new_world(budget={"generations_per_session": 1})
    upstream.script(say("one"), say("two"))
    answers = [await world.chat(prompt_cache_key="shared", headers={header: name} | RETRY) for name in "ab"]
    assert [answer.text for answer in answers] == ["one", "two"]
    assert [each["session"] for each in await world.attempts()] == ["a", "b"]
