"""What requests share is stored once, and each reads back exactly."""

import json
import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from onceway._core.clock import DAY
from onceway._store import bodies, database, pieces
from onceway._store.copy import copy
from onceway._store.database import Database
from tests.support.upstream import status
from tests.support.world import TEXT, tool, user

RELEASED = Path(__file__).parent / "homes" / "0.1.0" / "onceway.sql"
RELEASED_MIGRATIONS = 6


def task(steps, size, **spelling):
    """Each request has one more message, and the tools after them."""
    chance = random.Random(0)
    tools = [tool(f"tool_{n}", **{f"argument_{n}": TEXT}) for n in range(60)]
    messages = [user(chance.randbytes(size // 2).hex()) for _ in range(steps)]
    return [
        json.dumps({"messages": messages[: n + 1], "tools": tools}, **spelling).encode() for n in range(steps)
    ]


def stored(tx):
    return tx.value("SELECT SUM(LENGTH(data) + LENGTH(name)) FROM pieces") or 0


@pytest.mark.parametrize("spelling", [{}, {"indent": 2}, {"separators": (",", ":")}], ids=range(3))
@pytest.mark.parametrize(("steps", "size"), [(100, 4000), (150, 200)])
def test_a_long_task_takes_room_in_step_with_its_length(tmp_path, steps, size, spelling):
    requests = task(steps, size, **spelling)
    with closing(Database(tmp_path / "db")) as store, store.transaction() as tx:
        roots = [pieces.keep(tx, body) for body in requests]
        assert stored(tx) < len(requests[-1]) + steps * 6000 < sum(map(len, requests)) / 3
        assert [pieces.read(tx, root) for root in roots[::9]] == requests[::9]


@pytest.mark.both_stores
def test_each_body_stays_whole_until_it_is_released_itself(place):
    chance = random.Random(1)
    kept = [b"", b"}," * 40_000, bytes(200_000), chance.randbytes(100_000), *task(6, 3000)] * 2
    chance.shuffle(kept)
    with closing(Database(place)) as store, store.transaction() as tx:
        roots = [pieces.keep(tx, body) for body in kept]
        while roots:
            assert [pieces.read(tx, root) for root in roots] == kept
            pieces.release(tx, roots[:3])
            del roots[:3], kept[:3]
        assert stored(tx) == 0


@pytest.mark.both_stores
@pytest.mark.parametrize(("refusal", "kept"), [(429, False), (503, False), (400, True)])
async def test_a_request_is_kept_for_a_stop_but_not_for_a_busy_provider(new_world, upstream, refusal, kept):
    world = await new_world()
    upstream.default = status(refusal)
    attempt = (await world.chat("hello")).attempt
    shown = await world.cli("show", attempt, "--part", "request")
    assert shown.out.strip() == (json.dumps(world.body("hello")) if kept else "")


async def test_the_pieces_of_an_answered_request_expire_with_it(new_world):
    world = await new_world(top={"journal": "full"})
    await world.chat("hello")
    store = world.bridge.engine.services.store
    assert await store.run(stored)
    await store.run(bodies.expire, world.clock.now() + 31 * DAY, 10)
    assert not await store.run(stored)


@pytest.mark.both_stores
def test_what_a_release_kept_reads_the_same_after_the_migration(place, tmp_path, monkeypatch):
    with closing(sqlite3.connect(tmp_path / "released.db")) as old:
        old.executescript(RELEASED.read_text(encoding="utf-8"))
        requests = old.execute("SELECT step, body FROM requests").fetchall()
        evidence = old.execute("SELECT attempt, data FROM evidence").fetchall()
    assert requests
    assert evidence
    with monkeypatch.context() as patch:
        scripts = database._migrations()[:RELEASED_MIGRATIONS]
        patch.setattr(database, "_migrations", lambda: scripts)
        with (
            closing(Database(tmp_path / "released.db")) as source,
            closing(Database(place)) as target,
            source.transaction(write=False) as reading,
            target.transaction() as writing,
        ):
            copy(reading, writing)
    with closing(Database(place, owner="a bridge")) as store, store.transaction(write=False) as tx:
        assert [(step, bodies.request(tx, step).body) for step, _ in requests] == requests
        assert [(attempt, bodies.evidence(tx, attempt).data) for attempt, _ in evidence] == evidence
