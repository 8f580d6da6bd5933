"""What a Chat Completions request loses is on its receipt."""

import json

from onceway._wire import kept


def notes(*, message=(), call=(), part=(), **options):
    made = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}, **dict(call)}
    turn = [
        {"role": "user", "content": [{"type": "text", "text": "Hi", **dict(part)}]},
        {"role": "assistant", "content": None, "tool_calls": [made], **dict(message)},
        {"role": "tool", "tool_call_id": "a", "content": "ok"},
    ]
    return kept.read("chat", json.dumps({"model": "m", "messages": turn * 2, **options}).encode()).notes


def test_each_dropped_key_is_noted_once():
    assert notes(
        message={"reasoning_details": [{"type": "reasoning.text"}]},
        call={"extra_content": {"google": {}}},
        part={"cache_control": {"type": "ephemeral"}},
    ) == (
        "dropped `messages[].content[].cache_control`",
        "dropped `messages[].reasoning_details`",
        "dropped `messages[].tool_calls[].extra_content`",
    )


def test_what_an_sdk_echoes_empty_is_not_noted():
    assert notes(message={"refusal": None, "annotations": [], "audio": None}, call={"index": 0}) == ()


def test_the_notes_are_few_however_many_keys_there_are():
    assert len(notes(message={f"k{n}": 1 for n in range(1000)})) == 32
