import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core.events import Lost
from onceway._core.messages import Text
from onceway._core.prompts import Cursor
from onceway._providers.account import EXACT_OVERFLOW
from onceway._providers.sites.deepseek.stream import Stream
from tests.support.sites.base import event
from tests.support.sites.driver import ANY_JSON, read_both_ways

READY = event({"request_message_id": 1, "response_message_id": 2, "model_type": "default"}, "ready")
FINISHED = {"p": "response/status", "o": "SET", "v": "FINISHED"}
DONE = b"data: [DONE]\n\n"
CONTENT = "response/fragments/-1/content"
PENDING = {"p": "response/has_pending_fragment", "o": "SET", "v": False}
TEXT, THINK = "RESPONSE", "THINK"


def fragment(content, kind=TEXT):
    return {"type": kind, "content": content}


def snapshot(*fragments, **fields):
    return {"v": {"response": {"message_id": 2, "status": "WIP", "fragments": list(fragments), **fields}}}


def append(value, path=CONTENT):
    return {"p": path, "o": "APPEND", "v": value}


def set_to(value):
    return {"p": CONTENT, "o": "SET", "v": value}


def batch(*items):
    return {"p": "response", "o": "BATCH", "v": list(items)}


def hint(reason, clear=True):
    return event(
        {"type": "error", "content": "No.", "clear_response": clear, "finish_reason": reason}, "hint"
    )


def read(*events, parent=None, asked_for="default"):
    data = b"".join(each if isinstance(each, bytes) else event(each) for each in (READY, *events))
    return read_both_ways(lambda: Stream(Cursor("c", parent), asked_for), data)


GOOD_DAY = {
    "a missing path or operation repeats": [
        snapshot(fragment("Hm", THINK)),
        append([fragment("Go")], "response/fragments"),
        {"p": CONTENT, "v": "od"},
        {"v": " "},
        {"v": "day"},
    ],
    "a SET of another field is not inherited by content": [
        snapshot(fragment("Go")),
        append("od"),
        PENDING,
        {"p": CONTENT, "v": " d"},
        {"v": "ay"},
    ],
    "nor is one from before a snapshot": [
        {"p": "response/status", "o": "SET", "v": "WIP"},
        snapshot(fragment("Good")),
        {"p": CONTENT, "v": " day"},
    ],
    "nor by the fragments": [
        snapshot(fragment("Good")),
        PENDING,
        {"p": "response/fragments", "v": [fragment(" d")]},
        batch({"p": "accumulated_token_usage", "v": 9}),
        {"p": "response/fragments", "v": [fragment("a")]},
        PENDING,
        {"p": "response", "v": [append("y", "fragments/-1/content")]},
    ],
    "nor in the older dialect": [
        append("Good", "response/content"),
        PENDING,
        {"p": "response/content", "v": " day"},
    ],
    "a repeated SET that wipes nothing": [snapshot(fragment("")), set_to("Good"), {"v": "Good day"}],
    "search paths, switches and counts without an operation": [
        snapshot(fragment("Good")),
        {"p": "response/search_triggered", "v": True},
        {"p": "response/search_hint", "v": "Reading pages"},
        {"p": "response/conversation_mode", "v": "SEARCH"},
        {"p": "response/auto_continue", "v": False},
        {"p": "response/fragments/-1/stage_id", "v": 2},
        {"p": CONTENT, "v": " day"},
    ],
    "a batch without a path": [snapshot(fragment("Good")), {"o": "BATCH", "v": [append(" day")]}],
    "a snapshot replaces": [snapshot(fragment("Bad")), snapshot(fragment("Good")), append(" day")],
    "set replaces": [snapshot(fragment("Bad")), set_to("Good day")],
    "an index from the start": [
        snapshot(fragment("Go"), fragment(" day")),
        append("od", "response/fragments/0/content"),
    ],
    "a bare list after a batch is a batch": [
        snapshot(),
        batch(append([fragment("Good")], "fragments"), {"p": "has_pending_fragment", "v": False}),
        {"v": [append(" ", "fragments/-1/content")]},
        {"p": CONTENT, "v": "day"},
    ],
    "only a response is the answer": [
        snapshot(*(fragment("x", kind) for kind in ("TOOL_SEARCH", "TOOL_OPEN", "TOOL_FIND", "TIP"))),
        append("y"),
        append([{"url": "u"}], "response/fragments/0/results"),
        append([fragment("Good day")], "response/fragments"),
    ],
    "bookkeeping is passed over": [
        b": ping\r\n\r\n",
        event({"updated_at": 1}, "update_session"),
        event({"type": "info", "content": "A tip."}, "toast"),
        {"updated_at": 1},
        snapshot(fragment("Good day")),
        {"p": "response/fragments/-1/elapsed_secs", "o": "SET", "v": 1.5},
    ],
    "events that hold no part of the reply": [
        snapshot(fragment("Good"), fragment(None, "NEW")),
        event({"message_id": 1, "content": "The prompt"}, "update_parent_message"),
        event({"file_name": "a b.txt"}, "update_file"),
        b"event: debug\ndata: took 2 ms\n\n",
        event(append(" day", "response/fragments/0/content"), "delta"),
    ],
    "the older dialect": [
        snapshot(content="", thinking_content=None),
        {"p": "response/thinking_content", "v": "Hm"},
        append("Good", "response/content"),
        {"v": " day"},
    ],
}


