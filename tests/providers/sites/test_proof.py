import asyncio
import hashlib
from unittest import mock

import pytest

from onceway._providers.sites.deepseek import keccak
from onceway._providers.sites.deepseek.proof import Challenge, solve

PUBLISHED = "7ffc9d19b6eed96a6fca68f8ffe30ee61035d4959e4180f187bf85b356016a96"
VECTORS = {
    b"": "e594808bc5b7151ac160c6d39a02e0a8e261ed588578403099e3561dc40c26b3",
    b"abc": "f841106c601ce9be9bc38525e90d4178d47f21dd8eb9f238fc55ffaa4ca94506",
    b"testsalt_1700000000_42": "d4a2ea58c89e40887c933484868380c6f803eaa8dc53a3b9df8e431b921a4f09",
    b"3bde54628ea8413fee87_1775380966945_107544": PUBLISHED,
}


def challenge(difficulty):
    salt = "3bde54628ea8413fee87"
    return Challenge("DeepSeekHashV1", PUBLISHED, salt, "s", difficulty, 1775380966945, "/")


def test_the_hash_gives_the_published_vectors():
    assert {message: keccak.digest(message).hex() for message in VECTORS} == VECTORS


@pytest.mark.parametrize("length", [0, 134, 135, 136, 137, 272])
def test_with_its_first_round_put_back_it_is_sha3(length):
    message = bytes(n % 251 for n in range(length))
    with mock.patch.object(keccak, "_ROUNDS", keccak._round_constants()):
        assert keccak.digest(message) == hashlib.sha3_256(message).digest()


@pytest.mark.parametrize("prefix", [b"salt_1_", b"s" * 134])
@pytest.mark.parametrize("answer", [0, 9, 10, 49, 50, 119])
def test_the_search_finds_an_answer_at_any_edge_of_a_batch_or_a_block(prefix, answer):
    with mock.patch.object(keccak, "_BATCH", 50):
        assert keccak.search(prefix, keccak.digest(b"%b%d" % (prefix, answer)), 120) == answer


async def test_the_published_challenge_is_solved_while_the_loop_runs_on():
    solving, turns = asyncio.create_task(solve(challenge(144_000))), 0
    while not solving.done():
        await asyncio.sleep(0.001)
        turns += 1
    assert solving.result() == 107_544
    assert turns > 5


async def test_a_challenge_without_an_answer_in_range_gives_none():
    assert await solve(challenge(100)) is None


async def test_a_search_that_nobody_waits_for_is_ended():
    started, real = [], asyncio.create_subprocess_exec

    async def start(*arguments, **options):
        started.append(await real(*arguments, **options))
        solving.cancel()
        return started[0]

    with mock.patch("asyncio.create_subprocess_exec", start):
        solving = asyncio.create_task(solve(challenge(144_000)))
        await asyncio.wait([solving])
    assert solving.cancelled()
    assert started[0].returncode not in (None, 0)
