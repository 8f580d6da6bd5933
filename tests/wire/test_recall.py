"""What a server remembers of earlier requests changes nothing but its speed."""

import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from onceway._core import jsonio, keys, limits
from onceway._core.errors import Stop
from onceway._core.prompts import Prompt
from onceway._wire.chat.read_request import read
from onceway._wire.chat.request_cache import Reader
from onceway._wire.chat.write_request import ChatRequests
from onceway._wire.quirks import Quirks


def said(role, content, **more):
    return {"role": role, "content": content, **more}


def turn(call_id, result="ok", arguments="{}", between=()):
    call = {"id": call_id, "type": "function", "function": {"name": "f", "arguments": arguments}}
    return [said("assistant", None, tool_calls=[call]), *between, said("tool", result, tool_call_id=call_id)]


def nested(levels):
    return json.loads("[" * levels + "]" * levels)


def body(messages, **options):
    return json.dumps({"model": "m", "messages": messages, **options}).encode()


def outcome(reading, trail, encoder, data):
    """As text, since 1, 1.0 and true are equal."""
    try:
        request = reading(data, {}).request
    except Stop as stop:
        return str(stop)
    prompt = Prompt(model="m", messages=request.messages, tools=request.tools, options=request.options)
    converted = jsonio.dumps(encoder(prompt).fields)
    forwarded = json.loads(jsonio.dumps(encoder(structs.replace(prompt, original=request.original)).fields))
    return repr(structs.replace(request, original=None)), trail(request.messages), converted, repr(forwarded)


def assert_alike(bodies):
    reader, trails, encoder = Reader(), keys.HistoryDigests(), ChatRequests(Quirks())
    for data in [body(OPENING)] * 3 + list(bodies):
        remembered = outcome(reader.read, lambda messages: trails.of(messages, 9000).trail, encoder, data)
        assert remembered == outcome(read, keys.trail, ChatRequests(Quirks()), data)


OPENING = [said("developer", "Be brief. " * 500), said("user", "Go"), *turn("a")]
IMAGE = said("user", [{"type": "image_url", "image_url": {"url": "data:,x"}}])
RUNS = [
    *(turn("b", arguments={"n": one}) for one in (1, 1.0, True)),
    turn("b", "naïve →"),
    turn("c", "naïve →"),
    turn("c", "clipped \ud83d"),
    turn("d", between=[said("user", "Wait")]),
    turn("e")[:1],
    turn("e")[1:],
    [IMAGE],
    *([said("user", [{"type": "image_url", "image_url": {"url": "x"}, "n": one}])] for one in (1, True)),
    [said("user", "Go")],
    [said("assistant", "Go")],
    [said("assistant", "Go", reasoning_content="Hm")],
    [said("user", "Go", cache_control={"type": "ephemeral"})],
    [said("user", "Go", **{f"key{n}": 1 for n in range(40)})],
    *([said("user", "Go", deep=nested(limits.NESTING - above))] for above in (2, 3)),
    [said("nobody", "Go")],
    [7],
]
OPTIONS = [
    {},
    {"logprobs": True, "stop": ["a"], "seed": 10**30},
    {"tools": [{"function": {"name": "f", "parameters": {"type": "object"}}}]},
    *({"tools": [{"function": {"name": "f", "parameters": {"const": one}}}]} for one in (1, 1.0, True)),
    *({"tools": value} for value in ([], None, {}, "f", [7], [{"function": {"name": "f"}}] * 2)),
    *({"tools": [{"function": {"name": "f"}, "x": nested(limits.NESTING - above)}]} for above in (2, 3)),
    {"messages": "none"},
    {"messages": [], "padding": "x" * 5000},
    {"temperature": float("nan")},
    {"stop": [float("inf")]},
    *({"deep": nested(limits.NESTING - above)} for above in (0, 1)),
    *({"deep": {"in": nested(limits.NESTING - above)}} for above in (1, 2)),
]
EDITS = st.tuples(st.integers(0, 2), st.sampled_from(RUNS), st.just({}) | st.sampled_from(OPTIONS))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(EDITS, min_size=2, max_size=8))
def test_any_run_of_requests_reads_as_each_does_alone(edits):
    runs, bodies = [], []
    for undone, run, options in edits:
        runs = [*runs[: max(len(runs) - undone, 0)], run]
        messages = [*OPENING, *(message for each in runs for message in each)]
        bodies.append(json.dumps({"model": "m", "messages": messages} | options).encode())
    assert_alike(bodies)


def test_any_ending_after_any_other_reads_as_it_does_alone():
    assert_alike(body(OPENING + run) for first in RUNS for second in RUNS for run in (first, second))


def test_any_options_after_any_others_read_as_they_do_alone():
    document = {"model": "m", "messages": OPENING}
    pairs = (each for first in OPTIONS for second in OPTIONS for each in (first, second))
    assert_alike(json.dumps(document | options).encode() for options in pairs)


@pytest.mark.parametrize("damage", [b"\xff", b"\\x", b"\n", b'"', b"\\ud83d"])
@pytest.mark.parametrize("word", [b"brief", b"Again", b"model"])
def test_damage_is_found_wherever_it_is(word, damage):
    good = body([*OPENING, said("user", "Again")])
    assert_alike([good, good.replace(word, word + damage, 1), good[:-1], b"\xef\xbb\xbf" + good, good])


def test_a_message_is_read_once():
    reader, data = Reader(), body([*OPENING, IMAGE])
    *_, first, second = (reader.read(data, {}).request for _ in range(4))
    assert second.messages == read(data, {}).request.messages
    assert second.messages[0] is first.messages[0]


def test_a_request_like_none_before_it_is_not_kept():
    reader, data = Reader(), body(OPENING)
    assert reader.read(data, {}).request.messages[0] is not reader.read(data, {}).request.messages[0]


def test_the_conversation_that_was_quiet_longest_is_forgotten():
    a, b, c = (body([OPENING[0], said("user", name), *OPENING[1:]]) for name in "abc")
    reader = Reader(budget=3 * len(a))
    firsts = [reader.read(data, {}).request.messages[1] for data in (c, c, a, b, a, c, a, b)][2:]
    assert firsts[4] is firsts[0]
    assert firsts[5] is not firsts[1]


def test_room_grows_only_for_conversations_that_come_back():
    bodies = [body([OPENING[0], said("user", str(number)), *OPENING[1:]]) for number in range(10)]
    reader = Reader()
    rounds = [[reader.read(data, {}).request.messages[1] for data in bodies] for _ in range(5)]
    assert rounds[1][5] is not rounds[0][5]
    assert all(now is before for now, before in zip(rounds[4], rounds[3], strict=True))


@pytest.mark.parametrize("rest", [[said("user", "😀" + "x" * 20_000)], [said("user", "")] * 100])
def test_memory_stays_within_a_multiple_of_the_budget(rest):
    budget = 128 * limits.KIB
    reader, trails = Reader(budget), keys.HistoryDigests(budget)
    tracemalloc.start()
    try:
        for number in [*range(20)] * 3:
            data = body([OPENING[0], said("user", str(number)), *OPENING[1:], *rest])
            trails.of(reader.read(data, {}).request.messages, len(data))
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert budget < held < 7 * budget
