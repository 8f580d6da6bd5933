"""Recovery on an API under the default settings, with generations counted at the provider."""

import asyncio
import logging
from contextlib import suppress
from email.utils import formatdate

import pytest
from aiohttp import ClientPayloadError

from onceway._core.wording import is_neutral
from tests.support.clock import until
from tests.support.upstream import ANSWER, DONE, chunk, cut, drop, event, held, raw, say, status
from tests.support.world import AGENT, RECOVERING, TOOLS, commands_in, user

both_ways = pytest.mark.parametrize("stream", [False, True])
CUT_IN_TEXT = cut("Half of this text arrives.", calls=[])
BAD = say(calls=[("read", "{oops")])
OFF = {"x-onceway-recover": "off"}


@pytest.fixture
async def world(new_world, store_env):
    """Waits take no time. A replica's sweeps would race such a clock, so there nothing waits."""
    world = await new_world(**RECOVERING | ({"max_wait": 0} if store_env else {}))
    world.clock.hurry = not store_env
    return world


async def journal(world):
    return [(each["purpose"], each["state"]) for each in await world.attempts()]


@both_ways
@pytest.mark.parametrize("fault", [status(500), status(502), status(504), status(408), drop(), cut()])
async def test_a_fault_before_any_output_is_resent(world, upstream, fault, stream):
    upstream.script(fault)
    began, answer = world.clock.now(), await world.chat(stream=stream)
    assert (answer.text, answer.error, upstream.generations) == (ANSWER, None, 2)
    assert await journal(world) == [("answer", "unknown"), ("resend", "accepted")]
    assert 1 <= world.clock.now() - began <= 1.1


@both_ways
async def test_a_reply_over_the_limit_is_a_stop_and_is_not_paid_for_again(
    world, upstream, stream, monkeypatch
):
    monkeypatch.setattr("onceway._core.limits.REPLY_BYTES", 500)
    upstream.script(say("x" * 600, piece=600))
    answer = await world.chat(stream=stream)
    assert (answer.code, answer.error["retryable"], upstream.generations) == ("outcome_unknown", False, 1)
    assert "larger than the bridge takes" in answer.error["message"]


@pytest.mark.parametrize("finish", ["aborted", "insufficient_system_resource"])
async def test_a_passing_fault_is_resent_and_its_text_is_not_kept(world, upstream, finish):
    upstream.script(say("Never seen.", finish=finish))
    assert (await world.chat()).text == ANSWER
    assert await journal(world) == [("answer", "rejected"), ("resend", "accepted")]


@pytest.mark.parametrize(
    "fault",
    [CUT_IN_TEXT, raw([chunk({"content": "Half"}), event({"error": {"message": "It broke."}}), DONE])],
)
async def test_after_output_the_client_is_asked_again_and_nothing_is_spliced(world, upstream, fault):
    upstream.script(fault)
    first = await world.chat(stream=True)
    assert (first.text[:4], first.error["retryable"], upstream.generations) == ("Half", True, 1)
    assert (await world.chat(stream=True)).text == ANSWER
    assert len({each["step"] for each in await world.attempts()}) == 1


@both_ways
@pytest.mark.parametrize("code", [429, 503, 529])
async def test_a_busy_provider_is_waited_out_at_no_cost(world, upstream, code, stream):
    upstream.script(*[status(code)] * 4)
    assert (await world.chat(stream=stream)).text == ANSWER
    attempts = await world.attempts()
    assert [each["usage_state"] for each in attempts[:-1]] == ["void"] * 4
    assert (await world.cli("show", attempts[0]["id"], "--json")).json["kept"]["request_bytes"] is None


@pytest.mark.parametrize("as_date", [False, True])
async def test_retry_after_sets_the_wait(world, upstream, as_date):
    began = world.clock.now()
    upstream.script(
        status(429, headers={"Retry-After": formatdate(began + 7, usegmt=True) if as_date else "7"})
    )
    assert (await world.chat()).text == ANSWER
    assert world.clock.now() - began == 7


async def test_a_longer_retry_after_is_passed_on_at_once(world, upstream):
    upstream.script(status(429, headers={"Retry-After": "90"}))
    answer = await world.chat()
    assert (answer.status, answer.headers["Retry-After"], upstream.generations) == (429, "90", 1)


