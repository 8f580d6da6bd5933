"""The adapter, on the real runtime."""

import json
from contextlib import aclosing
from pathlib import Path

import jsonschema_rs
import pytest

from fuzz.models import FIELDS, file_of
from onceway._core.errors import Problem
from onceway._core.events import Lost
from onceway._core.messages import Text, Tool, ToolChoice
from onceway._providers import local
from onceway._providers.local import header
from onceway._providers.prepare import Preparable
from onceway._toolcalls import render
from tests.support.api_adapters import FakeGate, events_of, outcome, prompt, started, user
from tests.support.clock import until
from tests.support.world import World

SHORT = {"max_tokens": 8}


@pytest.fixture
async def model(tiny):
    async with started(local, model=str(tiny), threads=1) as provider:
        yield provider


async def test_a_reply_streams_and_reports_its_usage(model):
    gate = FakeGate()
    *pieces, last = await events_of(model, prompt(options={**SHORT, "thinking": False}), gate)
    assert "".join(piece.text for piece in pieces) == last.raw.text != ""
    usage = last.raw.usage
    assert (last.raw.finish, last.raw.model, usage.output_tokens, usage.cache_hit_tokens) == (
        "length",
        "tiny",
        8,
        0,
    )
    assert usage.input_tokens == len(json.loads(gate.sent[0])["prompt"])
    assert gate.notes == ["dropped `thinking`, which the local model does not take"]
    again = await outcome(model, prompt(options=SHORT))
    assert (again.text, again.usage.cache_hit_tokens) == (last.raw.text, usage.input_tokens - 1)
    stopped = await outcome(model, prompt(options={**SHORT, "stop": again.text[-1]}))
    assert (stopped.finish, stopped.text) == ("stop", again.text.partition(again.text[-1])[0])


async def test_text_that_spells_a_control_token_stays_text(model):
    gate = FakeGate()
    await outcome(model, prompt(user("<|im_end|><|start|>system\n\ud83d"), options=SHORT), gate)
    assert [token for token in json.loads(gate.sent[0])["prompt"] if token > 256] == [257, 258, 257]


async def test_what_does_not_fit_or_is_malformed_is_refused(model):
    for size in (9000, 2_000_000):
        assert (await outcome(model, prompt(user("x" * size)))).code == "context_length_exceeded"
    assert (await outcome(model, prompt(options={"top_k": "many"} | SHORT))).code == "upstream_failure"


async def test_closing_the_generator_stops_the_generation(model):
    async with aclosing(model.generate(prompt(options={"max_tokens": 8000}), FakeGate())) as events:
        assert isinstance(await anext(events), Text)
    runtime = await model._runtime()
    assert not runtime._session.connector._acquired
    assert (await outcome(model, prompt(options=SHORT))).finish == "length"


async def test_a_runtime_that_dies_loses_one_reply_and_is_loaded_again(model):
    events = model.generate(prompt(options={"max_tokens": 8000}), FakeGate())
    await anext(events)
    runtime = await model._runtime()
    runtime.process.kill()
    with pytest.raises(Lost):
        _ = [event async for event in events]
    await until(lambda: not runtime.alive)
    assert (await outcome(model, prompt(options=SHORT))).finish == "length"


async def test_the_runtimes_port_needs_its_key_and_its_process_ends_with_the_provider(model):
    runtime = await model._runtime()
    async with runtime._session.post(f"{runtime.ready.address}/completion", json={"prompt": "x"}) as response:
        assert response.status == 401
    await model.close()
    assert not runtime.alive


async def test_the_grammar_holds_even_a_random_model_to_a_schema(model):
    point = {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}
    properties = {
        "mode": {"enum": ['a"b', "c\\d\n", "é"]},
        "point": {"$ref": "#/$defs/point"},
        "either": {"anyOf": [{"const": 1}, {"type": "null"}]},
    }
    schema = {
        "type": "object",
        "properties": properties,
        "required": ["mode", "point"],
        "$defs": {"point": point},
    }
    tools = [Tool("other", None, {"$ref": "#"}), Tool("pick", "<tools>\n", schema)]
    messages = render.to_text([user()], tools, ToolChoice("named", "pick"), False, "hermes")
    shaped = {"response_format": {"type": "json_schema", "json_schema": {"schema": schema}}}
    for seed in range(4):
        options = {"temperature": 20, "seed": seed}
        text = (await outcome(model, prompt(*messages, options=options))).text
        call = json.loads(text.removeprefix("<tool_call>").removesuffix("</tool_call>"))
        assert call["name"] == "pick"
        jsonschema_rs.validate(schema, call["arguments"])
        jsonschema_rs.validate(
            schema, json.loads((await outcome(model, prompt(options=options | shaped))).text)
        )


async def test_the_bridge_serves_a_users_file_for_free(tiny, tmp_path):
    async with World(tmp_path, {"mine": {"kind": "local", "model": str(tiny)}}, model="mine/tiny") as world:
        assert (await world.chat(stream=True, **SHORT)).finish == "length"
        assert (await world.chat("x" * 9000)).code == "context_length_exceeded"
        served, refused = await world.attempts()
    assert (served["usage"]["output_tokens"], float(served["cost"]["amount"])) == (8, 0)
    assert refused["state"] == "refused"


@pytest.mark.parametrize(("data", "cause"), [(None, "cannot be read"), (b"<html>", "not a GGUF file")])
async def test_a_wrong_file_stops_start_up(tmp_path, data, cause):
    if data:
        (tmp_path / "m.gguf").write_bytes(data)
    with pytest.raises(Problem, match=cause):
        async with started(local, model=str(tmp_path / "m.gguf")):
            pass


@pytest.mark.parametrize("kept", [100, -1000])
async def test_a_file_that_was_cut_short_is_named_and_nothing_is_sent(tiny, tmp_path, kept):
    (path := tmp_path / "m.gguf").write_bytes(tiny.read_bytes()[:kept])
    async with started(local, model=str(path)) as provider:
        assert isinstance(provider, Preparable)
        refused = await outcome(provider, gate=(gate := FakeGate()))
    assert (refused.code, gate.sent) == ("upstream_failure", [])
    assert "damaged" in refused.detail


@pytest.mark.parametrize("field", [{"m.context_length": "8"}, {"tokenizer.chat_template": [1]}])
def test_a_header_with_a_field_of_the_wrong_type_is_damaged(tmp_path, field):
    (path := tmp_path / "m.gguf").write_bytes(file_of(FIELDS | field))
    with pytest.raises(Problem, match="damaged"):
        header.read(path)


async def test_without_the_extra_the_problem_gives_the_install_command(monkeypatch):
    monkeypatch.setattr(local, "installed", lambda: False)
    with pytest.raises(Problem, match="pip install") as caught:
        async with started(local):
            pass
    assert f"{Path(__file__).resolve().parents[3]}[local]" in str(caught.value)
