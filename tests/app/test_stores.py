"""Every command acts on the store that the bridge uses, or refuses; and the moves between stores."""

from contextlib import closing

import pytest

from onceway._store.database import Database, Server
from tests.support.cli import cli
from tests.support.postgres import PASSWORD
from tests.support.upstream import A_CALL, ANSWER, drop, say
from tests.support.world import TOOLS, World, openai

URL = "ONCEWAY_DATABASE_URL"
PRICES = [{"model": "m1", "input": "1", "output": "4"}]
ON_THE_STORE = [
    "token revoke ci",
    "token add other",
    "token budget ci --cost-per-day 1",
    "token list",
    "status",
    "attempts",
    "show abc",
    "usage",
    "budget",
    "budget reset work --yes",
    "continue --yes",
    "release abc",
    "resume work",
    "recheck abc",
    "history import abc",
    "prune --yes",
    "dashboard --revoke",
]


def contents(place):
    with closing(Database(place)) as store, store.transaction(write=False) as tx:
        rows = {table: tx.all(f"SELECT * FROM {table}") for table in tx.connection.tables()}
    return {
        table: sorted(map(tuple, each), key=repr)
        for table, each in rows.items()
        if table not in ("identity", "clock")
    }


@pytest.fixture
async def used(tmp_path, upstream):
    """A stopped bridge, with a little of everything in its SQLite store."""
    providers = {"work": openai(upstream, repair=False, prices=PRICES, budget={"cost_per_day": "100"})}
    async with World(tmp_path, providers) as world:
        upstream.script(say("Reading\ta\\b.\n", calls=[A_CALL]), drop(), say(calls=[("read", "{")]))
        for text in ("accepted", "unknown", "rejected"):
            await world.chat(text, tools=TOOLS, prompt_cache_key="任务", headers={"Idempotency-Key": text})
        world.ci = await world.add_token("ci")
    return world


async def test_a_copy_has_every_row_and_the_work_goes_on_there(used, upstream, database_url):
    before = contents(used.home / "onceway.db")
    used.env[URL] = database_url
    assert "Attempts: 3." in (await used.cli("copy-store")).out
    assert contents(Server(database_url)) == before == contents(used.home / "onceway.db")
    async with used:
        fields = {"tools": TOOLS, "prompt_cache_key": "任务"}
        assert (await used.chat("accepted", **fields, headers={"Idempotency-Key": "accepted"})).replayed
        assert (await used.chat("unknown", **fields)).code == "outcome_unknown"
        assert (await used.chat("new", **fields)).text == ANSWER
        assert await used.states() == ["accepted", "unknown", "rejected", "accepted"]
    assert upstream.generations == 4


async def test_a_copy_needs_a_url_a_stopped_bridge_and_an_empty_database(used, database_url):
    assert f"Set {URL}" in (await used.cli("copy-store")).err
    async with used:
        used.env[URL] = database_url
        assert "Stop it, then copy" in (await used.cli("copy-store")).err
    assert (await used.cli("copy-store")).code == 0
    copied = contents(Server(database_url))
    assert "already in use" in (await used.cli("copy-store")).err
    assert contents(Server(database_url)) == copied


async def test_a_copy_that_fails_leaves_the_database_empty(used, database_url):
    with closing(Database(Server(database_url))) as store, store.transaction() as tx:
        tx.run("ALTER TABLE steps DROP COLUMN link")
    used.env[URL] = database_url
    assert (await used.cli("copy-store")).code == 1
    assert {table for table, rows in contents(Server(database_url)).items() if rows} == {"migrations"}
    del used.env[URL]
    assert len((await used.cli("attempts", "--json")).json) == 3


async def assert_refused(world, env, said, commands=ON_THE_STORE):
    for command in commands:
        result = await cli(*command.split(), home=world.home, env=env)
        assert (result.code, result.out) == (1, ""), command
        assert said in result.err, command
        assert PASSWORD not in result.err


