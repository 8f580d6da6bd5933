"""The parsers of GLM, Grok and Mistral, on bytes that are split anywhere."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core.events import Finished, Located, Lost
from onceway._core.messages import Reasoning
from onceway._core.prompts import Cursor
from onceway._providers.account import Sent
from onceway._providers.tabs.exchange import Exchange
from onceway._providers.tabs.notes import Head, Note, Request
from onceway._providers.tabs.pages import PAGES
from tests.support.sites import reply
from tests.support.sites.base import encode, event
from tests.support.sites.kimi import frame
from tests.support.tabs import GlmPage, GrokPage, KimiPage, MistralPage, QwenPage
from tests.support.tabs.pages import (
    begun,
    bootstrap,
    completion,
    glm_block,
    line,
    patches,
    socket_event,
    socket_frames,
    units,
)

DONE = completion(phase="done", done=True)
CREATED = socket_event("response.created", response={"id": "r"})
COMPLETED = socket_event("response.done", response={"id": "r", "status": "completed"})
OPENED = bootstrap("c", "Hi") + begun("a")
SUCCESS = patches("a", ("replace", "/generationStatus", "success"))
END = SUCCESS + b"8:null\n"
THOUGHT = {"type": "text", "text": "Hm", "_context": {"type": "reasoning"}}


OPENER = '<details type="reasoning" done="'
THINKING = completion(phase="thinking", delta_content=f'{OPENER}false">\n> Hm')
DETAILS = "<details>\n<summary>More</summary>\n</details>\nEnd"


def more(text, phase="answer"):
    return completion(phase=phase, delta_content=text)


def edit(index, text, phase="other"):
    return completion(phase=phase, edit_index=index, edit_content=text)


def closing(text, thought="Hm", phase="answer"):
    return edit(len(OPENER), f'true">\n> {thought}\n</details>\n{text}', phase)


def on_socket(*given, **fields):
    return b"".join(b"".join(part) for part in socket_frames("r", reply(*given, **fields)))


def said(text, **more):
    return {"type": "text", "text": text, **more}


def chunks(*given):
    return patches("a", ("replace", "/contentChunks", list(given)))


def whole(**fields):
    return line({"result": {"modelResponse": fields}})


def events(page, body, size, request=None, parent=None, tools=False):
    exchange = Exchange(
        PAGES[page.kind],
        "Hi",
        Sent("", "", parent or Cursor("c"), None, tools_in_text=tools),
        lambda data: None,
    )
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
        (THINKING + closing("Good") + more(" day") + DONE, "Good day"),
        (THINKING + closing("Go") + more("od") + edit(59, " day") + DONE, "Good day"),
        (THINKING + closing("Good", phase="thinking") + more(" day") + DONE, "Good day"),
        (THINKING + more("\n</details>\n", "thinking") + more("Good day") + DONE, "Good day"),
        (THINKING + more("\n</det") + more("ails>\nGood day") + DONE, "Good day"),
        (THINKING + closing("Good day", "A draft\n> </details>\n> of a call") + DONE, "Good day"),
        (THINKING + closing(DETAILS) + DONE, DETAILS),
        (THINKING + more(DETAILS) + DONE, DETAILS),
        (more(DETAILS + glm_block("quoted")) + DONE, DETAILS + glm_block("quoted")),
        (THINKING + closing("  indented\n") + DONE, "  indented\n"),
        (completion(content=f'{OPENER}true">\n> Hm\n</details>\nGood') + more(" day") + DONE, "Good day"),
        (more("Good") + edit(4, " day") + DONE, "Good day"),
        (more("Good") + more(" day", "other") + DONE, "Good day"),
        (more("Hm", "thinking") + more("Good night") + edit(6, " day") + DONE, "Good day"),
        (more("Good day!") + edit(8, "") + DONE, "Good day"),
        (more("😀😀 night") + edit(5, "day") + DONE, "😀😀 day"),
        (more("😀") + edit(1, "\ude42") + DONE, "🙂"),
        (THINKING + closing("Go", "😀") + edit(57, "od") + DONE, "Good"),
        (edit(0, glm_block("search"), "tool_call") + more("\n") + THINKING + more("Hi") + DONE, "Hi"),
        (edit(0, glm_block("search")[:-1], "tool_call") + more("Hi") + DONE, "lost"),
        (THINKING + edit(len(OPENER), 'true">\n> Hm, Good') + DONE, "lost"),
        (more("Good") + edit(5, "day") + DONE, "lost"),
        (more("Good") + edit(-1, "day") + DONE, "lost"),
        (more("Good") + more(" day", "new") + DONE, "lost"),
        (more("Good") + DONE + edit(4, " day"), "lost"),
        (more("Good") + DONE + more(" day")[:-9], "lost"),
        (more("Good") + DONE + edit(0, "Good") + b"data: [DONE]", "Good"),
        (more("Good") + DONE + completion(error={"detail": "No."}), "upstream_failure"),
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
        (whole(message="Good") + whole(message="Good day"), "lost"),
        (whole(message="a") + line({"result": {"title": {"newTitle": "A title"}}}), "a"),
        (whole(message="a") + line({"error": {"message": "No."}}), "upstream_failure"),
        (on_socket("Good day", "Hm"), "Good day"),
        (on_socket("Good") + on_socket(" day").splitlines()[1], "lost"),
        (on_socket("Good") + socket_event("response.content_part.done", part={"text": "Good"}), "Good"),
        (on_socket("Good") + socket_event("conversation.title.updated", title="A title"), "Good"),
        (CREATED + socket_event("response.new", text="Good") + COMPLETED, "lost"),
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
        (OPENED + chunks(said("a"), {"type": "markdown", "text": "b"}) + END, "lost"),
        (OPENED + chunks(said("a")) + patches("a", ("append", "/body", "b")) + END, "lost"),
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


TOOL_CALL = {"type": "tool_call", "name": "web_search"}
RAN_A_TOOL = [
    (GlmPage, edit(0, glm_block("run"), "tool_call") + edit(0, "Done") + DONE),
    (GlmPage, edit(0, glm_block("run")) + more("Done") + DONE),
    (GlmPage, more("{}", "tool_call") + more("Done") + DONE),
    (GrokPage, on_socket("Done", tool="code")),
    (GrokPage, on_socket("Done", tool="search")),
    (GrokPage, line({"result": {"codeExecutionResult": {"exitCode": 0}}}) + whole(message="Done")),
    (GrokPage, line({"result": {"messageTag": "tool_usage_card", "token": "x"}}) + whole(message="Done")),
    (MistralPage, OPENED + chunks(TOOL_CALL) + chunks(said("Done")) + END),
    (MistralPage, bootstrap("c", "Hi") + begun("a", contentChunks=[TOOL_CALL, said("Done")]) + END),
]


@pytest.mark.parametrize(("page", "body"), RAN_A_TOOL, ids=range(len(RAN_A_TOOL)))
def test_any_sign_of_the_sites_own_tool_withdraws_a_reply_that_had_the_clients(page, body):
    assert {outcome(page, body, size, tools=True) for size in (1, len(body))} == {"site_tool"}
    assert outcome(page, body) == "Done"


@pytest.mark.parametrize(
    ("page", "body"),
    [
        (
            GlmPage,
            encode({"messages": [{"role": "user", "content": "Hi"}], "features": {"web_search": True}}),
        ),
        (
            QwenPage,
            encode(
                {"messages": [{"role": "user", "content": "Hi", "feature_config": {"auto_search": True}}]}
            ),
        ),
        (
            KimiPage,
            frame(
                {
                    "message": {"blocks": [{"text": {"content": "Hi"}}]},
                    "tools": [{"type": "TOOL_TYPE_SEARCH"}],
                }
            ),
        ),
    ],
    ids=["glm", "qwen", "kimi"],
)
def test_the_tabs_own_switch_turns_the_search_on(page, body):
    site = page()
    site._new_chat("c", "alice")
    site.script(reply("Done", tool="search"), reply("Done", tool="code"))
    streams = [b"".join(site._answer("c", "Hi")[0].chunks) for _ in range(2)]
    found = [outcome(page, each, request=(page.path, body), tools=True) for each in streams]
    assert found == ["Done", "site_tool"]


EDITS = st.lists(
    st.tuples(st.none() | st.floats(0, 1), st.text("a😀\n>é", min_size=1, max_size=4)), max_size=6
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(EDITS)
def test_glms_answer_is_what_the_page_would_show(changes):
    start = units(f'{OPENER}true">\n> 😀\n</details>\n')
    body, shown = THINKING + closing("", "😀"), ""
    for part, text in changes:
        shown = shown if part is None else shown[: int(part * len(shown))]
        body += more(text) if part is None else edit(start + units(shown), text)
        shown += text
    assert outcome(GlmPage, body + DONE) == shown


@pytest.mark.parametrize("size", [1, 3, 100])
def test_glms_reasoning_streams_without_the_pages_markup(size):
    thought = f'{OPENER}false">\n> One\n> \n> <b> > two'
    body = b"".join(more(thought[n : n + size], "thinking") for n in range(0, len(thought), size))
    *earlier, last = events(GlmPage, body + closing("Hi", "One\n> \n> <b> > two.") + DONE, 10**6)
    streamed = "".join(each.text for each in earlier if isinstance(each, Reasoning))
    assert streamed == last.raw.reasoning == "One\n\n<b> > two."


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
