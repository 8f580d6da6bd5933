"""Each admin route does what its command does, and none of them generates."""

import json

import pytest

from tests.support import sites
from tests.support.accounts import Chat, on_account
from tests.support.faults import older_decoder
from tests.support.markup import GOOD, READ
from tests.support.upstream import ANSWER, cut, say
from tests.support.world import TOOLS, user


async def test_the_reports_are_those_of_the_commands(world, upstream):
    upstream.script(cut())
    lost = (await world.chat()).attempt
    twins = {"/attempts": ["attempts"], f"/attempts/{lost}": ["show", lost], "/budget": ["budget"]}
    for path, command in twins.items():
        assert (await world.admin("GET", path)).json == (await world.cli(*command, "--json")).json
    assert (await world.admin("GET", "/status")).json["held"] == (await world.cli("status", "--json")).json[
        "held"
    ]


async def test_release_lets_a_held_step_go_again_and_is_harmless_twice(world, upstream):
    upstream.script(cut())
    release = f"/attempts/{(await world.chat()).attempt}/release"
    for said in ("Released", "holds nothing"):
        assert said in (await world.admin("POST", release)).json["message"]
    assert (await world.states(), upstream.generations) == (["abandoned"], 1)
    assert (await world.chat()).text == ANSWER


@pytest.mark.parametrize("confirm", [False, True])
async def test_a_rechecked_reply_goes_to_a_longer_history_only_if_confirmed(new_world, upstream, confirm):
    world = await new_world(tools="dsml", repair=False)
    upstream.script(say(GOOD))
    with older_decoder():
        stop = await world.chat(tools=TOOLS)
    found = await world.admin("POST", f"/attempts/{stop.attempt}/recheck", {"confirm": confirm})
    assert [(call["name"], json.loads(call["arguments"])) for call in found.json["calls"]] == [READ]
    answer = await world.chat([user("hello"), user("continue")], tools=TOOLS)
    assert (answer.calls, upstream.generations) == (([READ], 1) if confirm else ([], 2))


async def test_resume_lifts_a_pause(tmp_path):
    async with on_account(tmp_path) as world:
        world.site.script(sites.refuse("muted"))
        stop = await world.chat()
        assert (await world.chat("again")).code == stop.code
        assert (await world.admin("POST", "/providers/site/resume")).status == 200
        assert len(world.site.generations) == 1
        assert not (await world.chat("again")).code


async def test_import_permits_a_history_from_elsewhere(tmp_path):
    async with on_account(tmp_path) as world:
        chat = Chat(world)
        chat.history += [user("The task."), {"role": "assistant", "content": "Another model's words."}]
        stop = await chat.say("Go on.")
        assert (await world.admin("POST", f"/attempts/{stop.attempt}/import")).status == 200
        assert (stop.code, world.site.requests) == ("unknown_history", [])
        assert not (await chat.say()).code


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "said"),
    [
        ("GET", "/attempts?limit=0", None, 400, "limit"),
        ("GET", "/attempts?limt=5", None, 400, "limt"),
        ("GET", "/attempts/nothing", None, 409, "no attempt nothing"),
        ("POST", "/attempts/{id}/recheck", {"confirm": "yes"}, 400, "confirm"),
        ("POST", "/attempts/{id}/recheck", b"{", 400, "not valid JSON"),
        ("POST", "/attempts/{id}/import", None, 409, "was for an API"),
        ("POST", "/providers/nobody/resume", None, 409, "nobody"),
        ("POST", "/continue", {"attempt": "nothing"}, 400, "actions"),
        (
            "POST",
            "/budget/reset",
            {"provider": "work", "revision": "", "confirmation": "y"},
            400,
            "confirmation",
        ),
        ("POST", "/plugin/commands/nonsense", {}, 409, "no such command"),
    ],
)
async def test_a_wrong_call_names_its_cause_and_changes_nothing(
    world, upstream, method, path, body, status, said
):
    upstream.script(cut())
    answer = await world.admin(method, path.format(id=(await world.chat()).attempt), body)
    assert (answer.status, await world.states()) == (status, ["unknown"])
    assert said in answer.error["message"]
