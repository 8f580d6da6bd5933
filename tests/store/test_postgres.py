"""What is particular to PostgreSQL: its URL, and what its text can hold."""

import random
from contextlib import closing
from functools import partial

import pytest

from onceway._store import attempts
from onceway._store.database import Database, Server, StoreError
from tests.support.postgres import PASSWORD
from tests.support.upstream import say, status
from tests.support.world import HOLDING, TOOLS, World

URL = "ONCEWAY_DATABASE_URL"
LONG = random.Random(0).randbytes(4000).hex()  # which no index could compress
PRICES = [{"model": "m1", "input": "1", "output": "4"}]


@pytest.mark.both_stores
@pytest.mark.parametrize("odd", ["a\0b", "a\ud800b", "'; --?:x $1 %s\\", LONG], ids=range(4))
async def test_any_text_can_be_stored(new_world, upstream, odd):
    world = await new_world(prices=PRICES, repair=False)
    upstream.fingerprint = odd
    upstream.script(say(odd), status(400, {"error": {"message": odd}}), say(calls=[(odd, "{}")]))
    answers = [await world.chat(f"{n}{odd}", tools=TOOLS, prompt_cache_key=odd) for n in range(3)]
    assert (answers[0].text, await world.states()) == (odd, ["accepted", "refused", "rejected"])
    assert (await world.cli("usage", "--by", "session")).code == 0


async def test_a_long_model_name_during_an_outage_is_an_outage(tmp_path, upstream, database_url):
    upstream.models, upstream.default = status(503), status(503)
    providers = {"work": {"kind": "openai", "base_url": upstream.base_url, **HOLDING}}
    async with World(tmp_path, providers, env={URL: database_url}, model=LONG) as world:
        assert (await world.chat()).status == 503
        await world.restart()  # the first attempt after a start folds the ledger into its totals
        assert (await world.chat("again")).code == "provider_busy"


@pytest.mark.parametrize("written", ["postgres://{}", "postgresql+psycopg://{}", "  postgresql://{}\n"])
async def test_a_url_may_be_written_in_the_usual_ways(tmp_path, database_url, written):
    world = World(tmp_path, {}, env={URL: written.format(database_url.partition("://")[2])})
    assert (await world.cli("attempts", "--json")).json == []
    assert "answers." in (await world.cli("doctor")).out
    assert not (tmp_path / "onceway.db").exists()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("postgresql", "mysql", "must look like"),
        (PASSWORD, f"{PASSWORD}@x", "write @ as %40"),
        (PASSWORD, f"{PASSWORD}/x", "write @ as %40"),
        (PASSWORD, f"{PASSWORD}%", "must look like"),
        (PASSWORD, f"{PASSWORD}x", "password authentication failed"),
        ("/test", "/missing", "does not exist"),
    ],
)
async def test_a_wrong_url_is_explained_and_its_password_is_not_shown(tmp_path, database_url, old, new, said):
    world = World(tmp_path, {}, env={URL: database_url.replace(old, new)})
    for command in ("attempts", "doctor"):
        result = await world.cli(command)
        assert result.code == 1
        assert said in result.out + result.err
        assert PASSWORD not in result.out + result.err


async def test_a_database_that_cannot_hold_every_character_is_refused(tmp_path, postgres):
    with postgres.database("ENCODING LATIN1 TEMPLATE template0") as url:
        assert "--encoding UTF8" in (await World(tmp_path, {}, env={URL: url}).cli("attempts")).err


def test_commits_are_durable_whatever_the_servers_default(postgres, database_url):
    postgres.execute(f"ALTER DATABASE {database_url.rpartition('/')[2]} SET synchronous_commit = off")
    with closing(Database(Server(database_url))) as store:
        for flush, level in ((True, "on"), (False, "off"), (True, "on")):
            with store.transaction(flush=flush) as tx:
                assert tx.value("SHOW synchronous_commit") == level


def test_a_writer_that_is_kept_waiting_or_thrown_out_may_try_again(database_url):
    with closing(Database(Server(database_url))) as one, closing(Database(Server(database_url))) as other:
        with other.transaction() as tx:
            tx.run("SET lock_timeout = 1")
        with one.transaction(), pytest.raises(StoreError) as kept_waiting, other.transaction():
            pass

        def freeze():
            with one.transaction() as tx:
                tx.run("SET LOCAL idle_in_transaction_session_timeout = 1")
                with closing(Database(Server(database_url))) as third, third.transaction():
                    pass

        with pytest.raises(StoreError) as thrown_out:
            freeze()
    assert (kept_waiting.value.passing, thrown_out.value.passing) == (True, True)


@pytest.mark.parametrize("ask", [attempts.last_stop, partial(attempts.newest, limit=5)])
def test_the_newest_attempts_are_found_without_reading_them_all(database_url, ask):
    with closing(Database(Server(database_url))) as store, store.transaction() as tx:
        tx.run(
            "INSERT INTO attempts (id, step, provider, model, on_account, state, purpose, owner, lease_until,"
            " created_at, code) SELECT n, n, 'work', 'm1', 0, 'unknown', 'answer', '', 0, n,"
            " CASE WHEN n % 10 = 0 THEN 'outcome_unknown' END FROM generate_series(1, 5000) AS n"
        )
        tx.run(
            "INSERT INTO steps (id, client, session, provider, model, request_key, history, messages,"
            " catalogue, created_at, attempt) SELECT step, '', seq / 10, '', '', id, '', 0, '', 0, id"
            " FROM attempts"
        )
        tx.run("ANALYZE attempts, steps")
        rows_read = "SELECT SUM(seq_tup_read + COALESCE(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"
        before = tx.value(rows_read)
        assert ask(tx)
        assert tx.value(rows_read) - before < 50
