"""Each thing that a client does to a history, on a site with branching and on one without."""

import pytest
from msgspec import structs

from onceway._conversations import STEPS_PER_MARK, Extend, Foreign, Full, Open, Rebuild, link_after, prompts
from onceway._core import jsonio
from onceway._core.messages import Call, ToolChoice
from onceway._core.replies import Reply
from onceway._toolcalls import render
from tests.conversations.histories import OPENING, changed, long, shortened
from tests.conversations.world import BASH, READ, assistant, request, result, system, user
from tests.support.messages import message_of, with_content

SUMMARY = user("<compacted-summary>The parser is half fixed.</compacted-summary>")


def imported():
    return Rebuild(link=None, replies=0, why="imported")


def test_a_history_without_replies_opens_a_conversation(world):
    planned = world.plan(request(*OPENING))
    assert isinstance(planned, Open)
    assert planned.replies == 0
    for part in ("Be careful.", "Fix the parser.", "Working directory: here.", READ.description):
        assert planned.text.count(part) == 1


def test_a_follow_up_sends_only_what_is_new(world):
    history = world.work(OPENING, 3)
    planned = world.plan(request(*history, user("A background job ended.")))
    assert isinstance(planned, Extend)
    assert (planned.link, planned.replies) == (world.last.link, 3)
    assert planned.text.index(history[-1].text) < planned.text.index("A background job ended.")
    for old in ("Be careful.", "Fix the parser.", READ.description, history[-3].text, prompts.UNDELIVERED):
        assert old not in planned.text


def test_results_go_out_named_and_in_the_order_of_their_calls(world):
    first, second = Call("z", "bash", "{}"), Call("a", "read", "{}")
    world.answer(request(*OPENING), reply := assistant("", first, second))
    text = world.plan(request(*OPENING, reply, result(second, "SECOND"), result(first, "FIRST"))).text
    assert text.index("bash") < text.index("FIRST") < text.index("read") < text.index("SECOND")


def test_a_history_that_ends_with_our_reply_still_has_something_to_send(world):
    history = world.chat(OPENING, "First half", "unused")
    assert prompts.NOTHING_NEW in world.plan(request(*history[:-1])).text


def test_every_prompt_states_the_tool_choice(world):
    note = render.choice_note(ToolChoice("none"), None)
    history = world.work(OPENING, 1)
    assert note in world.plan(request(*OPENING, tool_choice=ToolChoice("none"))).text
    assert note in world.plan(request(*history, tool_choice=ToolChoice("none"))).text


def test_what_a_client_echoes_loosely_is_no_edit(world):
    first, second = Call("a", "read", '{ "path": "\\u00e9", "limit": 5.0 }'), Call("b", "read", "")
    world.answer(request(*OPENING), assistant(" Reading.\n", first, second))
    results = [result(first, "one \ud83d"), result(second, "two")]
    history = world.work([*OPENING, assistant(" Reading.\n", first, second), *results], 1)
    calls = (Call("a", "read", '{"limit":5,"path":"é"}'), Call("b", "read", "{}"))
    merged = message_of("user", ("Fix the parser.", "Working directory: here."))
    echo = message_of("assistant", ("Reading.",), calls, reasoning="hm")
    planned = world.plan(request(OPENING[0], merged, echo, *results[::-1], *history[-2:]))
    assert planned == world.plan(request(*history))
    assert isinstance(planned, Extend)


def test_a_blank_reply_that_a_client_kept_after_a_stop_is_passed_over(world):
    blank = message_of("assistant", ("",), reasoning="Let me think")
    assert isinstance(world.plan(request(*OPENING, blank, user("go on"))), Open)
    history = world.work([*world.work(OPENING, 1), blank, user("go on")], 2)
    assert isinstance(world.plan(request(*history)), Extend)
    assert len({g.conversation for g in world.generations}) == 1


def test_a_new_system_prompt_is_sent_once(world):
    history = world.work(changed(world.work(OPENING, 2), 0, "Only plan."), 2)
    assert ["Only plan." in g.prompt for g in world.generations] == [False, False, True, False]
    assert READ.description not in world.generations[2].prompt
    assert "Be careful." in world.plan(request(*changed(history, 0, "Be careful."))).text
    assert prompts.NO_SYSTEM in world.plan(request(*history[1:])).text


