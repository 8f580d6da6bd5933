"""Evidence, and the ways on from a rejected reply."""

import json

import pytest

from onceway._core import limits
from tests.support.faults import editing, older_decoder
from tests.support.markup import BROKEN, GOOD, READ
from tests.support.upstream import ANSWER, cut, drop, say
from tests.support.world import TOOLS, user

pytestmark = pytest.mark.both_stores

LONGER = [user("hello"), user("continue")]


@pytest.fixture
async def world(new_world):
    return await new_world(tools="dsml", repair=False)


@pytest.fixture
async def stopped(world, upstream):
    """A reply that was rejected when it came, and that today's decoder can read."""
    upstream.script(say(GOOD))
    with older_decoder():
        answer = await world.chat(tools=TOOLS)
    assert answer.code == "invalid_tool_response"
    return answer.attempt


async def test_recheck_recovers_a_reply_for_the_same_request(world, upstream, stopped):
    result = await world.cli("recheck", stopped)
    assert result.code == 0
    assert 'call read {"path"' in result.out
    answer = await world.chat(tools=TOOLS)
    assert (answer.calls, answer.replayed, answer.attempt, upstream.generations) == ([READ], True, stopped, 1)


@pytest.mark.parametrize("said", ["", "n\n"])
async def test_without_confirmation_it_does_not_go_to_a_longer_history(world, stopped, said):
    await world.cli("recheck", stopped, stdin=said)
    assert (await world.chat(LONGER, tools=TOOLS)).text == ANSWER


@pytest.mark.parametrize("command", ["recheck", "continue"])
async def test_a_confirmed_reply_goes_once_to_the_history_plus_a_new_message(
    world, upstream, stopped, command
):
    assert (await world.cli(command, stopped, stdin="y\n")).code == 0
    assert (await world.chat(LONGER, tools=TOOLS, prompt_cache_key="another session")).text == ANSWER
    assert (await world.chat(LONGER, tools=TOOLS)).calls == [READ]
    assert (await world.chat([*LONGER, user("again")], tools=TOOLS)).text == ANSWER
    assert upstream.generations == 3


async def test_a_confirmation_lasts_ten_minutes(world, stopped):
    await world.cli("continue", "--yes")
    world.clock.advance(600)
    assert (await world.chat(LONGER, tools=TOOLS)).text == ANSWER


async def test_continue_changes_nothing_until_it_is_confirmed(world, stopped):
    result = await world.cli("continue")
    assert (result.code, await world.states()) == (1, ["rejected"])
    assert f"onceway recheck {stopped}" in result.out
    assert "--yes" in result.err


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("UPDATE bodies SET raw = CAST(replace(raw, 'a.py', 'b.py') AS BLOB)", "has changed"),
        ("UPDATE bodies SET raw = replace(raw, 'a.py', 'b.py')", "has changed"),
        ("UPDATE evidence SET data = CAST(data || ' ' AS BLOB)", "has changed"),
        ("UPDATE attempts SET receipt = CAST(replace(receipt, 'schema', 'syntax') AS BLOB)", "has changed"),
        ("UPDATE catalogues SET tools = CAST(replace(tools, 'string', 'number') AS BLOB)", "has changed"),
        ("UPDATE pieces SET data = CAST(replace(data, 'hello', 'other') AS BLOB)", "has changed"),
        ("UPDATE attempts SET receipt = NULL", "receipt is missing"),
    ],
)
async def test_a_changed_record_is_refused(world, stopped, change, said):
    with editing(world.home) as store:
        store.execute(change)
    result = await world.cli("recheck", stopped, "--yes")
    assert (result.code, await world.states()) == (1, ["rejected"])
    assert said in result.err


@pytest.mark.parametrize("behaviour", [cut(GOOD * 2, calls=[]), say(GOOD, finish="aborted"), say(BROKEN)])
async def test_a_cut_abnormal_or_invalid_reply_is_not_recovered(world, upstream, behaviour):
    upstream.script(behaviour)
    result = await world.cli("recheck", (await world.chat(tools=TOOLS)).attempt, "--yes")
    assert result.code == 1
    assert "accepted" not in await world.states()


async def test_a_step_that_has_had_another_reply_keeps_it(world, stopped):
    await world.chat(tools=TOOLS)
    assert "has gone on" in (await world.cli("recheck", stopped)).err