async def test_a_provider_that_stays_busy_is_passed_on_after_max_wait(world, upstream):
    upstream.default = status(429)
    began, answer = world.clock.now(), await world.chat(headers={"User-Agent": "codex_exec/1"})
    assert (answer.status, answer.error["retryable"], world.clock.now() - began) == (
        429,
        True,
        pytest.approx(60),
    )
    assert answer.headers["Retry-After"]  # without one, Codex gives up


@pytest.mark.both_stores
@pytest.mark.parametrize(("fault", "stream"), [(status(502), False), (drop(), True), (CUT_IN_TEXT, True)])
async def test_a_provider_that_always_fails_gets_three_generations_and_one_stop(
    world, upstream, fault, stream
):
    upstream.default = fault
    stop = [await world.chat(stream=stream) for _ in range(6)][-1]
    assert (stop.status, stop.code, upstream.generations) == (400, "outcome_unknown", 3)
    message = stop.error["message"]
    assert "Three generations may have been spent" in message
    assert "held for 10 minutes" in message
    assert is_neutral(message)
    upstream.default = say(ANSWER)
    (command,) = commands_in(message)
    assert (command[0], (await world.cli(*command, "--yes")).code) == ("continue", 0)
    assert (await world.chat(stream=stream)).text == ANSWER


async def test_the_hold_lapses_and_the_count_starts_anew(world, upstream):
    upstream.default = drop()
    await world.chat()
    world.clock.advance(599)
    assert len((await world.cli("status", "--json")).json["held"]) == 1
    world.clock.advance(1)
    assert (await world.cli("status", "--json")).json["held"] == []
    assert "Six generations" in (await world.chat()).error["message"]
    assert upstream.generations == 6


@pytest.mark.parametrize(
    "added",
    [
        [],
        [{"role": "assistant", "content": "Half of this"}],
        [{"role": "assistant", "content": "Half of this"}, user("Your response was cut off. Go on.")],
    ],
)
async def test_a_repeat_that_adds_the_partial_reply_shares_the_count(world, upstream, added):
    upstream.default = CUT_IN_TEXT
    headers = {"User-Agent": "claude-cli/2.1", "x-claude-code-session-id": "s"}

    async def ask(messages, **fields):
        with suppress(ClientPayloadError):  # Claude Code is asked again by a cut
            await world.chat([user("hello"), *messages], stream=True, headers=headers, **fields)

    for n in range(5):
        await ask(added * n, max_tokens=100 + n)
    assert upstream.generations == 3
    await ask([*added, user("continue")])
    assert upstream.generations == 4


async def test_a_second_bad_reply_asks_an_agent_again_within_the_bound(world, upstream):
    upstream.default = BAD
    first, second = [await world.chat(tools=TOOLS, headers=AGENT) for _ in range(2)]
    assert (first.status, second.status, second.code) == (503, 400, "invalid_tool_response")
    assert "Two generations were spent" in first.error["message"]
    assert "Three generations were spent" in second.error["message"]


async def test_a_repair_waits_out_a_busy_provider_and_keeps_its_note(world, upstream):
    upstream.script(BAD, status(429))
    assert (await world.chat(tools=TOOLS)).text == ANSWER
    assert upstream.requests[1] == upstream.requests[2] != upstream.requests[0]


@pytest.mark.parametrize(
    ("fault", "code"),
    [(drop(), "outcome_unknown"), (status(429), "provider_busy"), (BAD, "invalid_tool_response")],
)
async def test_a_request_can_ask_for_one_attempt(world, upstream, fault, code):
    upstream.script(fault)
    assert ((await world.chat(tools=TOOLS, headers=OFF)).code, upstream.generations) == (code, 1)
    await world.chat(tools=TOOLS, headers=OFF)
    assert upstream.generations == (1 if code == "outcome_unknown" else 2)


async def test_a_cap_holds_through_resends_and_the_stop_counts_them(new_world, upstream):
    prices = [{"model": "m1", "input": 0, "output": 100}]
    world = await new_world(on_unknown="resend", prices=prices, budget={"cost_per_day": "0.25"})
    upstream.default = drop()
    answer = await world.chat(max_tokens=1000)
    assert (answer.code, upstream.generations) == ("local_budget_exceeded", 2)
    assert "two generations may have been spent" in answer.error["message"]


@pytest.mark.parametrize(("code", "cause"), [(401, "does not accept its key"), (402, "no balance")])
async def test_a_refusal_is_named_and_not_tried_again(world, upstream, code, cause):
    upstream.default = status(code)
    answer = await world.chat()
    assert (answer.status, answer.code, upstream.generations) == (400, "upstream_failure", 1)
    assert cause in answer.error["message"]


