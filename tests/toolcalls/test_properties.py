import json

from hypothesis import given
from hypothesis import strategies as st

from onceway._core.messages import Call, Tool
from onceway._toolcalls import render
from onceway._toolcalls.catalogue import Catalogue
from tests.corpus.load import CASES, typed
from tests.support.messages import message_of
from tests.toolcalls import invariants
from tests.toolcalls.helpers import chunks, examples, stream, verdict_of
from tests.toolcalls.writers import EVERY, M3, to_json


def object_of(fields):
    return {"type": "object", "properties": {name: {"type": kind} for name, kind in fields.items()}}


FIELDS = {"text": "string", "more": "string", "count": "integer", "flag": "boolean", "data": "array"}
SCHEMA = object_of(FIELDS)
SCHEMA["properties"]["rows"] = {"type": "array", "items": object_of({"item": "string", "size": "number"})}
CATALOGUE = Catalogue([Tool("put", parameters=SCHEMA), Tool("mcp__a-b__put", parameters=SCHEMA)])
# What a value written between tags cannot hold, since it could be the sign of a lost closer.
OWN_MARKUP = {
    "dsml": ("DSML",),
    "qwen-xml": ("<parameter=", "</parameter>"),
    "mimo": ("<parameter=", "</parameter>"),
    "seed": ("<parameter=", "</parameter>"),
    "gemma4": ("<|tool_call>", "<tool_call|>", '<|\\"|>'),
    "functiongemma": ("_function_call>", "<escape>"),
    "minimax-m2": ("<parameter name=", "<invoke name=", "</parameter>"),
    "minimax-m3": (M3,),
    "kimi-k3": ("<|open|>", "<|close|>"),
    "glm": ("<arg_key>", "<arg_value>", "</arg_value>"),
}

fragments = st.lists(st.sampled_from(invariants.FRAGMENTS), max_size=14).map("".join)
hostile = st.lists(st.sampled_from(invariants.FRAGMENTS) | st.text(max_size=5), max_size=5).map("".join)
integers = st.integers() | st.integers(-(10**60), 10**60)
scalars = st.none() | st.booleans() | integers | st.floats(allow_nan=False, allow_infinity=False) | hostile
data = st.lists(scalars | st.dictionaries(hostile, scalars, max_size=2), max_size=2)
rows = st.lists(
    st.fixed_dictionaries({}, optional={"item": hostile, "size": integers | st.just(0.5)}), max_size=2
)
fields = {
    "text": hostile,
    "more": hostile,
    "count": integers,
    "flag": st.booleans(),
    "data": data,
    "rows": rows,
}
arguments = st.fixed_dictionaries({}, optional=fields)
batches = st.lists(st.tuples(st.sampled_from(["put", "mcp__a-b__put"]), arguments), min_size=1, max_size=3)


def writable(markup, calls):
    """Without what a markup has no way to write."""

    def fits(field, value):
        if markup == "minimax-m3":  # only a schema tells its types, at any depth
            return field != "data"
        return markup != "seed" or not str(value).startswith("\n")  # which reads as layout

    return [(name, {k: v for k, v in given.items() if fits(k, v)}) for name, given in calls]


@examples(60)
@given(batches)
def test_calls_survive_every_markup_unless_a_value_holds_its_markup(batch):
    for markup, write in EVERY.items():
        calls = writable(markup, batch)
        text = write(calls)
        verdict = verdict_of(text, catalogue=CATALOGUE)
        if verdict in ("reject", "loop"):
            assert any(tag in to_json(calls) for tag in OWN_MARKUP.get(markup, ()))
        else:
            assert typed(verdict) == typed(calls)
            assert stream(chunks(text, 5), CATALOGUE) == ""


@examples(80)
@given(batches, st.booleans())
def test_any_calls_survive_each_prompt_format(calls, ascii):
    made = tuple(Call("id", name, json.dumps(given, ensure_ascii=ascii)) for name, given in calls)
    for format in ("dsml", "json-fence", "hermes"):
        (message,) = render.to_text([message_of("assistant", calls=made)], (), None, None, format)
        assert typed(verdict_of(message.text, catalogue=CATALOGUE)) == typed(calls)


@examples(3)
@given(batches)
def test_no_truncation_yields_a_changed_call(batch):
    for markup, write in EVERY.items():
        calls = writable(markup, [*batch[:1], ("put", {"count": 12, "text": "a b"})])
        text = write(calls)
        if verdict_of(text, catalogue=CATALOGUE) in ("reject", "loop"):
            continue
        for end in range(len(text)):
            verdict = verdict_of(text[:end], "stop", CATALOGUE)
            if verdict not in ("text", "reject"):
                assert typed(verdict) == typed(calls[: len(verdict)])
                assert verdict_of(text[:end], "length", CATALOGUE) == "reject"


@examples(300)
@given(fragments, st.integers(1, 9), st.sampled_from(invariants.CONTRACTS))
def test_any_mix_of_markup_keeps_the_invariants(text, size, contract):
    invariants.check(text, size, **contract)


@examples(200)
@given(st.sampled_from(CASES), st.integers(0, 600), st.integers(0, 30), hostile, st.integers(1, 9))
def test_a_damaged_case_keeps_the_invariants(case, at, lost, added, size):
    text = case["text"]
    at %= len(text) + 1
    invariants.check(text[:at] + added + text[at + lost :], size)