@pytest.mark.parametrize("events", GOOD_DAY.values(), ids=GOOD_DAY)
@pytest.mark.parametrize("ending", [[FINISHED], [{"p": "response/status", "v": "FINISHED"}, b"data: [DONE]"]])
def test_patches_build_the_answer(events, ending):
    turn = read(*events, *ending)
    assert (turn.outcome.finish, turn.outcome.text, turn.standing) == ("stop", "Good day", "Good day")
    assert turn.cursor == Cursor("c", "2")


def test_a_repeated_snapshot_says_nothing_twice():
    turn = read(*[snapshot(fragment("Good"))] * 3, snapshot(fragment("Good day")), FINISHED)
    assert turn.events[1:-1] == [Text("Good"), Text(" day")]


UNKNOWN = {
    "only a provisional status": [snapshot(fragment("Hi")), batch({"p": "quasi_status", "v": "FINISHED"})],
    "finish without a status": [snapshot(fragment("Hi")), event({}, "finish"), event({}, "close")],
    "a new status": [snapshot(fragment("Hi"), status="PARKED")],
    "a value after a snapshot": [snapshot(fragment("")), append("a"), snapshot(), {"v": "b"}, FINISHED],
    "a repeated SET that would wipe text": [snapshot(fragment("")), set_to("Good"), {"v": " day"}, FINISHED],
    "an inherited SET of the whole": [
        snapshot(fragment("Hi")),
        PENDING,
        {"p": "response", "v": {}},
        FINISHED,
    ],
    "a new operation": [snapshot(fragment("Hi")), {"p": CONTENT, "o": "SPLICE", "v": "x"}, FINISHED],
    "text for a new path": [snapshot(fragment("Hi")), append("more", "response/body"), FINISHED],
    "a new event": [snapshot(fragment("Hi")), event({"text": "more"}, "delta"), FINISHED],
    "text in a new fragment": [snapshot(fragment("Hi"), fragment("more", "NEW")), FINISHED],
    "text added to a new fragment": [snapshot(fragment("Hi"), fragment("", "NEW")), append("more"), FINISHED],
    "text in a new field": [snapshot(fragment("Hi")), {"p": "response/body", "o": "SET", "v": "x"}, FINISHED],
    "text in an event that is no patch": [snapshot(fragment("Hi")), {"content": "more"}, FINISHED],
    "text after the status": [snapshot(fragment("Good")), FINISHED, append(" day")],
    "text after the last event": [snapshot(fragment("Good")), FINISHED, DONE, append(" day")],
    "a snapshot after it": [
        snapshot(fragment("Good")),
        FINISHED,
        DONE,
        snapshot(fragment("Bad"), status="FINISHED"),
    ],
    "a cut patch after it": [snapshot(fragment("Good")), FINISHED, DONE, event(append(" day"))[:-5]],
    "nothing but a new fragment": [snapshot(fragment("Hi", "ANSWER")), FINISHED],
    "nothing but new events": [{"choices": [{"delta": {"content": "Hi"}}]}, FINISHED],
    "a fragment that is not there": [snapshot(), append("Hi"), FINISHED],
    "another reply's snapshot": [snapshot(fragment("Hi"), message_id=4), FINISHED],
    "broken JSON": [snapshot(fragment("Hi")), b"data: {\n\n", FINISHED],
    "a cut inside a late hint": [snapshot(fragment("Hi")), FINISHED, hint("generation_err")[:30]],
}