def test_a_system_message_in_mid_history_is_sent_alone_until_it_changes(world):
    history = world.work([*world.work(OPENING, 1), system("Mind the tests.")], 2)
    assert ["Mind the tests." in g.prompt for g in world.generations] == [False, True, False]
    assert "Be careful." not in world.generations[1].prompt
    text = world.plan(request(*changed(history, 5, "Skip the tests."))).text
    assert text.index("Be careful.") < text.index("Skip the tests.")


def test_new_tools_are_sent_once_and_their_order_is_no_change(world):
    history = world.work(world.work(OPENING, 1), 1, tools=(READ, BASH))
    history = world.work(history, 1, tools=(BASH, READ))
    assert [BASH.description in g.prompt for g in world.generations] == [False, True, False]
    assert prompts.NO_TOOLS in world.plan(request(*history, tools=())).text


def test_a_new_prompt_format_describes_the_tools_again(world):
    history = world.work(OPENING, 1)
    world.site = structs.replace(world.site, format="hermes")
    assert render.instructions((READ,), "hermes") in world.plan(request(*history)).text


def test_a_pruned_history_is_rebuilt_once_the_conversation_nears_its_limit(world):
    world.site = structs.replace(world.site, conversation_bytes=30_000)
    history = world.work(shortened(world.work(OPENING, 6, long)), 1, long)
    while isinstance(planned := world.plan(request(*history)), Extend):
        history = world.work(history, 1, long)
    assert isinstance(planned, Rebuild)
    assert 20_000 < planned.link.sent < 24_000
    world.work(history, 10, long)
    assert len({g.conversation for g in world.generations}) == 2


def test_a_history_that_was_never_pruned_is_not_rebuilt_for_its_size(world):
    world.site = structs.replace(world.site, conversation_bytes=1000)
    assert isinstance(world.plan(request(*world.work(OPENING, 3, long))), Extend)


def test_results_that_the_site_saw_whole_may_come_back_whole(world):
    history = world.work(OPENING, 3, long)
    later = world.work(shortened(history), 1)
    assert isinstance(world.plan(request(*history, *later[-2:])), Extend)


@pytest.mark.parametrize("accepted", [False, True], ids=["rejected", "undelivered"])
def test_a_reply_that_never_reached_the_client_is_left_behind(world, accepted):
    history = world.work(OPENING, 2)
    delivered = world.last
    world.answer(request(*history), assistant("", world.call("bash")), accepted=accepted, delivered=False)
    planned = world.answer(request(*history, user("continue")), assistant("Done."))
    assert (planned.link, planned.replies) == (delivered.link, 2)
    assert history[-1].text in planned.text
    assert (prompts.UNDELIVERED in planned.text) is not world.site.branches
    after = world.plan(request(*history, user("continue"), assistant("Done."), user("Thanks.")))
    assert prompts.UNDELIVERED not in after.text


def test_a_recovered_reply_sends_the_messages_that_it_skipped_with_the_next_step(world):
    history, call = world.work(OPENING, 1), world.call()
    world.answer(request(*history), assistant("", call))
    world.last.link = world.last.link.skipping(2)
    reply = [assistant("", call), result(call, "contents")]
    assert "hurry" not in world.plan(request(*history, *reply)).text
    assert isinstance(world.plan(request(*history, user("a"), user("b"), user("c"), *reply)), Foreign)
    history = world.work([*history, user("continue"), user("hurry"), *reply, user("newest")], 2)
    text = world.generations[2].prompt
    assert text.index("contents") < text.index("continue") < text.index("hurry") < text.index("newest")
    assert "hurry" not in world.last.prompt
    assert isinstance(world.plan(request(OPENING[0], SUMMARY, *history[3:])), Rebuild)


@pytest.mark.parametrize("session", ["parent", "fork"])
def test_an_older_reply_is_branched_from_or_else_rebuilt(world, session):
    history = world.work(OPENING, 4, long, session="parent")
    older = [*shortened(history)[:7], user("Summarise all this.")]
    planned = world.answer(request(*older, session=session), assistant("A summary."))
    assert isinstance(planned, Extend if world.site.branches else Rebuild)
    assert (planned.link, planned.replies) == (world.generations[1].link, 2)
    parent = world.plan(request(*history, session="parent"))
    assert isinstance(parent, Extend)
    assert parent.link == world.generations[3].link


COMPACTIONS = {
    "a summary and a tail": lambda h: [h[0], SUMMARY, *h[-4:]],
    "a summary in plain words": lambda h: [h[0], user("We read some files."), *h[-2:]],
    "a summary of the opening alone": lambda h: [h[0], SUMMARY, *h[2:]],
    "a sliding window": lambda h: [h[0], *h[-6:]],
    "a window that keeps the start": lambda h: [*h[:5], *h[-4:]],
    "the opening dropped": lambda h: [h[0], *h[3:]],
    "pruned and with a new system prompt": lambda h: [system("New."), SUMMARY, *shortened(h)[-4:]],
}


