"""What becomes of each kind of history, with and without branching."""

import itertools

import pytest

from tests.support.accounts import Chat, follow_remedy
from tests.support.markup import BROKEN, GOOD, dsml
from tests.support.world import TEXT, TOOLS, tool, user


@pytest.fixture
async def chat(any_memory):
    """Two tool steps and an answer: system, user, reply, result, reply, result, reply."""
    numbers = itertools.count()
    any_memory.site.script(GOOD, dsml(("read", {"path": "b.py"})))
    any_memory.site.default = lambda generation: f"Answer {next(numbers)}."
    chat = Chat(any_memory)
    await chat.say("The task.", result="FIRST " * 2000)
    await chat.say(result="SECOND")
    await chat.say()
    return chat


def went(chat):
    """How the last generation stands to the first three: its conversation, and its prompt."""
    *_, last = generations = chat.world.site.generations
    return ("same" if last.conversation == generations[0].conversation else "new"), last.prompt


async def test_a_new_system_prompt_or_tool_list_is_sent_once(chat):
    chat.history[0] = {"role": "system", "content": "Plan first."}
    chat.fields["tools"] = [*TOOLS, tool("grep", pattern=TEXT)]
    await chat.say("Go on.")
    where, prompt = went(chat)
    assert (where, "Plan first." in prompt, "The grep tool." in prompt) == ("same", True, True)
    await chat.say("And on.")
    assert "Plan first." not in went(chat)[1]


async def test_pruned_results_and_reserialised_arguments_continue(chat):
    chat.history[3]["content"] = "FIRST [... tool result middle pruned ...] FIRST"
    chat.history[2]["tool_calls"][0]["function"]["arguments"] = '{ "path" : "a.py" }'
    await chat.say("Go on.")
    assert went(chat) == ("same", went(chat)[1])
    assert "FIRST" not in went(chat)[1]


async def test_after_a_rejected_reply_it_goes_on_from_the_last_delivered_one(chat):
    site = chat.world.site
    site.script(BROKEN)
    await chat.say("Go on.")
    await chat.say("continue")
    where, prompt = went(chat)
    assert (where, "continue" in prompt) == ("same", True)
    if chat.world.branches:
        assert site.generations[-1].parent == site.generations[2].id
    else:
        assert "not delivered" in prompt


async def test_extending_an_older_reply_branches_or_rebuilds(chat):
    fork = Chat(chat.world, "fork")
    fork.history = chat.history[:4]
    await fork.say("Summarise.")
    where, prompt = went(chat)
    assert (where, "The task." in prompt) == (("same", False) if chat.world.branches else ("new", True))
    await chat.say("Go on.")
    assert went(chat)[0] == "same"
    assert "The task." not in went(chat)[1]


async def test_a_compacted_history_is_rebuilt_and_then_continues(chat):
    chat.history[1:4] = [user("A summary of the start.")]
    answer = await chat.say("Go on.")
    where, prompt = went(chat)
    assert (where, "A summary of the start." in prompt, "SECOND" in prompt) == ("new", True, True)
    shown = (await chat.world.cli("show", answer.attempt, "--json")).json
    assert (shown["purpose"], shown["receipt"]["passage"]["why"]) == ("rebuild", "the history was compacted")
    await chat.say("And on.")
    before, last = chat.world.site.generations[-2:]
    assert (last.conversation, "SECOND" in last.prompt) == (before.conversation, False)


@pytest.mark.parametrize("index", [1, 6], ids=["a user message", "a reply"])
async def test_an_edited_history_is_sent_only_after_an_import(chat, index):
    chat.history[index]["content"] = "Something else."
    stop = await chat.say("Go on.")
    assert (stop.code, len(chat.world.site.generations)) == ("unknown_history", 3)
    assert await follow_remedy(chat.world, stop.error["message"]) == ["history"]
    assert not (await chat.say("continue")).code
    assert (went(chat)[0], "Something else." in went(chat)[1]) == ("new", True)
    assert not (await chat.say("And on.")).code


async def test_two_sessions_with_the_same_opening_never_disturb_each_other(any_memory):
    any_memory.site.default = "The same reply."
    chats = [Chat(any_memory, "a"), Chat(any_memory, "b")]
    for text, chat in itertools.product(("Hello.", "Again.", "Bye."), chats):
        assert not (await chat.say(text)).code
    conversations = [each.conversation for each in any_memory.site.generations]
    assert conversations == conversations[:2] * 3
    assert conversations[0] != conversations[1]
