"""Crash at, or fail, store operation 1, then 2, all through an imported rebuild."""

import itertools

import pytest

from tests.support.accounts import Chat, on_account
from tests.support.faults import FailingStore
from tests.support.world import user


@pytest.mark.parametrize("restart", [True, False], ids=["crash", "one failed write"])
@pytest.mark.parametrize("committed", [False, True], ids=["before commit", "after commit"])
async def test_no_crash_lets_one_permit_rebuild_twice_or_hides_a_call(tmp_path, committed, restart):
    endings = set()
    for point in itertools.count():
        async with on_account(tmp_path / str(point)) as world:
            chat = Chat(world)
            history = [user("a"), {"role": "assistant", "content": "From elsewhere."}, user("b")]
            await world.cli("history", "import", (await world.chat(history, **chat.fields)).attempt)
            with FailingStore(point, committed=committed, for_good=restart) as fault:
                await world.chat(history, **chat.fields)
                await (world.stop() if restart else world.admin("GET", "/attempts"))
            if restart:
                await world.start()
            again = await world.chat(history, **chat.fields, headers={"x-stainless-retry-count": "1"})
            endings.add("replayed" if again.replayed else again.code or "rebuilt")
            if again.code:
                await world.cli("continue", "--yes")
                assert (await world.chat(history, **chat.fields)).code == "unknown_history"
            assert len(world.site.generations) <= 1
            counters = (await world.admin("GET", "/budget/reset?provider=site")).json["counters"]
            used = {each["name"]: each["used"] for each in counters}
            assert used["http_per_day"] >= len(world.site.requests)
            assert used["chats_per_day"] >= len(world.site.chats)
        if not fault.failed:
            break
    assert endings - {"outcome_unknown"} == {"rebuilt", "replayed"}
    assert "outcome_unknown" in endings or not restart
