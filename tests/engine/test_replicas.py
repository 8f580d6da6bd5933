"""Three bridges on one PostgreSQL database, each with a home of its own."""

import asyncio
import signal
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from onceway._engine.api_backend import ApiPreparer
from onceway._engine.replicas import SIGHTINGS, SWEEP
from onceway._engine.running import GRACE
from onceway._store import steps
from tests.support import sites
from tests.support.accounts import table
from tests.support.clock import FakeClock, until
from tests.support.process import ServedWorld
from tests.support.upstream import A_CALL, ANSWER, drop, held, say, status
from tests.support.world import AGENT, TOOLS, World, commands_in, openai

RETRY = {"x-stainless-retry-count": "1"}


@pytest.fixture
async def replicas(tmp_path, upstream, database_url):
    """In this process on one clock, or with `served` as processes."""
    async with AsyncExitStack() as stack:

        async def start(*, served=False, **settings):
            kind, options = (ServedWorld, {}) if served else (World, {"clock": FakeClock()})
            providers, env = {"work": openai(upstream, **settings)}, {"ONCEWAY_DATABASE_URL": database_url}
            worlds = [kind(tmp_path / name, providers, env=env, headers=AGENT, **options) for name in "abc"]
            return await asyncio.gather(*map(stack.enter_async_context, worlds))

        yield start


def engine(world):
    return world.bridge.engine


def running(world):
    return [each.step for each in engine(world).running]


async def waiting(world, *arguments, **fields):
    """A request that has been admitted."""
    task = asyncio.create_task(world.chat(*arguments, **fields))
    await until(lambda: any(running(world)))
    return task


async def sweep(worlds, seconds=SWEEP):
    clock = worlds[0].clock

    def asleep():
        return sum(timer.due <= clock.time + SWEEP for timer in clock.timers) >= len(worlds)

    await until(asleep)
    clock.advance(seconds)
    await until(asleep)


async def eventually(read, wanted):
    async with asyncio.timeout(20):
        while await read() != wanted:
            await asyncio.sleep(0.05)


@pytest.mark.parametrize("stream", [False, True])
async def test_identical_requests_make_one_generation(replicas, upstream, stream):
    worlds = await replicas()
    upstream.script(hold := held(say("Reading.", calls=[A_CALL])))
    asking = asyncio.gather(*(world.chat(tools=TOOLS, stream=stream) for world in worlds * 4))
    await hold.reached.wait()
    await until(lambda: sum(world.subscribers() for world in worlds) == 12)
    await until(lambda: all(any(running(world)) for world in worlds))
    hold.release()
    answers = await asking
    assert upstream.generations == 1
    assert answers[0].calls == [A_CALL]
    assert all((each.message, each.attempt) == (answers[0].message, answers[0].attempt) for each in answers)
    assert await worlds[2].states() == ["accepted"]


async def test_a_programs_equal_requests_are_samples_of_their_own_on_every_replica(replicas, upstream):
    a, b, c = worlds = await replicas()
    for world in worlds:
        world.headers = {}
    upstream.script(one := held(say("one")), two := held(say("two")))
    first, second = await waiting(a), await waiting(b)
    await until(lambda: upstream.generations == 2)
    first.cancel()
    await until(lambda: not a.subscribers())
    await a.states()  # by now it has noted that its client left
    again = await waiting(c)
    one.release()
    two.release()
    assert ({(await again).text, (await second).text}, upstream.generations) == ({"one", "two"}, 2)


async def test_an_attempt_is_cancelled_from_any_replica(replicas, upstream):
    a, b, _ = worlds = await replicas()
    upstream.script(hold := held(say(ANSWER)))
    asking = await waiting(a)
    await hold.reached.wait()
    assert (await b.cli("cancel", (await b.attempts())[0]["id"])).code == 0
    await sweep(worlds)
    assert ((await asking).code, await b.states()) == ("cancelled", ["abandoned"])


async def test_a_reply_is_replayed_by_any_replica(replicas, upstream):
    a, b, _ = await replicas()
    first = await a.chat(headers={"Idempotency-Key": "k"})
    again = await b.chat(headers={"Idempotency-Key": "k"})
    assert (again.replayed, again.attempt, upstream.generations) == (True, first.attempt, 1)


