"""Replies as real servers send them, each read whole and byte by byte."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceway._core import limits
from onceway._core.events import Finished, Lost, Refused
from onceway._core.messages import Call, Reasoning, Text
from onceway._core.replies import RawReply, Usage
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected
from onceway._wire.chat.read_reply import ChatReply
from tests.support.upstream import DONE, USAGE, chunk, encode, event

HI, STOP = chunk({"content": "Hi"}), chunk({}, "stop")
COUNTS = Usage(10, None, 5, total_tokens=15)


def events_from(pieces, dropped=False):
    reader = BodyReader(ChatReply(Expected(tools={"read", "read_all", "write"})))
    events = [each for piece in pieces if not reader.done for each in reader.feed(piece)]
    return events + reader.close(dropped=dropped)


def read(*chunks, dropped=False):
    data = b"".join(chunks)
    *deltas, last = events_from([bytes([byte]) for byte in data], dropped)
    assert events_from([data], dropped)[-1] == last
    if not isinstance(last, Finished):
        return last
    assert "".join(each.text for each in deltas if isinstance(each, Text)) == last.raw.text
    assert "".join(each.text for each in deltas if isinstance(each, Reasoning)) == last.raw.reasoning
    return last.raw


def whole(finish="stop", **message):
    return encode({"choices": [{"message": message, "finish_reason": finish}]})


def call(index, call_id=None, name=None, arguments=None):
    delta = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return chunk({"tool_calls": [delta]})


@pytest.mark.parametrize(
    "chunks",
    [
        [HI, STOP, DONE],
        [HI, STOP],
        [HI, STOP.rstrip()],
        [(HI + STOP + DONE).replace(b"\n", b"\r\n")],
        [(HI + STOP + DONE).replace(b"data: ", b"data:")],
        [b"\xef\xbb\xbf", HI, STOP, DONE],
        [b": wait\n\n", HI, b"event: ping\ndata: {}\n\n", b"data: \n\n", b"data: ping\n\n", STOP, DONE],
        [b"event: ping\ndata: 2026-01-01\n\n", HI, STOP],
        [chunk(prompt_filter_results=[]), event({"choices": None}), HI, STOP],
        [chunk({"content": "Hi", "role": None, "tool_calls": None, "refusal": None}, "stop")],
        [chunk({"content": "Hi", "tool_calls": [], "function_call": {"name": ""}}, ""), STOP],
        [chunk({"content": "H"}, "stop"), chunk({"content": "i"}, "stop")],
        [HI, STOP, chunk({"content": ""}), DONE, chunk({"content": "late"})],
        [HI, event({"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]})],
        [chunk({"content": [{"type": "text", "text": "Hi"}]}), chunk({}, "eos")],
        [b"\n\n \r\n", whole(content="Hi")],
        [b"\xef\xbb\xbf", whole(content="Hi", tool_calls=None)],
    ],
)
def test_odd_but_legal_replies_read_as_the_plain_one(chunks):
    assert read(*chunks) == RawReply.of(finish="stop", text="Hi")


@pytest.mark.parametrize(
    "ending",
    [
        [STOP, chunk(usage=USAGE)],
        [STOP, event({"usage": USAGE})],
        [chunk({}, "stop", usage=USAGE), chunk(usage=None)],
        [chunk({}, usage={"prompt_tokens": 10, "completion_tokens": 1}), STOP, chunk({}, usage=USAGE)],
        [event({"choices": [{"delta": {}, "finish_reason": "stop", "usage": USAGE}]})],
    ],
)
def test_usage_is_found_wherever_it_comes(ending):
    assert read(HI, *ending, DONE).usage == COUNTS


@pytest.mark.parametrize(
    "junk", ["many", [1], {"prompt_tokens": -1, "completion_tokens": True}, {"total_tokens": 2**70}]
)
def test_junk_usage_is_unknown_and_costs_no_reply(junk):
    assert read(HI, chunk({}, "stop", usage=junk)) == RawReply.of(finish="stop", text="Hi")


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "Hm"},
        {"reasoning": "Hm"},
        {"reasoning": "Hm", "reasoning_content": "Hm"},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]}]},
    ],
)
def test_reasoning_is_read_under_each_of_its_names(delta):
    assert read(chunk(delta), HI, STOP) == RawReply.of(finish="stop", text="Hi", reasoning="Hm")


A, B = Call("a", "read", '{"p": 1}'), Call("b", "write", '{"p": "}"}')


@pytest.mark.parametrize(
    "deltas",
    [
        pytest.param(
            [(0, "a", "read", ""), (0, None, None, A.arguments), (1, "b", "write", B.arguments)], id="nulls"
        ),
        pytest.param(
            [(0, "a", "read"), (1, "b", "write"), (1, "", "", B.arguments), (0, "", "", A.arguments)],
            id="interleaved",
        ),
        pytest.param(
            [(0, "a", "read", A.arguments), (0, "b", "write", '{"p": "}'), (0, "", "", '"}')], id="one index"
        ),
        pytest.param(
            [(None, "a", "read", '{"p"'), (None, None, None, ": 1}"), (None, "b", "write", B.arguments)],
            id="no index",
        ),
        pytest.param(
            [(0, "a", "read", "{"), (0, "b", "write", B.arguments), (0, "a", None, '"p": 1}')],
            id="by id alone",
        ),
        pytest.param(
            [(0, "a", "read", '{"p"'), (0, "a", "read", ": 1}"), (1, "b", "write", B.arguments)],
            id="head repeated",
        ),
        pytest.param(
            [(0, "a", "read", '{"p"'), (0, "x", None, ": 1}"), (1, "b", "write", B.arguments)], id="new ids"
        ),
        pytest.param(
            [(0, "a", "re"), (0, None, "ad", A.arguments), (1, "b", "write", B.arguments)], id="split name"
        ),
        pytest.param(
            [(0, "a", "read", A.arguments), (0, "a", "read", A.arguments), (1, "b", "write", B.arguments)],
            id="summary",
        ),
    ],
)
@pytest.mark.parametrize("finish", ["stop", "tool_calls"])
def test_calls_are_put_together_however_a_server_labels_their_deltas(deltas, finish):
    assert read(*(call(*delta) for delta in deltas), chunk({}, finish)) == RawReply.of(
        finish=finish, calls=(A, B)
    )


@pytest.mark.parametrize(
    "heads", [[(0, "a"), (0, "b")], [(0, ""), (0, "")], [(0, "a"), (1, "a")], [(None, "")] * 2]
)
def test_two_equal_calls_stay_two(heads):
    calls = read(*(call(*head, "read", "{}") for head in heads), STOP).calls
    assert calls == tuple(Call(call_id, "read", "{}") for _, call_id in heads)


@pytest.mark.parametrize(
    "text", ['{ "z":1.10, "a":"\\u00e9",\n"z":1e400}', '{"p": oops', "{}{}", "", "\ud83d"]
)
def test_argument_text_is_kept_to_the_character(text):
    streamed = read(call(0, "a", "read"), *(call(0, arguments=character) for character in text), STOP)
    at_once = read(whole(tool_calls=[{"id": "a", "function": {"name": "read", "arguments": text}}]))
    assert streamed.calls == at_once.calls == (Call("a", "read", text),)


def test_arguments_given_as_an_object_keep_their_digits_and_order():
    text = '{"z": 0.10000000000000000001, "a": 123456789012345678901234567890}'
    assert read(call(0, "a", "read", "@").replace(b'"@"', text.encode()), STOP).calls[0].arguments == text


def test_an_old_style_function_call_is_a_call():
    reply = read(whole("function_call", function_call={"name": "read", "arguments": "{}"}))
    assert reply == RawReply.of(finish="tool_calls", calls=(Call("", "read", "{}"),))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(st.sampled_from("a雪\n\ud83d\ude00"), max_size=3), max_size=6))
def test_a_surrogate_pair_split_over_deltas_is_one_character_again(pieces):
    deltas = [
        chunk({"content": piece, "reasoning_content": piece}) + call(0, arguments=piece) for piece in pieces
    ]
    reply = read(call(0, "a", "read"), *deltas, STOP)
    expected = json.loads(json.dumps("".join(pieces)))
    assert (reply.text, reply.reasoning, reply.calls[0].arguments) == (expected,) * 3


def test_deltas_that_arrive_together_become_one_event():
    data = chunk({"reasoning_content": "Hm"}) * 3 + HI * 3
    assert BodyReader(ChatReply(Expected())).feed(data) == [Reasoning("HmHmHm"), Text("HiHiHi")]


@pytest.mark.parametrize("dropped", [False, True])
@pytest.mark.parametrize("data", [HI + call(0, "a", "read", "{}") + STOP.rstrip(), whole(content="Hi")])
def test_a_reply_cut_anywhere_before_its_finish_is_lost(data, dropped):
    for length in range(len(data)):
        with pytest.raises(Lost):
            events_from([data[:length]], dropped)
    assert events_from([data], dropped)[-1].raw.finish == "stop"


@pytest.mark.parametrize(
    "chunks",
    [
        [HI, DONE],
        [DONE],
        [HI, b"data: {broken\n\n", STOP],
        [HI, chunk({"content": 5}), STOP],
        [HI, HI.replace(b"Hi", b"\xff"), STOP],
        [whole(None, content="Hi")],
        [b"{}"],
        [b"[]"],
        [b"<html>Sign in</html>"],
    ],
)
def test_no_finish_is_invented_and_no_unreadable_chunk_skipped(chunks):
    with pytest.raises(Lost):
        read(*chunks)


def test_a_drop_loses_a_reply_only_if_output_followed_its_finish():
    assert read(HI, STOP, b'data: {"usa', dropped=True) == RawReply.of(finish="stop", text="Hi")
    with pytest.raises(Lost):
        read(STOP, HI, dropped=True)


def test_a_later_stop_mends_no_cut():
    assert read(HI, chunk({}, "length"), STOP).finish == "length"


@pytest.mark.parametrize(
    "chunks",
    [
        [HI, event({"error": {"message": "No."}})],
        [HI, STOP, event({"error": "No."}), DONE],
        [HI, b'event: error\ndata: {"message": "No."}\n\n', STOP],
        [HI, b"event: error\ndata: No.\n\n"],
        [HI, event({"object": "error", "message": "No."})],
        [HI, event({"choices": [{"delta": {}, "finish_reason": "error", "error": {"message": "No."}}]})],
        [b'error: {"message": "No."}\n\n'],
        [HI, b'error: {"message": "No."}\n\n', DONE],
        [encode({"error": {"message": "No."}})],
        [encode({"detail": "No."})],
    ],
)
def test_an_error_inside_a_200_is_an_abnormal_end(chunks):
    reply = read(*chunks)
    assert (reply.finish, reply.detail) == ("error", "No.")


def test_an_overflow_inside_a_200_is_a_refusal_only_before_any_output():
    overflow = event({"error": {"message": "prompt is too long"}})
    assert read(overflow) == Refused("context_length_exceeded", "prompt is too long")
    assert read(HI, overflow).finish == "error"


def test_a_second_choice_and_a_wrong_role_are_left_for_the_judge():
    other = event({"choices": [{"index": 1, "delta": {"content": "Other"}}]})
    assert read(HI, other, STOP) == RawReply.of(finish="stop", text="Hi", choices=2)
    assert read(encode({"choices": [{"message": {}, "finish_reason": "stop"}] * 2})).choices == 2
    assert read(whole(role="user", content="Hi")).role == "user"


@pytest.mark.parametrize(
    "piece", [chunk({"content": "雪" * 10}), chunk({"reasoning": "x" * 30}), call(0, arguments="x" * 30)]
)
def test_a_reply_past_the_size_limit_is_lost(monkeypatch, piece):
    monkeypatch.setattr(limits, "REPLY_BYTES", 300)
    assert read(piece * 7, STOP).finish == "stop"
    with pytest.raises(Lost, match="larger"):
        events_from([piece] * 11 + [STOP])
