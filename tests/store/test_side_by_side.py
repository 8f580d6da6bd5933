"""PostgreSQL's writers lock only what they share."""

import asyncio
import threading
from contextlib import AsyncExitStack, closing

import psycopg
import pytest

from onceway._engine import receiving
from onceway._store import events
from onceway._store.database import Database, Server
from onceway._store.writer import Writer
from tests.support.clock import FakeClock, until
from tests.support.upstream import ANSWER, held, say
from tests.support.world import AGENT, World, openai

PRICES = [{"model": "m1", "input": "1", "output": "4"}]


@pytest.fixture
async def writers(database_url):
    both = [Writer(Database(Server(database_url))) for _ in range(2)]
    yield both
    for writer in both:
        await writer.close()


def kinds(tx):
    return [row["kind"] for row in tx.all("SELECT kind FROM events ORDER BY seq")]


@pytest.mark.parametrize("replica", [0, 1])
async def test_only_those_that_share_a_key_wait_for_each_other(writers, replica):
    begun, go_on = threading.Event(), threading.Event()

    def slow(tx):
        kinds(tx)
        begun.set()
        go_on.wait(10)
        events.append(tx, 1, "p", "first")

    first = writers[0].about("a").run(slow)
    await until(begun.is_set)
    same = writers[replica].about("b", "a").run(events.append, 1, "p", "same key")
    await writers[replica].about("c").run(events.append, 1, "p", "other key")
    alone = writers[replica].run(kinds)
    go_on.set()
    await asyncio.gather(first, same)
    assert (await alone)[:2] == ["other key", "first"]
    assert await writers[0].run(kinds) == ["other key", "first", "same key"]


async def test_writers_in_a_deadlock_each_take_effect_once(writers):
    meeting = threading.Barrier(2)

    def crossing(tx, other, runs):
        events.append(tx, 1, "p", other)
        if not runs:
            runs.append(tx.run("SET LOCAL deadlock_timeout = 10"))
            meeting.wait(10)
        tx.lock(other)

    await asyncio.gather(
        writers[0].about("a").run(crossing, "b", []), writers[1].about("b").run(crossing, "a", [])
    )
    assert sorted(await writers[0].run(kinds)) == ["a", "b"]


async def test_a_server_with_no_connection_to_spare_is_served_with_one(postgres, database_url):
    with closing(Database(Server(database_url))) as store:
        postgres.execute(f"ALTER DATABASE {database_url.rpartition('/')[2]} ALLOW_CONNECTIONS false")
        writer = Writer(store)
        await asyncio.gather(*(writer.about(str(n)).run(events.append, 1, "p", "x") for n in range(20)))
        assert len(await writer.run(kinds)) == 20
        await writer.close()


async def test_racing_replicas_generate_once_for_each_request_and_keep_their_sums_exact(
    tmp_path, upstream, database_url, monkeypatch
):
    monkeypatch.setattr("onceway._ledger.ledger._TIDY_EVERY", 5)
    providers = {"work": openai(upstream, prices=PRICES, budget={"cost_per_day": "100"})}
    options = {"env": {"ONCEWAY_DATABASE_URL": database_url}, "clock": FakeClock(), "headers": AGENT}
    async with AsyncExitStack() as stack:
        worlds = [
            await stack.enter_async_context(World(tmp_path / name, providers, **options)) for name in "abc"
        ]
        token = await worlds[0].add_token("ada", "--cost-per-day", "100")
        asking = [
            world.chat(str(n), token=token, prompt_cache_key=str(n % 4), headers={"Idempotency-Key": str(n)})
            for n in range(24)
            for world in worlds
        ]
        assert {answer.text for answer in await asyncio.gather(*asking)} == {ANSWER}
        assert (
            upstream.generations
            == (await worlds[0].cli("usage", "--json")).json["totals"][0]["attempts"]
            == 24
        )
    with psycopg.connect(database_url) as store:
        (booked,) = store.execute("SELECT SUM(spent), SUM(reserved) FROM ledger")
        for meters in ("meters", "token_meters"):
            assert set(store.execute(f"SELECT spent, reserved FROM {meters}")) == {booked}
        assert store.execute("SELECT SUM(spent), SUM(reserved) FROM session_meters").fetchone() == booked


async def test_a_reply_that_the_servers_crash_unwrote_is_stored_again(
    new_world, upstream, database_url, monkeypatch
):
    world = await new_world(env={"ONCEWAY_DATABASE_URL": database_url})
    upstream.script(hold := held(say(ANSWER)))
    asking = asyncio.create_task(world.chat())
    await hold.reached.wait()

    def forget():
        with psycopg.connect(database_url) as store:
            store.execute("UPDATE attempts SET state = 'sent' WHERE state = 'received'; DELETE FROM bodies")

    monkeypatch.setattr(receiving, "QUICKLY_JUDGED", 0)
    monkeypatch.setattr(world.bridge.engine.services.room, "freed", forget)
    hold.release()
    answer = await asking
    assert (answer.text, (await world.cli("show", answer.attempt, "--part", "reply")).out.strip()) == (
        ANSWER,
    ) * 2