@pytest.mark.parametrize(
    ("script", "repair", "code", "states"),
    [
        ([drop()], True, "outcome_unknown", ["unknown"]),
        ([say(calls=[("read", "{")])], False, "invalid_tool_response", ["rejected"]),
        ([say(calls=[("read", "{")]), say(calls=[A_CALL])], True, None, ["rejected", "accepted"]),
    ],
)
async def test_whoever_joined_shares_the_outcome(replicas, upstream, script, repair, code, states):
    a, b, c = await replicas(repair=repair)
    upstream.script(hold := held(script[0]), *script[1:])
    asking = [await waiting(world, tools=TOOLS) for world in (a, b, c)]
    hold.release()
    assert [(await each).code for each in asking] == [code] * 3
    assert (await a.states(), upstream.generations) == (states, len(script))


async def test_after_a_refusal_those_who_joined_make_one_attempt_between_them(replicas, upstream):
    a, b, c = await replicas()
    upstream.script(hold := held(status(503)))
    asking = [await waiting(world) for world in (a, b, c)]
    hold.release()
    assert [(await each).status for each in asking] == [503, 200, 200]
    assert await a.states() == ["refused", "accepted"]


async def test_a_generation_runs_on_for_a_retry_that_came_to_another_replica(replicas, upstream):
    a, b, _ = await replicas()
    upstream.script(hold := held(say(ANSWER)))
    first = await waiting(a)
    await hold.reached.wait()
    first.cancel()
    await until(lambda: a.clock.waiting_for(GRACE))
    retry, (step,) = await waiting(b, headers=RETRY), running(a)
    for _ in range(4):
        a.clock.advance(GRACE / 2)
        await eventually(lambda: engine(a).services.store.run(steps.followed_at, step), a.clock.now())
    hold.release()
    assert ((await retry).text, upstream.generations) == (ANSWER, 1)


async def test_a_generation_that_nobody_waits_for_is_abandoned(replicas, upstream):
    a, _, _ = await replicas()
    upstream.script(hold := held(say(ANSWER)))
    first = await waiting(a)
    await hold.reached.wait()
    first.cancel()
    await until(lambda: a.clock.waiting_for(GRACE))
    a.clock.advance(GRACE)
    await eventually(a.states, ["abandoned"])


async def test_a_replica_that_starts_sweeps_or_runs_a_command_leaves_live_attempts_alone(replicas, upstream):
    a, b, c = worlds = await replicas()
    upstream.script(hold := held(say(ANSWER)))
    asking = await waiting(a)
    await hold.reached.wait()
    await b.restart()
    for _ in range(SIGHTINGS + 1):
        await sweep(worlds)
    assert [each["state"] for each in (await c.cli("attempts", "--json")).json] == ["sent"]
    hold.release()
    assert (await asking).text == ANSWER


async def test_a_cap_holds_exactly(replicas, upstream):
    prices = [{"model": "m1", "input": "0", "output": "1000"}]
    worlds = await replicas(served=True, prices=prices, budget={"cost_per_day": "0.7"})
    upstream.default = say(ANSWER, usage={"prompt_tokens": 10, "completion_tokens": 100, "total_tokens": 110})
    answers = await asyncio.gather(*(worlds[n % 3].chat(f"task {n}", max_tokens=100) for n in range(60)))
    assert Counter(answer.code for answer in answers) == {None: 7, "local_budget_exceeded": 53}
    assert upstream.generations == 7


async def test_a_killed_replicas_attempts_become_unknown(replicas, upstream):
    a, b, c = await replicas(served=True)
    upstream.default = held(say(ANSWER))
    lost = asyncio.gather(a.chat("one"), a.chat("two"), return_exceptions=True)
    await until(lambda: upstream.generations == 2)
    joined = asyncio.create_task(b.chat("one"))
    await a.stop(signal.SIGKILL)
    await lost
    await eventually(c.states, ["unknown", "unknown"])
    stopped = await c.chat("two")
    assert ((await joined).code, stopped.code, upstream.generations) == (*["outcome_unknown"] * 2, 2)

    upstream.default = say(ANSWER)
    await b.cli(*commands_in(stopped.error["message"])[0], "--yes")
    assert (await c.chat("two")).text == ANSWER


