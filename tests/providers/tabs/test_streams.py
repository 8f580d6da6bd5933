"""The parsers of GLM, Grok and Mistral, on bytes that are split anywhere."""

import pytest

from onceway._core.events import Finished, Located, Lost
from onceway._core.prompts import Cursor
from onceway._providers.tabs.exchange import Exchange
from onceway._providers.tabs.notes import Head, Note, Request
from onceway._providers.tabs.pages import PAGES
from tests.support.sites import reply
from tests.support.sites.base import encode, event
from tests.support.tabs import GlmPage, GrokPage, MistralPage
from tests.support.tabs.pages import begun, bootstrap, completion, line, patches, socket_event, socket_frames

DONE = completion(phase="done", done=True)
CREATED = socket_event("response.created", response={"id": "r"})
COMPLETED = socket_event("response.done", response={"id": "r", "status": "completed"})
OPENED = bootstrap("c", "Hi") + begun("a")
SUCCESS = patches("a", ("replace", "/generationStatus", "success"))
END = SUCCESS + b"8:null\n"
THOUGHT = {"type": "text", "text": "Hm", "_context": {"type": "reasoning"}}


def said(text, **more):
    return {"type": "text", "text": text, **more}


def chunks(*given):
    return patches("a", ("replace", "/contentChunks", list(given)))


def whole(**fields):
    return line({"result": {"modelResponse": fields}})


def events(page, body, size, request=None, parent=None):
    exchange = Exchange(PAGES[page.kind], "Hi", parent or Cursor("c"), lambda data: None)
    request = Request(*(request or page().request("c", "Hi")))
    found = list(exchange.take(Note(origin="", request=request, head=Head(200))))
    for start in range(0, len(body), size):
        if not exchange.reply.done:
            found += exchange.take(Note(origin="", data=body[start : start + size]))
    return [*found, *exchange.reply.close()]


def outcome(page, body, size=10**6, **options):
    try:
        *_, last = events(page, body, size, **options)
    except Lost:
        return "lost"
    if isinstance(last, Finished):
        return last.raw.text if last.raw.finish == "stop" else last.raw.finish
    return last.code