async def test_the_receipt_decides_and_not_todays_settings(world, upstream):
    upstream.script(say(BROKEN))
    attempt = (await world.chat(tools=TOOLS, temperature=None, stream=False)).attempt
    world.configure({"work": {"kind": "openai", "base_url": upstream.base_url, "validate": "syntax"}})
    assert (await world.cli("recheck", attempt)).code == 1
    receipt = (await world.cli("show", attempt, "--json")).json["receipt"]
    assert (receipt["mode"], receipt["settings"]["validate"]) == ("dsml", "auto")
    assert (receipt["fields"]["temperature"], receipt["fields"]["stream"]) == (None, False)
    assert "top_p" not in receipt["fields"]


async def test_continue_releases_an_unknown_step(world, upstream):
    upstream.script(drop())
    await world.chat()
    assert (await world.cli("continue", "--yes")).code == 0
    assert (await world.chat()).text == ANSWER


async def test_the_admin_routes_take_only_the_way_that_they_showed(world, stopped):
    way = (await world.admin("GET", "/continue")).json["stop"]
    assert (await world.admin("POST", "/continue", {"attempt": stopped, "actions": []})).status == 409
    assert (
        await world.admin("POST", "/continue", {"attempt": stopped, "actions": way["actions"]})
    ).status == 200
    assert (await world.chat(LONGER, tools=TOOLS)).calls == [READ]


@pytest.mark.parametrize(("journal", "kept"), [("stops", [1, 0]), ("full", [0, 0])])
async def test_the_request_is_kept_as_given_for_a_stop(new_world, upstream, journal, kept):
    world = await new_world(top={"journal": journal})
    upstream.script(say(ANSWER), drop())
    for text, failure in zip("ab", kept, strict=True):
        body = json.dumps(world.body(text), indent=3)
        answer = await world.call("POST", "/v1/chat/completions", body.encode())
        shown = await world.cli("show", answer.attempt, "--part", "request")
        assert (shown.code, shown.out.strip()) == (failure, "" if failure else body)


async def test_evidence_is_truncated_and_capped_until_prune(world, upstream, monkeypatch):
    monkeypatch.setattr(limits, "EVIDENCE_BYTES", 1000)
    monkeypatch.setattr(limits, "EVIDENCE_TOTAL_BYTES", 2500)
    upstream.default = say(BROKEN)
    stops = [await world.chat(str(n), tools=TOOLS) for n in range(4)]
    kept = [(await world.cli("show", stop.attempt, "--json")).json["kept"] for stop in stops]
    assert [each["evidence_bytes"] for each in kept] == [1000, 1000, 500, None]
    assert kept[0]["evidence_truncated"]
    assert "capture has stopped" in (await world.cli("status")).out

    assert (await world.cli("prune")).code == 1
    assert (await world.cli("prune", "--yes", "--json")).json["evidence"] == 3
    assert "capture has stopped" not in (await world.cli("status")).out
    assert b'name=\\"pat\\"' not in b"".join(file.read_bytes() for file in world.home.glob("onceway.db*"))
    assert (await world.cli("show", stops[0].attempt, "--json")).json["detail"] is None
    assert len(await world.attempts()) == 4
    assert "pruned" in (await world.cli("recheck", stops[0].attempt)).err


@pytest.mark.parametrize(
    ("switch", "behaviour"),
    [("TOOLCALL_DIAGNOSTICS", say(BROKEN)), ("DEEPSEEK_STREAM_DIAGNOSTICS", cut("Some text", calls=[]))],
)
@pytest.mark.parametrize("on", [True, False])
async def test_the_switches_control_capture(new_world, upstream, switch, behaviour, on):
    world = await new_world(tools="dsml", repair=False, env={switch: str(int(on))})
    upstream.script(behaviour)
    attempt = (await world.chat(tools=TOOLS)).attempt
    assert ((await world.cli("show", attempt, "--part", "evidence")).code == 0) == on


async def test_accepted_replies_expire_after_thirty_days_and_the_ledger_stays(world, upstream):
    upstream.script(say(ANSWER), say(BROKEN))
    good, bad = await world.chat("a"), await world.chat("b", tools=TOOLS)
    world.clock.advance(30 * 86_400 + 3600)
    await world.attempts()
    await world.attempts()
    assert all(each["usage"] for each in await world.attempts())
    assert (await world.cli("show", good.attempt, "--part", "reply")).code == 1
    assert (await world.cli("show", bad.attempt, "--part", "reply")).out.strip() == BROKEN