async def test_a_frozen_replicas_attempt_is_unknown_after_its_lease_and_its_late_reply_is_kept(
    tmp_path, upstream, database_url
):
    providers, env = {"work": openai(upstream, timeout=100)}, {"ONCEWAY_DATABASE_URL": database_url}
    async with (
        World(tmp_path / "a", providers, env=env) as frozen,
        World(tmp_path / "b", providers, env=env) as b,
    ):
        upstream.script(hold := held(say(ANSWER)))
        asking = await waiting(frozen)
        await hold.reached.wait()
        await sweep([b], 150)
        await sweep([b])
        assert await b.states() == ["sent"]
        await sweep([b], 10)
        for _ in range(SIGHTINGS - 1):
            await sweep([b])
        assert (await b.chat()).code == "outcome_unknown"
        hold.release()
        assert (await asking).text == ANSWER
        assert (await b.states(), upstream.generations) == (["accepted"], 1)


@pytest.mark.parametrize("late", [say("Too late."), drop()])
async def test_a_late_ending_does_not_replace_the_attempt_that_followed(
    tmp_path, upstream, database_url, late
):
    providers, env = {"work": openai(upstream, on_unknown="resend")}, {"ONCEWAY_DATABASE_URL": database_url}
    async with (
        World(tmp_path / "a", providers, env=env) as frozen,
        World(tmp_path / "b", providers, env=env) as b,
    ):
        upstream.script(hold := held(late))
        asking = await waiting(frozen)
        await hold.reached.wait()
        b.clock.advance(10_000)
        assert (await b.chat(headers=RETRY)).text == ANSWER
        hold.release()
        assert (await asking).code == "outcome_unknown"
        assert (await b.chat(headers=RETRY)).text == ANSWER
        assert await b.states() == ["unknown", "accepted"]


async def test_while_the_database_is_down_nothing_is_sent_and_then_service_returns(
    replicas, upstream, postgres, monkeypatch
):
    monkeypatch.setattr("onceway._engine.commits.PATIENCE", 0)
    a, b, c = worlds = await replicas()
    upstream.script(ends_during := held(say(ANSWER)), ends_after := held(say(ANSWER)))
    during = await waiting(a, "during")
    await ends_during.reached.wait()
    after = await waiting(b, "after")
    await ends_after.reached.wait()
    with postgres.down():
        for world in worlds:
            stopped = await world.chat("new")
            assert (stopped.status, stopped.code) == (503, "store_failure")
            assert "cannot be reached. Nothing was sent." in stopped.error["message"]
        ends_during.release()
        lost = await during
        assert lost.status == 400
        assert "may have been spent" in lost.error["message"]
        await sweep(worlds)
        assert upstream.generations == 2
    for _ in range(SIGHTINGS):
        await sweep(worlds)
    assert await c.states() == ["unknown", "sent"]
    ends_after.release()
    assert (await after).text == ANSWER
    assert [(await world.chat(f"new {n}")).text for n, world in enumerate(worlds)] == [ANSWER] * 3


@pytest.fixture
async def apart(tmp_path, upstream, database_url):
    """Two replicas, each on a clock of its own."""
    providers, env = {"work": openai(upstream)}, {"ONCEWAY_DATABASE_URL": f"{database_url}?connect_timeout=2"}
    async with (
        World(tmp_path / "a", providers, env=env) as a,
        World(tmp_path / "b", providers, env=env, headers=AGENT) as b,
    ):
        yield a, b


@pytest.mark.parametrize("first", ["a retry", "a command", "a start", "two sweeps"])
async def test_after_an_outage_a_replica_has_time_to_come_back(apart, upstream, postgres, first):
    slow, b = apart
    upstream.script(hold := held(say(ANSWER)))
    asking = [await waiting(slow)]
    await hold.reached.wait()
    with postgres.down():
        pass
    match first:
        case "a retry":
            asking.append(asyncio.create_task(b.chat(headers=RETRY)))
            await until(lambda: asking[1].done() or any(running(b)))
        case "a command":
            await b.cli("attempts")
        case "a start":
            await b.restart()
        case "two sweeps":
            await sweep([b])
            await sweep([b])
    assert await b.states() == ["sent"]
    hold.release()
    assert ({(await each).text for each in asking}, upstream.generations) == ({ANSWER}, 1)


@pytest.mark.parametrize("cause", ["store_failure", "bridge_closing"])
async def test_whoever_joined_is_not_told_that_nothing_was_sent(apart, upstream, postgres, cause):
    a, b = apart
    upstream.script(hold := held(say(ANSWER)))
    asking = await waiting(a)
    await hold.reached.wait()
    joined = await waiting(b, headers=RETRY)
    if cause == "store_failure":
        with postgres.down():
            stopped = await joined
    else:
        await engine(b).drain(1)
        stopped = await joined
    assert (stopped.status, stopped.code) == (503, cause)
    assert "Nothing was sent" not in stopped.error["message"]
    hold.release()
    assert (await asking).text == ANSWER


