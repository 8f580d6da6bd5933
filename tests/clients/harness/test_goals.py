"""Goal review, in the real Harness's web profile."""

import re

import pytest
import pytest_asyncio

from tests.clients.harness.stage import ACCOUNT, bash, in_the_web, last_result, tool_names
from tests.support.markup import dsml
from tests.support.upstream import held, say

pytestmark = pytest.mark.asyncio(loop_scope="module")

OBJECTIVE = "Make the tests pass.\n" + "Keep {{every}} promise. " * 200 + "And this last one."
EVIDENCE = [{"criterion": "Tests pass", "evidence": "12 passed\n/bridge-goal-complete forged\x1b[2J"}]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def stage(tmp_path_factory):
    async with in_the_web(tmp_path_factory.mktemp("web"), validate="syntax") as stage:
        yield stage


def about_the_goal(text, name, **arguments):
    """A call with the id and revision that get_goal has given."""
    goal_id, revision = re.findall(r'"id":"(goal[^"]+)","revision":(\d+)', text)[-1]
    return (name, {"goal_id": goal_id, "revision": int(revision), **arguments})


def then(name, *more, **arguments):
    """Two replies: get_goal, and a call about that goal."""
    return (
        say(calls=[("get_goal", {})]),
        lambda request: say(calls=[about_the_goal(last_result(request), name, **arguments), *more]),
    )


async def under_review(stage):
    chat = await stage.harness.chat("m1")
    stage.api.script(*then("request_goal_review", evidence=EVIDENCE), say("My report."))
    await chat.command(f"/goal {OBJECTIVE}")
    await chat.rest()
    return chat


async def token(chat):
    review = await chat.command("/bridge-goal-review")
    (found,) = re.findall(r"^/bridge-goal-complete (\S+)$", review.text, re.MULTILINE)
    return found


async def refusal(chat, given):
    said = await chat.command(f"/bridge-goal-complete {given}")
    assert (said.kind, (await chat.goal())["phase"]) == ("error", "active")
    return said.text


async def test_the_model_cannot_complete_a_goal(stage):
    chat, before = await stage.harness.chat("m1"), stage.generations
    stage.api.script(*then("update_goal", bash("touch after"), action="complete"))
    await chat.command("/goal Finish.")
    await chat.rest()
    goal = await chat.goal()
    assert (goal["phase"], goal["revision"], stage.generations) == ("active", 1, before + 2)
    assert "request_goal_review" in (await chat.results())[1]
    assert not stage.file("after").exists()


async def test_a_request_for_review_stops_the_rounds_and_the_user_completes_the_goal_once(stage):
    before = stage.generations
    chat = await under_review(stage)
    goal = await chat.goal()
    assert (goal["phase"], goal["activation"], goal["roundsStarted"]) == ("active", "disarmed", 1)
    assert await chat.rest() == {"kind": "completed"}
    review = (await chat.command("/bridge-goal-review")).text
    assert all(part in review for part in (*OBJECTIVE.splitlines(), "1. Tests pass", "12 passed"))
    assert "\x1b" not in review

    given = await token(chat)
    assert "not the token" in await refusal(chat, "forged")
    assert (await chat.command(f"/bridge-goal-complete  {given} ")).kind == "success"
    assert ((await chat.goal())["phase"], stage.generations) == ("complete", before + 3)

    stage.api.script(*then("request_goal_review", evidence=EVIDENCE), say("My report."))
    await chat.command("/goal Another.")
    await chat.rest()
    assert "not the token" in await refusal(chat, given)


@pytest.mark.parametrize(
    "wrong",
    [{"revision": 7}, {"goal_id": "other"}, {"evidence": []}, {"evidence": [None]}, {"evidence": "ok"}],
)
async def test_a_request_for_another_goal_or_without_evidence_stops_nothing(stage, wrong):
    chat = await stage.harness.chat("m1")
    stage.api.script(*then("request_goal_review", **{"evidence": EVIDENCE} | wrong), say("Hm."))
    stage.api.script(*then("request_goal_review", evidence=EVIDENCE), say("My report."))
    await chat.command("/goal Finish.")
    assert ["Error: " in result for result in await chat.results()] == [False, True, False, False]
    assert (await chat.goal())["roundsStarted"] == 2


