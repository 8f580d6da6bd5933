"""Permits, hand-over packets and rollover."""

import json

import pytest

from onceway._system import archives
from tests.support.accounts import Chat, follow_remedy
from tests.support.markup import GOOD, dsml
from tests.support.sites import cut, full, refuse, sign_in
from tests.support.world import TEXT, TOOLS, tool, user

WRITE = ("write", {"path": "a.py", "content": "x"})


def foreign(world, result="written"):
    """A history from elsewhere, in which `write` has run."""
    chat = Chat(world)
    call = {
        "id": "call_x",
        "type": "function",
        "function": {"name": "write", "arguments": json.dumps(WRITE[1])},
    }
    chat.history += [
        user("The task."),
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "call_x", "content": result},
    ]
    return chat


async def imported(world, *flags, **options):
    chat = foreign(world, **options)
    stop = await chat.say()
    assert (stop.code, world.site.requests) == ("unknown_history", [])
    assert (await world.cli("history", "import", stop.attempt, *flags)).code == 0
    return chat, stop


async def test_a_permit_is_used_up_by_sending_and_never_issued_again(world):
    chat, first = await imported(world)
    world.site.script(cut())
    lost = await chat.say()
    await world.restart()
    await follow_remedy(world, lost.error["message"])
    again = await chat.say()
    assert (again.code, len(world.site.generations)) == ("unknown_history", 1)
    for stop in (first, again):
        assert "has had its one rebuild" in (await world.cli("history", "import", stop.attempt)).err
    await chat.say("continue")
    assert (await world.cli("continue", "--yes")).code == 0
    assert not (await chat.say()).code


@pytest.mark.parametrize("change", ["ten minutes", "another account", "the archive", "the history"])
async def test_a_permit_is_void_after(world, change):
    chat, _ = await imported(world)
    if change == "ten minutes":
        world.clock.advance(600)
    elif change == "another account":
        sign_in(world.home, "site", world.site, world.site.new_token("bob"))
    elif change == "the archive":
        next((world.home / "archives").iterdir()).write_text("{}")
    else:
        chat.history[1] = user("Another task.")
    assert ((await chat.say()).code, world.site.requests) == ("unknown_history", [])


@pytest.mark.parametrize(("reply", "code"), [(dsml(WRITE), "invalid_tool_response"), (GOOD, None)])
async def test_the_first_reply_may_not_repeat_an_executed_call(new_account, reply, code):
    world = await new_account(repair=True)
    chat, _ = await imported(world)
    world.site.script(reply)
    assert ((await chat.say()).code, len(world.site.generations)) == (code, 1)


@pytest.mark.parametrize("name", ["read", "Read", "view_image"])
async def test_but_each_agent_may_read_a_file_again(world, name):
    chat = foreign(world)
    chat.history[2]["tool_calls"][0]["function"]["name"] = name
    chat.fields["tools"] = [tool(name, path=TEXT, content=TEXT)]
    await world.cli("history", "import", (await chat.say()).attempt)
    world.site.script(dsml((name, WRITE[1])))
    assert (await chat.say()).calls == [(name, WRITE[1])]


async def test_a_long_history_goes_as_a_packet_that_names_its_archive(world, tmp_path):
    chat, _ = await imported(world, "--archive-root", tmp_path / "readable", result="line\n" * 60_000)
    await chat.say()
    (archive,), prompt = (tmp_path / "readable").iterdir(), world.site.generations[0].prompt
    assert all(part in prompt for part in (str(archive), "The task.", "call_x"))
    assert len(prompt) < 70_000
    assert json.loads(archive.read_bytes())["messages"] == chat.history[:4]
    assert (await world.cli("prune", "--yes", "--json")).json["archives"] == 1


async def import_file(world, chat, *flags, **fields):
    body = world.body(chat.history, tools=TOOLS, **fields)
    (file := world.home / "request.json").write_text(json.dumps(body), encoding="utf-8-sig")
    return await world.cli("history", "import", "--request", file, *flags)


@pytest.mark.parametrize(
    ("model", "label"),
    [("deepseek-chat", "deepseek-official"), ("site/deepseek-chat", None), ("another-model", "site")],
)
async def test_a_files_model_picks_the_account_and_the_flag_is_a_label(world, model, label):
    chat, flags = foreign(world), ["--source-provider", label] if label else []
    assert (await import_file(world, chat, *flags, model=model)).code == 0
    answer = await chat.say()
    assert not answer.code
    shown = (await world.cli("show", answer.attempt)).out
    assert (f"imported the history from {label}" in shown) == bool(label)


async def test_a_file_that_leads_to_no_account_imports_nothing(world):
    chat = foreign(world)
    result = await import_file(world, chat, "--source-provider", "deepseek-official", model="another-model")
    assert (result.code, "another-model" in result.err, "site" in result.err) == (1, True, True)
    assert (await chat.say()).code == "unknown_history"


