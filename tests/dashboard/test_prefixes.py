"""The first change that broke a task's cache prefix."""

import re

import pytest

from onceway._operator.reports.timeline import timeline
from onceway._store.database import Tx
from onceway._store.reader import read
from tests.support.accounts import Chat
from tests.support.apis import KEY, KEY_VARIABLE, ResponsesApi
from tests.support.upstream import A_CALL, say, status
from tests.support.world import TOOLS, World, user


def system(text):
    return {"role": "system", "content": text}


@pytest.fixture
async def world(new_world):
    return await new_world(
        models=["m1", "m2"], top={"models": {"smart": {"targets": ["work/m1", "work/m2"]}}}
    )


@pytest.fixture
def chat(world, upstream):
    upstream.default = lambda body: say(calls=[A_CALL]) if body.get("tools") else say("A title.")
    return Chat(world)


async def work(chat, steps=3):
    """The history is then: system, user, and a call and its result for each step."""
    for _ in range(steps):
        assert not (await chat.say("Do it." if len(chat.history) == 1 else None)).code


async def aside(chat, messages, **fields):
    assert not (await chat.world.chat(messages, prompt_cache_key="s", **fields)).code


async def changes(world):
    """By the number of the step."""
    last = (await world.attempts())[-1]["id"]
    found = await read(world.store, timeline, last)
    broken, first = {each.number: each.change for each in found.moments if each.change}, found.prefix.first
    assert (found.task.breaks, found.prefix.breaks.count) == (len(broken), len(broken))
    assert (first and (first.number, first.change)) == next(iter(broken.items()), None)
    return broken


def edit(place, text="changed"):
    return lambda chat: chat.history[place].update(content=text)


def compact(tail):
    def apply(chat):
        chat.history[1 : len(chat.history) - tail] = [user("A summary.")]

    return apply


IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
CHANGES = {
    "system": (edit(0), "The system prompt changed, at message 1"),
    "user": (edit(1), "Message 2 of 6, a user's message"),
    "reply": (edit(4), "Message 5 of 6, a reply"),
    "pruned": (edit(3), "Message 4 of 6, a tool's result"),
    "arguments": (
        lambda chat: chat.history[2]["tool_calls"][0]["function"].update(arguments='{"path": "b.py"}'),
        "Message 3 of 6, a reply",
    ),
    "image": (edit(1, [{"type": "text", "text": "Do it."}, IMAGE]), "Message 2 of 6, a user's message"),
    "tools": (lambda chat: chat.fields.update(tools=TOOLS[::-1]), "The list of tools changed"),
    "model": (lambda chat: chat.fields.update(model="m2"), "The model changed"),
    "compacted": (compact(2), "shortened from message 2"),
    "compacted wholly": (compact(0), "shortened from message 2"),
}


@pytest.mark.parametrize(("change", "words"), CHANGES.values(), ids=CHANGES)
async def test_a_change_is_named_once_and_at_its_step(world, chat, change, words):
    await work(chat)
    change(chat)
    await work(chat)
    ((number, found),) = (await changes(world)).items()
    assert (number, words in found) == (4, True), found


async def test_titles_and_summaries_break_nothing(world, chat):
    await aside(chat, [system("Write a title."), user("Do it.")])
    await work(chat)
    await aside(chat, [system("Write a title."), user("Do it. And more.")], model="m2")
    await aside(chat, [*chat.history[:4], user("Sum this up.")], tools=TOOLS)
    await aside(chat, [*chat.history, user("Sum this up.")])
    await aside(chat, [system("You sum up."), *chat.history[1:], user("Sum this up.")])
    await work(chat)
    for number in range(12):
        await aside(chat, [system("Is this command safe?"), user(f"command {number}")])
    await work(chat)
    assert await changes(world) == {}


@pytest.mark.both_stores
async def test_a_break_is_held_against_the_work_and_not_the_side_request_before_it(world, chat):
    await work(chat)
    await aside(chat, chat.history[:2], tools=TOOLS, temperature=0)
    await aside(chat, [system("Write a title."), user("Do it.")])
    edit(5)(chat)
    await work(chat)
    edit(0)(chat)
    await work(chat, 1)
    found = await changes(world)
    assert (list(found), found[6]) == ([6, 9], "Message 6 of 6, a tool's result, changed.")


async def test_sessions_are_apart_and_a_request_without_one_records_nothing(world, chat):
    await world.chat()
    await work(chat)
    await work(Chat(world, "other", system="Another prompt."))
    await work(chat)
    assert await changes(world) == {}
    rows = await read(world.store, Tx.all, "SELECT session, trail FROM prefixes ORDER BY seq")
    assert [session for session, _ in rows] == ["other", "s"]
    assert all(re.fullmatch("[0-9a-f]+", trail) for _, trail in rows)


@pytest.mark.both_stores
@pytest.mark.parametrize(("before", "broken"), [(0, []), (2, [3])])
async def test_a_fallback_breaks_the_prefix_at_its_own_step(world, upstream, chat, before, broken):
    chat.fields["model"] = "smart"
    await work(chat, before)
    upstream.script(status(429))
    await work(chat)
    assert list(await changes(world)) == broken


async def test_a_history_that_the_provider_keeps_is_not_compared(tmp_path):
    async with (
        ResponsesApi() as api,
        World(tmp_path, {"work": api.table()}, env={KEY_VARIABLE: KEY}) as world,
    ):
        fields = {"model": "m1", "instructions": "Be brief.", "prompt_cache_key": "s"}
        for given in ([user("a"), user("b")], [user("c")], [user("c")]):
            answer = await world.call("POST", "/v1/responses", {**fields, "input": given})
            fields["previous_response_id"] = answer.json["id"]
        assert (await read(world.store, timeline, answer.attempt)).prefix.state == "unknown"


async def test_the_views_name_the_break(chat, visitor):
    await work(chat)
    edit(3)(chat)
    broke = (await chat.say()).attempt
    assert "1 cache break" in await visitor.text("tasks")
    assert "broke at step 4 . Message 4 of 6" in await visitor.text(f"task?id={broke}")
    assert "That cost an unknown amount" in await visitor.text(f"task?id={broke}")
    assert "broke at this step. Message 4 of 6" in await visitor.text(f"attempt?id={broke}")
