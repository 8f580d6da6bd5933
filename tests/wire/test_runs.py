"""Reading chunks as one changes nothing but the time that it takes."""

import pytest

from onceway._core.events import Relayed
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected
from onceway._wire.chat.read_reply import ChatReply
from tests.support.upstream import DONE, chunk, event

PIECES = ["a", '"b"', "\\", "é\n", '","x":"', "", "😀"]
CALL = chunk({"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f", "arguments": ""}}]})


def arguments(piece, **more):
    return chunk({"tool_calls": [{"index": 0, "function": {"arguments": piece, **more}}]})


def read(reads):
    reader = BodyReader(ChatReply(Expected(tools=["f"], relay=True)))
    said = [each for data in reads for each in reader.feed(data)]
    raw = reader.close()[-1].raw
    relayed = [each for one in said if isinstance(one, Relayed) for each in one.events.events]
    return (raw.text, raw.reasoning, [call.plain for call in raw.calls]), relayed


@pytest.mark.parametrize(
    ("make", "is_joined"),
    [
        (lambda piece: chunk({"content": piece}), True),
        (lambda piece: chunk({"role": "assistant", "content": None, "reasoning_content": piece}), True),
        (lambda piece: chunk({"content": piece, "reasoning": "same"}), False),
        (lambda piece: chunk({"content": piece}, obfuscation=piece), False),
        (lambda piece: chunk({"content": f"{piece}\ud83d"}), False),
        (lambda piece: chunk({"novelty": {"content": piece}, "content": "same"}), False),
        (lambda piece: chunk({"content": piece, "reasoning_details": [{"text": "x"}]}), False),
        (lambda piece: event({"choices": [{"delta": {"content": piece}, "logprobs": {"n": 1}}]}), False),
        (arguments, False),
        (lambda piece: arguments(piece, name="f"), False),
    ],
)
def test_a_run_says_what_its_chunks_say(make, is_joined):
    chunks = [*map(make, PIECES), CALL, *map(make, PIECES), chunk({}, "tool_calls"), DONE]
    (apart, many), (together, few) = read(chunks), read([b"".join(chunks)])
    assert together == apart
    assert len(few) == 2 if is_joined else few == many
