"""`prune` on a disk that is really full."""

import random
import shutil

import pytest

from onceway._core.limits import MIB
from tests.store.test_old_homes import HOMES
from tests.support.disks import small_disk
from tests.support.faults import editing
from tests.support.upstream import ANSWER, say, status
from tests.support.world import World, openai


@pytest.fixture
def disk(tmp_path):
    with small_disk(tmp_path / "disk", 40) as disk:
        yield disk


def text(seed, size):
    return random.Random(seed).randbytes(size // 2).hex()


@pytest.mark.parametrize("bridge", ["running", "stopped", "upgraded"])
async def test_prune_gives_space_back(disk, upstream, bridge):
    async with World(disk.path / "home", {"work": openai(upstream)}) as world:
        upstream.default = status(400)
        for number in range(6):
            await world.chat(text(number, MIB))
        upstream.default = say(text("a reply", MIB // 2))
        kept = await world.chat("what stays is at the end of the file")
        upstream.default = say(ANSWER)
        if bridge == "upgraded":
            await world.stop()
            with editing(world.home) as store:
                store.executescript("PRAGMA auto_vacuum = NONE; VACUUM")
            await world.start()
        await world.attempts()
        if bridge == "stopped":
            await world.stop()
        with disk.full():
            pruned = await world.cli("prune", "--yes", "--json")
            assert (pruned.code, pruned.err) == (0, "")
            assert (pruned.json["requests"], disk.free > 5 * MIB) == (6, True)
            if bridge == "stopped":
                await world.start()
            assert (await world.chat()).text == ANSWER
        assert (await world.cli("show", kept.attempt, "--part", "reply")).out.strip() == kept.text
        with editing(world.home) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_so_it_does_for_a_home_that_only_the_first_release_has_opened(disk, upstream):
    home = shutil.copytree(HOMES / "0.1.0", disk.path / "home")
    with editing(home) as store:
        store.executescript("PRAGMA journal_mode = WAL;" + (home / "onceway.sql").read_text(encoding="utf-8"))
        kept = store.execute("UPDATE requests SET body = zeroblob(?)", (2 * MIB,)).rowcount
        attempts = store.execute("SELECT COUNT(*) FROM attempts").fetchone()[0]
    world = World(home, {"work": openai(upstream)})
    with disk.full():
        assert "Not confirmed" in (await world.cli("prune", stdin="y\nn\n")).err
        pruned = await world.cli("prune", "--yes", "--json")
        assert (pruned.err, pruned.json["requests"], disk.free > MIB) == ("", kept, True)
        async with world:
            assert ((await world.chat()).text, len(await world.attempts())) == (ANSWER, attempts + 1)
    with editing(home) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


async def test_a_disk_that_the_bridge_itself_filled_is_freed_too(disk, upstream, monkeypatch):
    monkeypatch.setattr("onceway._engine.commits.PATIENCE", 0)
    upstream.default = status(400)
    async with World(disk.path / "home", {"work": openai(upstream)}) as world:
        for number in range(60):
            if (await world.chat(text(number, MIB))).code == "store_failure":
                break
        assert disk.free < MIB
        assert (await world.cli("prune", "--yes")).code == 0
        upstream.default = say(ANSWER)
        assert (disk.free > 20 * MIB, (await world.chat()).text) == (True, ANSWER)
