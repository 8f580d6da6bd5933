"""Reading a run of deltas as one changes neither the reply nor what a client is given."""

import json
import random

import pytest

from onceway._core.events import Lost, Relayed
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected
from onceway._wire.known import BY_NAME

PIECES = ["a", '"b"', "\\", "é\n", " ", "", "😀", "\u2028"] * 6 + ["\ud83d", "\ude00", None, 7]


def named(kind, **fields):
    return kind, {"type": kind, **fields}


def messages(chance):
    yield named("message_start", message={"content": []})
    for index, kind in enumerate(["thinking", "text", "tool_use"]):
        block = {"type": kind, kind: ""} | ({"id": "a", "name": "f"} if kind == "tool_use" else {})
        yield named("content_block_start", index=index, content_block=block)
        delta, name = ("input_json_delta", "partial_json") if kind == "tool_use" else (f"{kind}_delta", kind)
        for _ in range(12):
            more = chance.choice([{}] * 9 + [{"signature": "s"}, {"citation": {}}])
            at = chance.choice([index] * 9 + [0])
            yield named(
                "content_block_delta", index=at, delta={"type": delta, name: chance.choice(PIECES)} | more
            )
        yield named("content_block_stop", index=index)
    yield named("message_delta", delta={"stop_reason": "tool_use"})
    yield named("message_stop")


def responses(chance):
    yield named("response.created", response={})
    for kind in ("reasoning_summary_text", "output_text", "output_text", "function_call_arguments"):
        yield named("response.output_item.added", item={"type": "message"})
        for number in range(12):
            at = {"item_id": "a", "summary_index": number // 5, "sequence_number": number}
            yield named(f"response.{kind}.delta", **at, delta=chance.choice(PIECES[:-2]))
    yield named("response.completed", response={})


def gemini(chance):
    for number in range(30):
        part = {"text": chance.choice(PIECES)} | ({"thought": True} if number < 10 else {})
        part |= chance.choice([{}] * 19 + [{"thoughtSignature": "abcd"}])
        more = chance.choice([{}] * 19 + [{"groundingMetadata": {"webSearchQueries": [str(number)]}}])
        counts = {chance.choice(["promptTokenCount", "candidatesTokenCount"]): number}
        yield "", {"candidates": [{"content": {"parts": [part]}, **more}], "usageMetadata": counts}
    yield "", {"candidates": [{"finishReason": "STOP"}], "modelVersion": "m"}


def written(chance, name, value):
    text = json.dumps(value, ensure_ascii=False, indent=chance.choice([None] * 19 + [0]))
    lines = [*([f"event: {name}"] if name else []), *(f"data: {line}" for line in text.split("\n"))]
    return "\n".join([*lines, "", ""]).encode(errors="backslashreplace")


def read(wire, reads, relay):
    reader = BodyReader(BY_NAME[wire].api.reply_builder(Expected(tools=["f"], relay=relay)))
    try:
        said = [each for data in reads for each in reader.feed(data)] + reader.close()
    except Lost as lost:
        return str(lost), 0
    relayed = [each for one in said if isinstance(one, Relayed) for each in one.events.events]
    return (said[-1], relayed), reader.reply.chunks


@pytest.mark.parametrize("relay", [True, False])
@pytest.mark.parametrize("stream", [messages, responses, gemini])
def test_a_stream_reads_the_same_at_once_and_event_by_event(stream, relay):
    spared = 0
    for chance in map(random.Random, range(30)):
        events = [written(chance, *each) for each in stream(chance)]
        apart, many = read(stream.__name__, events, relay)
        together, few = read(stream.__name__, [b"".join(events)], relay)
        assert together == apart
        spared += many - few
    assert spared > 200
