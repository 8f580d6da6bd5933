import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core.events import Lost
from onceway._core.prompts import Cursor
from onceway._core.replies import Usage
from onceway._providers.sites.line import TRAILER_SECONDS
from onceway._providers.sites.qwen.stream import Stream
from tests.support.clock import until
from tests.support.sites import QwenSite, sign_in, wire
from tests.support.sites.base import event
from tests.support.sites.driver import ANY_JSON, NAME, driving, read_both_ways, settings_of
from tests.support.sites.qwen import NOTICE, created, delta, tool_loop

CREATED, END = created("c", "r"), delta("r", status="finished")


def read(*events):
    return read_both_ways(lambda: Stream(Cursor("c", "parent")), b"".join(events))


GOOD_DAY = {
    "the last frame carries text": [CREATED, delta("r", "Good"), delta("r", " day", status="finished")],
    "no phase, or final": [CREATED, delta("r", "Good", None), delta("r", " day", "final"), END],
    "thinking ends first": [CREATED, delta("r", "Hm", "think", "finished"), delta("r", "Good day"), END],
    "a finish reason": [CREATED, delta("r", "Good day", finish_reason="stop"), b"data: [DONE]\n\n"],
    "a second candidate": [
        created("c", "other", 1),
        created("c", "r", 0),
        delta("other", "Bad", status="finished"),
        delta("r", "Good"),
        event({"response.stopped": {"response_id": "other"}}),
        delta("r", " day"),
        END,
    ],
    "the whole text in the last frame": [
        CREATED,
        delta("r", "Good day"),
        delta("r", "Good day", status="finished"),
    ],
    "the whole text with a finish reason": [
        CREATED,
        delta("r", "Good day"),
        delta("r", "Good day", finish_reason="stop"),
    ],
    "the whole text after the end": [CREATED, delta("r", "Good day"), END, delta("r", "Good day")],
}


@pytest.mark.parametrize("events", GOOD_DAY.values(), ids=GOOD_DAY)
def test_deltas_build_the_answer(events):
    turn = read(*events)
    assert (turn.outcome.finish, turn.outcome.text, turn.standing) == ("stop", "Good day", "Good day")
    assert (turn.cursor, turn.outcome.usage) == (Cursor("c", "r"), Usage(input_tokens=8, output_tokens=2))


@pytest.mark.parametrize(
    "deltas",
    [
        ["ha", "ha", "haha"],
        ["print(1)", "\n", "print(1)\n"],
        ["same words ", "same words "],
        [f"It said: {NOTICE}"],
    ],
)
def test_text_that_only_looks_like_a_repeat_or_the_notice_stays(deltas):
    assert read(CREATED, *(delta("r", each) for each in deltas), END).outcome.text == "".join(deltas)


@pytest.mark.parametrize(("last", "text"), [("OK", "OK"), ("K", "OKK"), ("OK!", "OKOK!")])
def test_the_last_frame_is_a_repeat_only_if_it_holds_exactly_the_whole_text(last, text):
    turn = read(CREATED, delta("r", "O"), delta("r", "K"), delta("r", last, status="finished"))
    assert (turn.outcome.text, turn.standing) == (text, text)


@pytest.mark.parametrize("status", ["typing", "finished"])
def test_the_notice_is_known_when_it_comes_twice(status):
    turn = read(CREATED, delta("r", NOTICE), delta("r", NOTICE, status=status), END)
    assert (turn.outcome.code, turn.standing) == ("quota_exceeded", "")


UNKNOWN = {
    "only thinking ends": [CREATED, delta("r", "Hm", "think", "finished"), b"data: [DONE]\n\n"],
    "another chat": [created("d", "r"), delta("r", "Hi"), END],
    "the parent's id": [created("c", "parent"), delta("parent", "Hi", status="finished")],
    "no id": [delta(None, "Hi", status="finished")],
    "a stranger's delta": [CREATED, delta("other", "Hi"), END],
    "an unmarked delta among two candidates": [CREATED, created("c", "other", "1"), delta(None, "Hi"), END],
    "text after the ending": [CREATED, delta("r", "Hi"), END, delta("r", "!")],
    "text in a new phase": [CREATED, delta("r", "Hi", "reply"), END],
    "text in a new field": [
        CREATED,
        event({"choices": [{"delta": {"text": "Hi"}}], "response_id": "r"}),
        END,
    ],
    "a new event": [CREATED, event({"response.text": "Hi"}), END],
}