@pytest.mark.parametrize("compact", COMPACTIONS.values(), ids=COMPACTIONS)
def test_a_compacted_history_is_rebuilt_and_then_goes_on(world, compact):
    history = compact(world.work(OPENING, 5, long))
    planned = world.plan(request(*history))
    assert isinstance(planned, Rebuild)
    assert (planned.link, planned.replies) == (world.last.link, 5)
    after = world.plan(request(*world.work(history, 2)))
    assert isinstance(after, Extend)
    assert after.replies == 7
    assert after.link.sent == sum(len(g.prompt.encode()) for g in world.generations[5:])


@pytest.mark.parametrize("as_one_message", [False, True])
def test_a_summary_that_stays_in_the_history_as_our_own_reply_is_a_compaction(world, as_one_message):
    history = world.work(OPENING, 3, long)
    asked = [user("".join(m.text for m in history))] if as_one_message else history
    world.answer(request(*asked, user("Summarise."), tools=()), assistant("Half done."))
    compacted = [OPENING[0], user("What did we do?"), assistant("Half done.")]
    assert isinstance(world.plan(request(*compacted, user("Go on."))), Rebuild)
    assert isinstance(world.plan(request(*compacted, *history[-4:])), Rebuild)


def test_the_count_of_replies_goes_on_through_a_chain_of_compactions(world):
    history = list(OPENING)
    for _ in range(4):
        history = world.work(history, 3, long)
        world.answer(request(*history[:-4], user("Summarise.")), assistant("A summary."))
        history = [history[0], SUMMARY, *history[-6:]]
    assert world.plan(request(*history)).replies == 12


def test_another_model_is_rebuilt_and_so_is_the_way_back(world):
    history = world.work(OPENING, 2)
    for model, replies in (("expert", 2), ("m", 4)):
        world.site = structs.replace(world.site, model=model)
        planned = world.plan(request(*history))
        assert isinstance(planned, Rebuild)
        assert planned.replies == replies
        history = world.work(history, 2)
    assert len({g.conversation for g in world.generations}) == 3