async def test_after_a_copy_nothing_touches_the_leftover_file(used, database_url):
    await cli("copy-store", home=used.home, env={URL: database_url})
    leftover = (used.home / "onceway.db").read_bytes()
    await assert_refused(used, {}, f"{URL} is not set", [*ON_THE_STORE, "serve --port 0", "ask hello"])
    assert "PROBLEM  store" in (await used.cli("doctor")).out
    assert (used.home / "onceway.db").read_bytes() == leftover
    assert not any(PASSWORD.encode() in file.read_bytes() for file in used.home.iterdir() if file.is_file())


async def test_a_bridge_on_postgres_keeps_commands_off_every_other_store(used, postgres, database_url):
    used.env[URL] = database_url
    with postgres.database() as other:
        async with used:
            token = await used.add_token("ci")
            await assert_refused(used, {}, f"{URL} is not set")
            await assert_refused(used, {URL: other}, "leads to another", ["token add x", "serve --port 0"])
            assert (await used.chat(token=token)).status == 200
            (used.home / ".env").write_text(f"{URL}={database_url.replace('127.0.0.1', 'localhost')}")
            assert (await cli("token", "revoke", "ci", home=used.home)).code == 0
            assert (await used.chat(token=token)).status == 401
        await assert_refused(used, {URL: other}, "leads to another", ["status", "serve --port 0"])
        with closing(Database(Server(other), read_only=True)) as store, store.transaction(write=False) as tx:
            assert tx.connection.tables() == []


async def test_a_bridge_on_the_file_keeps_commands_and_bridges_off_a_database(used, database_url):
    async with used:
        await assert_refused(used, {URL: database_url}, "names another store", ["token revoke ci", "status"])
        await assert_refused(used, {URL: database_url}, "already running", ["serve --port 0"])
        assert (await used.cli("token", "revoke", "ci")).code == 0


async def test_the_way_back_loses_nothing(used, upstream, postgres, database_url):
    at_the_copy = contents(used.home / "onceway.db")
    used.env[URL] = database_url
    await used.cli("copy-store")
    async with used:
        await used.chat("on the server", headers={"Idempotency-Key": "there"})
        await used.cli("token", "revoke", "ci")
    moved = (await used.cli("copy-store", "--back", "--json")).json
    assert contents(used.home / "onceway.db") == contents(Server(database_url))
    assert contents(used.home / moved["earlier"]) == at_the_copy
    assert (used.home / "onceway.db").stat().st_mode & 0o077 == 0
    await assert_refused(used, used.env, "was copied back", ["status", "serve --port 0", "copy-store --back"])
    del used.env[URL]
    async with used:
        assert (await used.chat("on the server", headers={"Idempotency-Key": "there"})).replayed
        assert (await used.chat(token=used.ci)).status == 401
        assert (await used.chat("home again")).text == ANSWER
    with postgres.database() as other:
        assert "Attempts: 5." in (await cli("copy-store", home=used.home, env={URL: other})).out


async def test_the_way_back_waits_for_replicas_on_other_homes(used, upstream, tmp_path, database_url):
    used.env[URL] = database_url
    await used.cli("copy-store")
    async with World(tmp_path / "other", {"work": openai(upstream)}, env=used.env):
        await assert_refused(used, used.env, "Stop every replica", ["copy-store --back"])
    assert (await used.cli("status")).code == 0


async def test_an_empty_database_does_not_replace_the_file(used, database_url):
    await assert_refused(used, {URL: database_url}, "is empty", ["copy-store --back"])
    assert len((await used.cli("attempts", "--json")).json) == 3


@pytest.mark.parametrize("damaged", [False, True])
async def test_a_database_that_is_gone_can_be_forgotten(used, postgres, damaged):
    with postgres.database() as url:
        await cli("copy-store", home=used.home, env={URL: url})
    if damaged:
        (used.home / "store.json").write_text("{")
    await assert_refused(used, {}, "copy-store --forget", ["status"])
    await assert_refused(used, {}, "Add --yes", ["copy-store --forget"])
    assert (await used.cli("copy-store", "--forget", "--yes")).code == 0
    assert len((await used.cli("attempts", "--json")).json) == 3