async def test_a_silent_stream_is_closed_and_resent(new_world, upstream):
    world = await new_world(on_unknown="resend", silence=30)
    upstream.script(hold := held(say(ANSWER), after=1))
    asking = asyncio.create_task(world.chat(stream=True))
    await hold.reached.wait()
    await until(lambda: world.clock.advance(1) or upstream.aborted)
    assert (await asking).text == ANSWER
    assert "silent" in (await world.attempts())[0]["reason"]


@pytest.mark.parametrize(("settings", "stream"), [({}, True), ({"silence": 30}, False)])
async def test_silence_is_no_fault_on_loopback_or_for_a_whole_reply(new_world, upstream, settings, stream):
    world = await new_world(**RECOVERING, **settings)
    upstream.script(hold := held(say(ANSWER)))
    asking = asyncio.create_task(world.chat(stream=stream))
    await hold.reached.wait()
    world.clock.advance(1000)
    hold.release()
    assert ((await asking).text, upstream.generations) == (ANSWER, 1)


@pytest.mark.both_stores
@both_ways
async def test_cancel_closes_a_running_attempt(world, upstream, stream):
    upstream.script(hold := held(say(ANSWER), after=2))
    asking = asyncio.create_task(world.chat(stream=stream))
    await hold.reached.wait()
    (attempt,) = await world.attempts()
    assert (await world.cli("cancel", attempt["id"])).code == 0
    answer = await asking
    assert (answer.code, answer.error["retryable"], await world.states()) == (
        "cancelled",
        False,
        ["abandoned"],
    )
    await until(lambda: upstream.aborted)
    assert (await world.cli("cancel", attempt["id"])).code == 1


@pytest.mark.parametrize("leaves", [False, True])
async def test_a_wait_ends_when_it_is_cancelled_or_its_client_leaves(new_world, upstream, leaves):
    world = await new_world(**RECOVERING)
    upstream.script(status(429, headers={"Retry-After": "33"}))
    asking = asyncio.create_task(world.chat())
    await until(lambda: world.clock.waiting_for(33))
    if leaves:
        asking.cancel()
    else:
        await world.cli("cancel", (await world.attempts())[0]["id"])
        assert (await asking).code == "cancelled"
    await world.ended()
    assert (await world.states(), upstream.generations) == (["refused", "dropped"], 1)


async def test_a_repair_that_is_cancelled_while_it_waits_stops_an_agent_too(new_world, upstream):
    world = await new_world(**RECOVERING)
    upstream.script(BAD, status(429, headers={"Retry-After": "33"}))
    asking = asyncio.create_task(world.chat(tools=TOOLS, headers=AGENT))
    await until(lambda: world.clock.waiting_for(33))
    await world.cli("cancel", (await world.attempts())[-1]["id"])
    answer = await asking
    assert (answer.status, answer.code, answer.error["retryable"]) == (400, "cancelled", False)


async def test_a_shutdown_between_attempts_says_what_was_spent(new_world, upstream):
    world = await new_world(**RECOVERING)
    upstream.script(BAD, status(429, headers={"Retry-After": "33"}))
    asking = asyncio.create_task(world.chat(tools=TOOLS))
    await until(lambda: world.clock.waiting_for(33))
    await world.bridge.engine.drain(1)
    answer = await asking
    assert (answer.status, answer.code) == (503, "bridge_closing")
    assert "Before that, a generation was spent." in answer.error["message"]


async def test_the_first_three_attempts_that_a_client_left_do_not_count(new_world, upstream):
    world = await new_world(**RECOVERING)
    for _ in range(6):
        upstream.script(hold := held(say(ANSWER)))
        asking = asyncio.create_task(world.chat())
        await hold.reached.wait()
        asking.cancel()
        await until(lambda: not world.subscribers())
        world.clock.advance(10)
        await world.ended()
    assert ((await world.chat()).status, upstream.generations) == (400, 6)


async def test_each_recovery_has_one_line_in_the_log(world, upstream, caplog):
    upstream.script(status(502), CUT_IN_TEXT)
    with caplog.at_level(logging.INFO, "onceway"):
        await world.chat(stream=True)
    first, second = [each.getMessage() for each in caplog.records if "work/m1" in each.getMessage()]
    assert "HTTP 502" in first
    assert "; resend in 1." in first
    assert second.endswith("the client is asked to send it again")