@pytest.mark.parametrize("events", UNKNOWN.values(), ids=UNKNOWN)
def test_what_is_not_understood_is_never_an_answer(events):
    assert isinstance(read(*events).outcome, Lost)


@pytest.mark.parametrize("parent", ["2", "4", "10"])
def test_a_reply_that_is_no_newer_than_its_parent_is_not_ours(parent):
    turn = read(snapshot(fragment("Hi")), FINISHED, parent=parent)
    assert (type(turn.outcome), turn.cursor) == (Lost, None)


RETRACTIONS = {
    "a template": append([fragment("Sorry.", "TEMPLATE_RESPONSE")], "response/fragments"),
    "a template in a snapshot": snapshot(fragment("Secret"), fragment("Sorry.", "TEMPLATE_RESPONSE")),
    "a provisional filter": {"p": "response/quasi_status", "v": "CONTENT_FILTER"},
    "one in a batch": batch({"p": "quasi_status", "v": "CONTENT_FILTER"}),
    "one in a snapshot": snapshot(fragment("Secret"), quasi_status="CONTENT_FILTER"),
}


@pytest.mark.parametrize("retraction", RETRACTIONS.values(), ids=RETRACTIONS)
def test_text_that_was_taken_back_is_not_delivered_though_the_reply_finishes(retraction):
    turn = read(snapshot(fragment("Secret")), retraction, FINISHED)
    assert (turn.outcome.finish, turn.outcome.text, turn.standing) == ("content_filter", "", "")


@pytest.mark.parametrize("retraction", RETRACTIONS.values(), ids=RETRACTIONS)
def test_text_can_be_taken_back_after_the_last_event(retraction):
    turn = read(snapshot(fragment("Secret")), FINISHED, DONE, retraction)
    assert (turn.outcome.finish, turn.standing) == ("content_filter", "")


def test_a_filter_holds_whatever_follows():
    filtered = batch({"p": "status", "v": "CONTENT_FILTER"}, {"p": "status", "v": "FINISHED"})
    turn = read(snapshot(fragment("Hm", THINK), fragment("Secret")), filtered, FINISHED, event({}, "finish"))
    assert (turn.outcome.finish, turn.standing) == ("content_filter", "")
    assert turn.outcome.text == turn.outcome.reasoning == ""


@pytest.mark.parametrize("status", ["FINISHED", "INCOMPLETE"])
@pytest.mark.parametrize("last", [b"", DONE, event({}, "close")])
def test_an_error_after_the_ending_still_counts(status, last):
    turn = read(snapshot(fragment("Hi"), status=status), last, hint("generation_err", clear=False))
    assert (turn.outcome.code, turn.standing) == ("upstream_failure", "")


@pytest.mark.parametrize(
    ("before", "clear", "exact"),
    [
        ([], True, True),
        ([snapshot()], True, True),
        ([], False, False),
        ([snapshot(fragment("Hi"))], True, False),
        ([snapshot(fragment("Hi")), snapshot()], True, False),
        ([snapshot(), FINISHED], True, False),
    ],
)
def test_only_a_cleared_overflow_before_any_text_is_exact(before, clear, exact):
    refused = read(*before, hint("context_length_exceeded", clear)).outcome
    assert (refused.code, refused.detail == EXACT_OVERFLOW) == ("conversation_context_exceeded", exact)


def test_an_answer_from_another_model_is_not_passed_off():
    outcome = read(snapshot(fragment("Hi")), FINISHED, asked_for="expert").outcome
    assert (outcome.finish, outcome.text, outcome.model) == ("other_model", "", "default")


PATHS = st.sampled_from(
    ["", "response", "response/status", "response/fragments", CONTENT, "response/content"]
)
PATCHES = st.fixed_dictionaries(
    {"v": ANY_JSON}, optional={"p": PATHS | ANY_JSON, "o": st.sampled_from(["SET", "APPEND", "BATCH", [], 1])}
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(PATCHES, max_size=3))
def test_any_patch_ends_in_an_outcome_that_the_listener_agrees_with(patches):
    turn = read(snapshot(fragment("Hi")), *patches, FINISHED)
    assert isinstance(turn.outcome, Lost) or turn.outcome.text == turn.standing