EDITS = {
    "the opening": lambda h: changed(h, 1, "Fix the lexer."),
    "a result": lambda h: changed(h, 4, "result of another kind"),
    "a reply": lambda h: changed(h, 7, "I gave up."),
    "a user message": lambda h: changed(h, 8, "Now the tests."),
    "the last reply": lambda h: changed(h, len(h) - 2, "Look."),
    "a call": lambda h: [*h[:3], assistant("", structs.replace(h[3].calls[0], arguments="{}")), *h[4:]],
    "a message put in": lambda h: [*h[:5], user("Psst."), *h[5:]],
    "a message taken out": lambda h: [*h[:8], *h[9:]],
    "replies swapped": lambda h: [*h[:3], *h[5:7], *h[3:5], *h[7:]],
    "a reply put in": lambda h: [*h[:5], assistant("Sure."), *h[5:]],
    "a reply from elsewhere": lambda h: [*h, assistant("From another provider."), user("And now?")],
    "compacted, then edited": lambda h: [h[0], SUMMARY, *changed(h, 8, "Now the tests.")[5:]],
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_history_is_foreign_until_it_is_imported(world, edit):
    history = edit(world.work(world.chat(world.work(OPENING, 2), "Fixed.", "Now the docs."), 2))
    assert isinstance(world.plan(request(*history)), Foreign)
    world.answer(request(*history), assistant("Right."), planned=imported())
    planned = world.plan(request(*history, assistant("Right."), user("Good.")))
    assert isinstance(planned, Extend)
    assert planned.replies == 1


def test_an_edit_does_not_hide_behind_pruning(world):
    history = world.work(world.work(world.work(OPENING, 1), 2, long), 1)
    pruned = [*history[:5], *shortened(history)[5:]]
    assert isinstance(world.plan(request(*pruned)), Extend)
    assert isinstance(world.plan(request(*changed(pruned, 4, "something else"))), Foreign)


def test_an_edit_does_not_hide_behind_replies_that_are_all_alike(world):
    history = world.chat(OPENING, "ok", "two", "ok", "three", "ok", "four")
    for index in (1, 4, 6):
        assert isinstance(world.plan(request(*changed(history, index, "edited"))), Foreign)
    assert world.plan(request(*history)).link == world.last.link
    assert isinstance(world.plan(request(OPENING[0], SUMMARY, *history[-3:])), Rebuild)


def test_another_accounts_conversation_is_never_continued(world):
    history = world.work(OPENING, 2)
    world.site = structs.replace(world.site, owner="bob")
    for messages in (history, [history[0], SUMMARY, *history[-2:]]):
        planned = world.plan(request(*messages))
        assert isinstance(planned, Foreign)
        assert "another account" in planned.why


def test_an_imported_history_can_be_pruned_switched_and_compacted(world):
    call = world.call()
    history = [*OPENING, assistant("From elsewhere.", call), result(call, long(""))]
    world.answer(request(*history), assistant("Right."), planned=imported())
    history = shortened(world.work([*history, assistant("Right."), user("Good.")], 2, long))
    assert isinstance(world.plan(request(*history)), Extend)
    assert isinstance(world.plan(request(history[0], SUMMARY, *history[5:])), Rebuild)
    assert isinstance(world.plan(request(history[0], SUMMARY, *history[3:])), Foreign)
    world.site = structs.replace(world.site, model="expert")
    assert isinstance(world.plan(request(*history)), Rebuild)


def test_a_full_conversation_stops_until_it_is_rebuilt(world):
    history = world.work(OPENING, 3)
    world.full.add(world.last.conversation)
    full = world.plan(request(*history, user("continue")))
    assert isinstance(full, Full)
    assert (full.link, full.replies) == (world.last.link, 3)
    rollover = Rebuild(link=full.link, replies=full.replies, why="rollover")
    world.answer(request(*history), assistant("Done."), planned=rollover)
    after = world.plan(request(*history, assistant("Done."), user("More.")))
    assert isinstance(after, Extend)
    assert after.replies == 4


def test_a_full_conversation_does_not_stand_in_the_way_of_compaction(world):
    history = world.work(OPENING, 3)
    world.full.add(world.last.conversation)
    assert isinstance(world.plan(request(*history[:5], user("Summarise."))), Rebuild)
    assert isinstance(world.plan(request(history[0], SUMMARY, *history[-2:])), Rebuild)


@pytest.mark.parametrize("sessions", [("a", "b"), (None, None)])
def test_two_sessions_with_equal_histories_keep_a_conversation_each(world, sessions):
    histories = [OPENING, OPENING]
    for order in ((0, 1), (0, 1), (1, 0), (0, 1)):
        for index in order:
            histories[index] = world.chat(histories[index], "Done.", "Again.", session=sessions[index])
    assert [len(g.thread()) for g in world.generations] == [1, 1, 2, 2, 3, 3, 4, 4]
    assert len({g.parent for g in world.generations if g.parent}) == 6
    assert all(len({earlier.session for earlier in g.thread()}) == 1 for g in world.generations)


def test_equal_replies_to_different_results_are_told_apart(world):
    *start, answer = world.work(OPENING, 1, long)
    short = world.chat([*start, with_content(answer, "failed")], "Done.", "Sure?")
    own = world.last.link
    world.chat(short, "Yes.", "unused")
    world.chat([*start, answer], "Done.", "unused")
    assert world.plan(request(*short)).link == own


def test_a_reply_whose_step_the_store_left_out_is_rebuilt(world):
    world.steps_per_mark = STEPS_PER_MARK
    history = world.chat(world.work(OPENING, 2), "Done.", "More.")
    for number in range(STEPS_PER_MARK):
        world.chat([user(f"task {number}")], "Done.", "unused")
    planned = world.plan(request(*history))
    assert isinstance(planned, Rebuild)
    assert planned.replies == 3
    assert isinstance(world.plan(request(*world.work(history, 1))), Extend)


def test_a_link_does_not_grow_with_the_history(world):
    world.work(OPENING, 40, long)
    sizes = [len(jsonio.dumps(g.link)) for g in world.generations[1:]]
    assert max(sizes) < min(sizes) + 20 < 640
    assert b"parser" not in jsonio.dumps(world.generations[0].link)


def test_a_repair_adds_its_bytes_to_the_conversation(world):
    asked = request(*OPENING)
    draft = link_after(asked, world.plan(asked), world.site, "é\ud83d").plus("again")
    link = draft.close("chat", "message", Reply.of(finish="stop", text="fine"))
    assert (link.sent, link.received, link.replies) == (10, 4, 1)
