"""Replays what four small models really wrote, turn by turn."""

import json

from onceway._core.messages import Call, Tool
from onceway._core.replies import RawReply
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Accepted, Contract, judge
from tests.corpus.load import lines
from tests.toolcalls.helpers import chunks, stream

FIELDS = {"read_source": ["source_id"], "create_card": ["title", "excerpt"]}
TURNS = [(run["mode"], turn) for run in lines("small-model-output.jsonl") for turn in run["turns"]]


def tool(name, fields):
    properties = {field: {"type": "string"} for field in fields}
    return Tool(
        name, parameters={"properties": properties, "required": fields, "additionalProperties": False}
    )


CATALOGUE = Catalogue([tool(name, fields) for name, fields in FIELDS.items()])


def raw_of(mode, turn):
    if mode != "server-tools":
        return RawReply.of(finish=turn["finish"], text=turn["raw"])
    message = json.loads(turn["raw"])
    calls = tuple(Call(call["id"], **call["function"]) for call in message.get("tool_calls", ()))
    return RawReply.of(finish=turn["finish"], text=message["content"], calls=calls)


def released_calls(raw):
    verdict = judge(raw, Contract(decode_text=True), CATALOGUE, seed="seed")
    if not isinstance(verdict, Accepted):
        return ()
    assert verdict.reply.text.startswith(stream(chunks(raw.text, 3), CATALOGUE))
    for call in verdict.reply.calls:
        arguments = json.loads(call.arguments)
        assert sorted(arguments) == sorted(FIELDS[call.name])
        assert all(isinstance(value, str) for value in arguments.values())
    return verdict.reply.calls


def test_every_sound_call_is_released_and_no_other():
    for mode, turn in TURNS:
        raw = raw_of(mode, turn)
        calls = released_calls(raw)
        if mode.startswith("json"):
            assert not calls  # bare JSON is no envelope
        elif turn["error"] is None and raw.finish != "length" and (raw.calls or "<tool_call>" in raw.text):
            assert calls, raw


def test_bare_json_within_tags_gives_a_valid_call_or_none():
    texts = [turn["raw"] for mode, turn in TURNS if mode.startswith("json")]
    released = [
        released_calls(RawReply.of(finish="stop", text=f"<tool_call>\n{text}\n</tool_call>"))
        for text in texts
    ]
    assert any(released)
    assert not all(released)