async def test_a_repair_that_was_taken_over_does_not_say_that_nothing_was_sent(apart, upstream, monkeypatch):
    frozen, b = apart
    upstream.script(say(calls=[("read", "{")]))
    freeze = held(None)

    async def pace(preparer):
        if upstream.generations:
            await freeze.wait()

    monkeypatch.setattr(ApiPreparer, "pace", pace)
    asking = await waiting(frozen, tools=TOOLS)
    await freeze.reached.wait()
    for _ in range(SIGHTINGS):
        await sweep([b], 10_000)
    freeze.release()
    assert "A generation may have been spent" in (await asking).error["message"]
    assert await b.states() == ["rejected", "dropped"]


async def test_a_reply_is_repaired_for_a_retry_that_came_to_another_replica(apart, upstream):
    a, b = apart
    upstream.script(hold := held(say(calls=[("read", "{")])), say(calls=[A_CALL]))
    first = await waiting(a, tools=TOOLS)
    await hold.reached.wait()
    first.cancel()
    await until(lambda: a.clock.waiting_for(GRACE))
    retry = await waiting(b, tools=TOOLS, headers=RETRY)
    hold.release()
    assert (await retry).code is None
    assert [each["purpose"] for each in await b.attempts()] == ["answer", "repair"]


async def test_whoever_joined_takes_its_turn_on_that_step_and_ends_no_other(apart, upstream):
    a, b = apart
    upstream.script(refusal := held(status(503)), hold := held(say(ANSWER)))
    refused = await waiting(a, headers={"Idempotency-Key": "one"})
    await refusal.reached.wait()
    joined = await waiting(b)
    other = asyncio.create_task(b.chat(headers={"Idempotency-Key": "two"}))
    await hold.reached.wait()
    refusal.release()
    assert ((await refused).status, (await joined).code) == (503, None)
    assert await b.states() == ["refused", "sent", "accepted"]
    hold.release()
    assert (await other).text == ANSWER


async def test_a_database_that_hangs_keeps_no_request_waiting(apart, upstream, postgres, monkeypatch):
    a, _ = apart
    with monkeypatch.context() as patch, postgres.paused():
        patch.setattr("onceway._store.postgres._SILENCE", 0.2)
        async with asyncio.timeout(20):
            stopped = await a.chat()
    assert (stopped.status, stopped.code, upstream.generations) == (503, "store_failure", 0)
    assert (await a.chat()).text == ANSWER


async def test_service_returns_after_the_database_was_read_only(apart, upstream, postgres, database_url):
    """As a standby is, or a primary whose disk was nearly full."""
    a, _ = apart
    alter = f"ALTER DATABASE {database_url.rpartition('/')[2]}"
    postgres.execute(f"{alter} SET default_transaction_read_only = on")
    with postgres.down():
        pass
    stopped = await a.chat()
    postgres.execute(f"{alter} RESET default_transaction_read_only")
    assert ((await a.chat()).code, stopped.status, upstream.generations) == (None, 503, 1)


async def test_a_token_is_revoked_on_every_replica_at_once(replicas):
    a, b, _ = await replicas()
    token = await a.add_token("ci")
    assert (await b.chat(token=token)).status == 200
    await a.cli("token", "revoke", "ci", "--yes")
    assert (await b.chat(token=token)).status == 401


async def test_replicas_may_share_a_home(tmp_path, upstream, database_url):
    providers, env = {"work": openai(upstream)}, {"ONCEWAY_DATABASE_URL": database_url}
    async with ServedWorld(tmp_path, providers, env=env) as a, ServedWorld(tmp_path, env=env) as b:
        assert (await a.chat()).attempt == (await b.chat(headers=RETRY)).attempt
        await b.stop()
        assert (tmp_path / "address").read_text() == a.origin
    assert not (tmp_path / "onceway.db").exists()


async def test_an_account_is_refused(tmp_path, database_url):
    async with sites.DeepSeekSite() as site:
        world = World(tmp_path, {"site": table(site)}, env={"ONCEWAY_DATABASE_URL": database_url})
        for command in (("ask", "hello"), ("doctor",)):
            result = await world.cli(*command)
            assert result.code == 1
            assert "cannot use a store that is shared" in result.out + result.err
        assert not site.requests