CASES = {
    GlmPage: [
        (completion(phase="thinking", delta_content="Hm") + completion(delta_content="日") + DONE, "日"),
        (completion(delta_content="a") + completion(phase="final", content="b", done=True).strip(), "b"),
        (completion(delta_content="a") + completion(delta_content="a", scope="new") + DONE, "a"),
        (completion(delta_content="a") + event({"type": "chat:title", "data": "T"}) + DONE, "a"),
        (completion(delta_content="a") + b"data: [DONE]\n\n", "lost"),
        (completion(delta_content="a") + completion(phase="other", edit_content="b") + DONE, "lost"),
        (completion(delta_content=["a"]) + DONE, "lost"),
        (completion(delta_content="a") + completion(error={"detail": "No."}, done=True), "upstream_failure"),
        (encode({"error": {"code": 429}}), "quota_exceeded"),
        (b"<html>\n</html>", "gateway_challenge"),
    ],
    GrokPage: [
        (line({"result": {"token": "Hm"}}) + whole(message="日").strip(), "日"),
        (whole(message="a", partial=True), "lost"),
        (whole(message="a", streamErrors=[]), "a"),
        (line({"result": {"token": "a", "streamErrors": []}}) + whole(message="a"), "a"),
        (whole(message="a", streamErrors=[{"message": "No."}]), "upstream_failure"),
        (line({"error": {"code": 8, "message": "Too many requests"}}), "quota_exceeded"),
        (line({"result": {"conversation": {"conversationId": "other"}}}) + whole(message="a"), "lost"),
        (b"<html>\n<title>Just a moment</title>\n</html>", "gateway_challenge"),
        (b"".join(b"".join(part) for part in socket_frames("r", reply("Good day", "Hm"))), "Good day"),
        (
            socket_event("response.done", response={"id": "old", "status": "completed"})
            + CREATED
            + socket_event("response.output_text.delta", delta="Hm", x_grok={"is_thinking": True})
            + socket_event("response.output_text.delta", delta="a")
            + socket_event("response.output_text.delta", delta="b", response_id="old")
            + COMPLETED,
            "a",
        ),
        (CREATED + socket_event("response.output_text.done", text="a"), "lost"),
        (CREATED + COMPLETED.replace(b"completed", b"incomplete"), "aborted"),
        (CREATED + socket_event("response.created", response={"id": "second"}) + COMPLETED, "lost"),
        (socket_event("error", error={"code": "rate_limit_exceeded"}), "quota_exceeded"),
        (CREATED + socket_event("response.grok.output", output={"stream_error": "No."}), "upstream_failure"),
        (socket_event("conversation.attached", conversation={"id": "other"}) + CREATED + COMPLETED, "lost"),
    ],
    MistralPage: [
        (OPENED + chunks(THOUGHT, said("日", _context=None), {"type": "reference"}) + END.strip(), "日"),
        (OPENED + chunks(THOUGHT) + patches("a", ("remove", "/contentChunks/0/_context")) + END, "Hm"),
        (OPENED + chunks(said("a"), said("b")) + patches("a", ("remove", "/contentChunks/0")) + END, "b"),
        (
            OPENED
            + chunks(said("a"), said("c"))
            + patches("a", ("append", ["contentChunks", 0, "text"], "b"))
            + END,
            "abc",
        ),
        (OPENED + chunks(said("a")) + patches("a", ("add", "/contentChunks/-", said("b"))) + END, "ab"),
        (OPENED + patches("a", ("append", "/content", "a")) + b'16:{"json":{"type":"chat"}}\n' + END, "a"),
        (OPENED + chunks(said("a")) + SUCCESS, "lost"),
        (OPENED + chunks(said("a")) + b"8:null\n", "lost"),
        (OPENED + chunks(said("a")) + END.replace(b"success", b"canceled"), "aborted"),
        (OPENED + patches("a", ("append", "/contentChunks/3/text", "a")) + END, "lost"),
        (OPENED + patches("a", ("move", "/content", "a")) + END, "lost"),
        (bootstrap("other", "Hi") + begun("a") + END, "lost"),
        (bootstrap("c", "Hi") + begun("a", parentId="other") + END, "lost"),
        (bootstrap("c", "Ho") + begun("a", content="a") + END, "lost"),
        (bootstrap("c", "Hi", "renamed") + begun("a", content="a", parentId="renamed") + END, "a"),
        (bootstrap("c", "Ho", "earlier") + begun("a", content="a") + END, "a"),
        (bootstrap("c", "Ho", "earlier") + begun("a", content="a", parentId="earlier") + END, "lost"),
    ],
}


@pytest.mark.parametrize(
    ("page", "body", "expected"),
    [
        pytest.param(page, *case, id=f"{page.kind}-{place}")
        for page, cases in CASES.items()
        for place, case in enumerate(cases)
    ],
)
def test_the_outcome_is_the_same_however_the_bytes_are_split(page, body, expected):
    assert {outcome(page, body, size) for size in (1, 7, len(body))} == {expected}


@pytest.mark.parametrize("page", CASES)
def test_no_part_of_a_reply_passes_for_the_whole(page):
    body, _ = CASES[page][0]
    assert {outcome(page, body[:end]) for end in range(len(body.strip()))} == {"lost"}


@pytest.mark.parametrize(
    ("echo", "expected"), [(bootstrap("c", "Hi"), "a"), (bootstrap("c", "Ho"), "lost"), (b"", "lost")]
)
def test_a_request_without_the_prompt_is_bound_by_its_echo(echo, expected):
    request = ("/api/chat", encode({"chatId": "c", "mode": "start"}))
    assert outcome(MistralPage, echo + begun("a", content="a") + END, request=request) == expected


def test_the_reply_that_was_gone_on_from_is_not_a_new_one():
    body = whole(message="a", responseId="r")
    assert Located(Cursor("c", "r")) in events(GrokPage, body, len(body))
    assert outcome(GrokPage, body, parent=Cursor("c", "r")) == "lost"


def test_a_chat_id_cannot_send_a_tab_elsewhere():
    request = GlmPage().request("../x", "Hi")
    assert outcome(GlmPage, DONE, request=request, parent=Cursor("../x")) == "lost"


def test_a_reply_past_the_limit_is_lost():
    assert outcome(GrokPage, whole(message="a" * 9 * 2**20)) == "lost"