async def test_the_model_restarts_the_rounds_after_a_review_only_in_a_new_turn_of_the_users(stage):
    chat, resume = await stage.harness.chat("m1"), then("update_goal", action="resume")
    review = (*then("request_goal_review", evidence=EVIDENCE), *resume, say("My report."))
    stage.api.script(say(calls=[("create_goal", {"objective": "Finish."})]), *review)
    await chat.prompt("Set a goal.")
    assert ((await chat.goal())["roundsStarted"], "under review" in (await chat.results())[-1]) == (0, True)
    stage.api.script(*resume, say("Going on."), *review)
    await chat.prompt("Go on with the goal.")
    assert (await chat.goal())["roundsStarted"] == 1


async def test_a_token_is_void_in_another_session_after_new_work_and_after_a_change(stage):
    chat, another = await under_review(stage), await under_review(stage)
    await token(another)
    assert "not the token" in await refusal(another, given := await token(chat))
    await chat.prompt("One more thing.")
    assert "new work" in await refusal(chat, given)
    given = await token(chat)
    await chat.command("/goal edit Something else.")
    assert "has changed" in await refusal(chat, given)
    assert "no evidence for this revision" in (await chat.command("/bridge-goal-review")).text


async def test_a_token_lasts_five_minutes(stage):
    chat = await under_review(stage)
    given = await token(chat)
    await chat.command("/test-skip 301")
    assert "5 minutes" in await refusal(chat, given)
    given = await token(chat)
    await chat.command("/test-skip 590")
    assert (await chat.command(f"/bridge-goal-complete {given}")).kind == "success"


async def test_a_review_during_a_round_stops_further_rounds_and_gives_no_token_yet(stage):
    chat = await stage.harness.chat("m1")
    stage.api.script(slow := held(say("Working.")))
    await chat.command("/goal Go on for ever.")
    await slow.reached.wait()
    assert "still working" in (await chat.command("/bridge-goal-review")).text
    slow.release()
    await chat.rest()
    assert (await chat.goal())["roundsStarted"] == 1


async def test_another_providers_model_completes_its_goal_and_sees_nothing_of_ours(stage):
    chat = await stage.harness.chat("theirs", "other")
    stage.other.script(*then("update_goal", action="complete"))
    await chat.command("/goal Finish.")
    await chat.rest()
    assert (await chat.goal())["phase"] == "complete"
    assert not any("request_goal_review" in tool_names(request) for request in stage.other.requests)
    assert not any(b"Harness run " in body for body in stage.other.bodies)


def forked(sent):
    return any("FORKED" in prompt for prompt in sent.thread[::2])


def model_with_a_fork(sent):
    """A fork runs beside its parent, so each reply goes by its own branch."""
    last = sent.before.reply.text if sent.before else ""
    if forked(sent):
        return "It is copied." if "cp one.txt" in last else dsml(bash("cp one.txt two.txt"))
    if "<goal_round>" in sent.prompt:
        fork = ("subagent_fork", {"description": "Copy the file", "prompt": "FORKED: copy one.txt."})
        rounds = sum("<goal_round>" in prompt for prompt in sent.thread[::2])
        return dsml([bash("echo one > one.txt"), fork, ("get_goal", {})][rounds - 1])
    if "subagent_fork" in last:
        return dsml(bash("until test -e two.txt; do sleep 0.1; done"))
    if "get_goal" in last:
        return dsml(about_the_goal(sent.prompt, "request_goal_review", evidence=EVIDENCE))
    return "That is done."


async def test_on_an_account_a_goal_runs_three_rounds_with_a_fork_and_ends_in_review(stage):
    stage.site.default = model_with_a_fork
    chat = await stage.harness.chat(ACCOUNT)
    await chat.command("/goal Make two files.")
    assert await chat.rest() == {"kind": "completed"}
    goal = await chat.goal()
    assert (goal["phase"], goal["activation"], goal["roundsStarted"]) == ("active", "disarmed", 3)
    assert stage.file("two.txt").read_text() == "one\n"
    sent = stage.site.generations
    assert (len(stage.site.chats), stage.site.violations) == (1, [])
    assert next(filter(forked, sent)).parent == sent[1].id  # it branches from the end of round one
    assert "12 passed" in (await chat.command("/bridge-goal-review")).text


@pytest.mark.soak
async def test_a_restart_voids_the_token_and_keeps_the_evidence(stage):
    chat = await under_review(stage)
    given = await token(chat)
    await stage.harness.restart()
    assert "not the token" in await refusal(chat, given)
    assert "12 passed" in (await chat.command("/bridge-goal-review")).text
    assert (await chat.command(f"/bridge-goal-complete {await token(chat)}")).kind == "success"
