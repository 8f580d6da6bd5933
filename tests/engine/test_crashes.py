"""Fail store operation 1, then 2, until a run meets no fault."""

import itertools
import re

import pytest

from onceway._engine import receiving
from onceway._engine.admission import Admission
from tests.support.clock import FakeClock
from tests.support.faults import FailingStore, editing
from tests.support.upstream import A_CALL, Upstream, cut, say, status
from tests.support.world import AGENT, RECOVERING, TOOLS, World, openai

RETRY = {"x-stainless-retry-count": "1"}


def replies(body):
    """The first reply to "mend" is bad, so that step takes a repair."""
    bad = body["messages"][-1]["content"] == "mend"
    return say(calls=[("read", "{oops") if bad else A_CALL])


def stored_replies(world):
    with editing(world.home) as store:
        assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        raws = [raw.decode() for (raw,) in store.execute("SELECT raw FROM bodies")]
    return [re.search(r"call_\d+", raw)[0] for raw in raws if "oops" not in raw]


@pytest.mark.parametrize("restart", [True, False], ids=["crash", "one failed write"])
@pytest.mark.parametrize("committed", [False, True], ids=["before commit", "after commit"])
@pytest.mark.parametrize(
    ("prompt", "stream", "apart"),
    [
        ("hello", False, False),
        pytest.param("hello", True, False, marks=pytest.mark.soak),
        ("hello", True, True),
        ("mend", True, False),
        pytest.param("mend", True, True, marks=pytest.mark.soak),
    ],
)
async def test_under_a_hold_no_fault_sends_twice_or_loses_a_reply(
    tmp_path, monkeypatch, prompt, stream, apart, committed, restart
):
    if apart:  # each state has a commit of its own, as for a long reply from one of several targets
        monkeypatch.setattr(Admission, "presume", lambda *_: None)
        monkeypatch.setattr(receiving, "QUICKLY_JUDGED", 0)
    outcomes = set()
    for point in itertools.count():
        async with Upstream() as upstream, World(tmp_path / str(point), {"work": openai(upstream)}) as world:
            upstream.default = replies
            await world.attempts()
            with FailingStore(point, committed=committed, for_good=restart) as fault:
                first = await world.chat(prompt, tools=TOOLS, stream=stream)
                await world.admin("GET", "/attempts")
                if restart:
                    await world.stop()
            if restart:
                await world.start()
            before, stored = upstream.generations, stored_replies(world)
            again = await world.chat(prompt, tools=TOOLS, stream=stream, headers=RETRY)

            journal = await world.attempts()
            assert upstream.generations <= sum(each["sent_at"] is not None for each in journal)
            assert not {each["state"] for each in journal} & {"reserved", "sent", "received"}
            assert first.code in (None, "store_failure")
            if stored:
                assert [call["id"] for call in again.message["tool_calls"]] == stored
                assert upstream.generations == before
            elif prompt == "hello":
                assert upstream.generations <= 1
                assert again.code == "outcome_unknown" or not before
            if prompt == "hello" and before and not restart:
                assert first.calls == [A_CALL]
            if first.code and "Nothing was sent" in first.error["message"]:
                assert before == 0
            outcomes.add("replayed" if again.replayed else again.code or "sent afresh")
        if not fault.failed:
            break
    assert outcomes - {"outcome_unknown", "sent afresh"} == {"replayed"}
    assert "sent afresh" in outcomes or (committed and not apart)  # then the first commit has the send
    assert "outcome_unknown" in outcomes or not restart


FIRST_REPLIES = [
    pytest.param(status(502), id="a 502"),
    pytest.param(cut("Reading it."), id="a cut after text"),
    pytest.param(status(503), id="busy", marks=pytest.mark.soak),
    pytest.param(say(calls=[("read", "{oops")]), id="a bad call", marks=pytest.mark.soak),
]


async def as_an_agent(world):
    answer = await world.chat(tools=TOOLS, stream=True, headers=AGENT | {"x-session-id": "one"})
    asked_again = answer.code and answer.error["retryable"] and answer.code != "store_failure"
    return await as_an_agent(world) if asked_again else answer


@pytest.mark.parametrize("committed", [False, True], ids=["before commit", "after commit"])
@pytest.mark.parametrize("first", FIRST_REPLIES)
async def test_by_default_a_crash_in_a_recovery_still_ends_in_a_reply(tmp_path, first, committed):
    """No command is run. The crash costs at most the generation that it cut."""
    spent = set()
    for point in itertools.count():
        async with Upstream() as upstream:
            upstream.script(first)
            upstream.default = say("Reading it.", [A_CALL])
            providers = {"work": openai(upstream, **RECOVERING)}
            async with World(tmp_path / str(point), providers, clock=FakeClock(hurry=True)) as world:
                await world.attempts()
                with FailingStore(point, committed=committed, moves=True) as fault:
                    await as_an_agent(world)
                    await world.stop()
                await world.start()
                before, stored = upstream.generations, stored_replies(world)
                answer = await as_an_agent(world)

                assert (answer.code, answer.calls, answer.text) == (None, [A_CALL], "Reading it.")
                if stored:
                    assert (answer.message["tool_calls"][0]["id"], upstream.generations) == (*stored, before)
                journal = await world.attempts()
                assert upstream.generations <= sum(each["sent_at"] is not None for each in journal)
                assert not {each["state"] for each in journal} & {"reserved", "sent", "received"}
                spent.add(upstream.generations)
        if not fault.failed:
            break
    assert spent == ({2} if committed else {2, 3})  # only a reply whose commit failed is lost