@pytest.mark.parametrize("events", UNKNOWN.values(), ids=UNKNOWN)
def test_what_is_not_understood_is_never_an_answer(events):
    assert isinstance(read(*events).outcome, Lost)


@pytest.mark.parametrize(
    "frames",
    [
        tool_loop("read", "answer", "Tool read does not exists."),
        tool_loop("search_web", None, "Tool search_web does not exists."),
        tool_loop("read", "think", "Tool read does not exists."),
        tool_loop("read", "answer", "Tool read does not exists.")[:1],
        tool_loop("read", "answer", "Tool read does not exists.")[2:],
        [{"choices": [{"delta": {"role": "function", "content": "No."}}]}],
        [{"choices": [{"delta": {"tool_calls": [{"function": {"name": "read"}}]}}]}],
    ],
)
@pytest.mark.parametrize("before", [b"", delta("r", "Reading.", status="finished")])
def test_a_call_that_the_site_answered_in_the_clients_place_withdraws_the_reply(before, frames):
    turn = read(CREATED, before, *map(event, frames), delta("r", "I have no tools."), END)
    assert (turn.outcome.finish, turn.outcome.text, turn.standing) == ("site_tool", "", "")


@pytest.mark.parametrize("phase", ["web_search", "answer", "image_gen"])
def test_what_a_tool_of_the_sites_answers_is_never_the_models_text(phase):
    ran = map(event, tool_loop("web_search", phase, "Found."))
    assert read(CREATED, delta("r", "Good"), *ran, delta("r", " day"), END).outcome.text == "Good day"


@pytest.mark.parametrize("form", [b"%s", b'{"success":false,"data":%s}', b'data: {"error":%s}\n\n'])
def test_a_deleted_chat_is_known_in_every_form(form):
    assert read(form % b'{"code":"CHAT_NOT_FOUND"}').outcome.code == "chat_missing"


def test_a_stopped_reply_keeps_no_text():
    turn = read(CREATED, delta("r", "Hi"), event({"response.stopped": {"response_id": "r"}}))
    assert (turn.outcome.finish, turn.outcome.text, turn.standing) == ("aborted", "", "")


def test_an_error_after_the_ending_still_counts():
    turn = read(CREATED, delta("r", "Hi"), END, event({"error": {"code": "data_inspection_failed"}}))
    assert (turn.outcome.code, turn.standing) == ("upstream_failure", "")


DELTAS = st.dictionaries(st.sampled_from(["content", "phase", "status", "extra"]), ANY_JSON)
FRAMES = DELTAS.map(lambda each: {"choices": [{"delta": each}]}) | st.dictionaries(
    st.sampled_from(["choices", "response.created", "response.stopped", "error", "usage"]), ANY_JSON
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(FRAMES, max_size=3))
def test_any_frame_ends_in_an_outcome_that_the_listener_agrees_with(frames):
    turn = read(CREATED, *map(event, frames), END)
    assert isinstance(turn.outcome, Lost) or getattr(turn.outcome, "text", "") == turn.standing


async def test_a_body_that_stays_open_after_the_ending_is_not_waited_for(tmp_path):
    async with QwenSite() as site, driving(site, tmp_path) as driver:
        sign_in(tmp_path, NAME, site)
        site.script(lambda it: wire(created(it.conversation, "r"), delta("r", "Hi"), END, end="open"))
        asking = asyncio.create_task(driver.ask())
        await until(lambda: driver.clock.waiting_for(TRAILER_SECONDS))
        driver.clock.advance(TRAILER_SECONDS)
        assert (await asking).outcome.text == "Hi"
        assert len(site.requests) == 2


def test_renewal_goes_to_the_sites_own_host_only_with_the_sites_own_origin():
    assert settings_of("qwen-web").renewal_url.startswith("https://auth.qwen.ai/")
    assert settings_of("qwen-web", base_url="http://127.0.0.1:9").renewal_url.startswith(
        "http://127.0.0.1:9/"
    )
    with pytest.raises(ValueError, match="auth_url"):
        settings_of("qwen-web", auth_url="http://auth.example")