@pytest.mark.parametrize("from_a_file", [False, True])
async def test_a_permit_is_for_the_imported_tools_thinking_and_session_alone(world, from_a_file):
    if from_a_file:
        await import_file(world, chat := foreign(world), prompt_cache_key="s")
    else:
        chat, _ = await imported(world)
    for other in ({"tools": TOOLS[:1]}, {"thinking": {"type": "enabled"}}, {"prompt_cache_key": "another"}):
        assert ((await chat.say(**other)).code, world.site.requests) == ("unknown_history", [])
    assert not (await chat.say()).code


async def test_another_account_never_continues_the_first_ones_conversation(world):
    chat = Chat(world)
    await chat.say("one")
    sign_in(world.home, "site", world.site, world.site.new_token("bob"))
    assert ((await chat.say("two")).code, len(world.site.generations)) == ("unknown_history", 1)


@pytest.mark.parametrize(("rebuild", "code"), [("auto", None), ("ask", "unknown_history")])
async def test_another_model_rebuilds_or_asks(new_account, rebuild, code):
    world = await new_account(rebuild=rebuild)
    chat = Chat(world)
    await chat.say("one")
    assert (await chat.say("two", model="deepseek-expert")).code == code
    assert len(world.site.chats) == (1 if code else 2)


async def test_a_full_conversation_stops_without_a_pause_until_it_is_imported(world):
    chat = Chat(world)
    await chat.say("one")
    world.site.script(full())
    stop = await chat.say("two")
    calls = len(world.site.requests)
    assert stop.code == (await chat.say("continue")).code == "conversation_context_exceeded"
    assert len(world.site.requests) == calls
    await follow_remedy(world, stop.error["message"])
    assert not (await chat.say("go")).code
    assert "one" in world.site.generations[-1].prompt


@pytest.mark.parametrize(
    ("script", "purposes"),
    [
        ([full()], ["answer", "rebuild"]),
        ([full(), full()], ["answer", "rebuild"]),
        ([refuse("muted")], ["answer"]),
    ],
)
async def test_rollover_fires_once_and_only_on_the_exact_refusal(new_account, script, purposes):
    world = await new_account(env={"DEEPSEEK_CONTEXT_ROLLOVER": "1"})
    chat = Chat(world)
    chat.fields["tools"] = [*TOOLS, tool("get_goal", id=TEXT)]
    await chat.say("one")
    world.site.script(*script)
    answer = await chat.say("two")
    assert [each["purpose"] for each in await world.attempts()][1:] == purposes
    assert bool(answer.code) == (script != [full()])


async def test_the_request_that_used_a_permit_gets_no_other_and_is_told_the_way_on(world):
    chat, _ = await imported(world)
    world.site.script(dsml(WRITE))
    rejected = await chat.say("continue")
    assert (await world.cli("history", "import", rejected.attempt)).code == 1
    assert "send a new message first" in (await world.cli("continue")).out
    assert "send a new message first" in (await chat.say()).error["message"]
    assert len(world.site.generations) == 1


async def test_a_rebuild_without_room_leaves_no_archive(new_account):
    world = await new_account(budget={"chats_per_hour": 1})
    chat = Chat(world)
    world.site.script(GOOD)
    await chat.say("one", result="line\n" * 60_000)
    assert (await chat.say(model="deepseek-expert")).code == "local_budget_exceeded"
    assert not (world.home / "archives").exists()


async def test_a_rebuild_that_needs_no_permit_writes_its_own_archive(world):
    chat = Chat(world)
    world.site.script(GOOD)
    await chat.say("The task.", result="line\n" * 60_000)
    assert not (await chat.say(model="deepseek-expert")).code
    (archive,), prompt = (world.home / "archives").iterdir(), world.site.generations[-1].prompt
    assert (str(archive) in prompt, "The task." in prompt, len(prompt) < 70_000) == (True, True, True)
    assert json.loads(archive.read_bytes())["messages"] == chat.history[:4]


async def test_with_no_room_for_its_archive_a_rebuild_waits_for_a_prune(world, monkeypatch):
    monkeypatch.setattr(archives, "FILES", 1)
    archives.Archives(world.home / "archives").write(b"an earlier one")
    chat = Chat(world)
    world.site.script(GOOD)
    await chat.say("The task.", result="line\n" * 60_000)
    stop = await chat.say(model="deepseek-expert")
    assert (stop.code, len(world.site.generations)) == ("unknown_history", 1)
    assert await follow_remedy(world, stop.error["message"]) == ["prune"]
    assert not (await chat.say(model="deepseek-expert")).code
