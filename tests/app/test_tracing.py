"""The real SDK and exporters, over a socket. A bridge sends its last spans as it stops."""

import asyncio
import logging
import os
import socket
import subprocess
import sys
from importlib import metadata

import pytest
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes as conventions

from onceway._app.tracing import attributes, export
from tests.support.accounts import on_account
from tests.support.apis import KEY as API_KEY
from tests.support.apis import KEY_VARIABLE, MessagesApi
from tests.support.clock import FakeClock, until
from tests.support.collector import Collector
from tests.support.upstream import A_CALL, ANSWER, drop, held, say, status
from tests.support.world import AGENT, RECOVERING, TOOLS, World, openai

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
TRACED = {"traceparent": f"00-{TRACE}-{PARENT}-01", "tracestate": "vendor=abc"}
PRICES = [{"model": "m1", "input": "1000", "output": "4000"}]
KEY = "key-of-the-provider-7391"


@pytest.fixture
async def collector():
    async with Collector() as server:
        yield server


@pytest.fixture
def traced(tmp_path, upstream, collector):
    def world(env=None, top=None, **settings):
        providers, env = {"work": openai(upstream, **settings)}, collector.env | (env or {})
        return World(tmp_path, providers, env=env, clock=FakeClock(hurry=True), **top or {})

    return world


def usage(span):
    return {name: value for name, value in span.said.items() if ".usage." in name or ".cost." in name}


async def test_a_step_continues_the_clients_trace_and_its_attempt_has_usage_and_cost(
    traced, upstream, collector
):
    counts = {"prompt_tokens": 10, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 0}}
    upstream.script(say(calls=[A_CALL], usage=counts))
    async with traced(prices=PRICES) as world:
        headers = TRACED | AGENT | {"x-session-id": "ses_1"}
        answer = await world.chat(tools=TOOLS, headers=headers, temperature=0.5, seed=2**63, stream=True)

    (step,), (attempt,) = collector.steps, collector.attempts
    assert {each.span.trace_id.hex() for each in collector.spans} == {TRACE}
    assert {each.span.trace_state for each in collector.spans} == {"vendor=abc"}
    assert (step.span.parent_span_id.hex(), attempt.span.parent_span_id) == (PARENT, step.span.span_id)
    assert (step.service, step.span.name, attempt.span.name) == ("onceway", "chat m1", "chat m1")
    assert attempt.said == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.conversation.id": "ses_1",
        "gen_ai.request.model": "m1",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.response.model": "m1",
        "gen_ai.response.finish_reasons": ["tool_calls"],
        "gen_ai.usage.input_tokens": 10,
        "gen_ai.usage.cache_read.input_tokens": 0,
        "gen_ai.usage.output_tokens": 5,
        "server.address": "127.0.0.1",
        "server.port": upstream.port,
        "onceway.cost.amount": 0.03,
        "onceway.cost.currency": "USD",
        "onceway.cost.basis": "reported",
        "onceway.provider": "work",
        "onceway.step": step.said["onceway.step"],
        "onceway.attempt": answer.attempt,
        "onceway.purpose": "answer",
        "onceway.state": "accepted",
        "onceway.waited": 0,
    }
    assert (step.said["onceway.agent"], usage(step), step.failed) == ("opencode", {}, False)
    assert "traceparent" not in upstream.headers[0]
    official = {value for name, value in vars(conventions).items() if name.startswith("GEN_AI_")}
    assert {name for name in step.said | attempt.said if name.startswith("gen_ai.")} <= official


def test_the_names_of_counts_options_and_providers_are_the_conventions_own():
    ours = {f"gen_ai.usage.{name}" for name in attributes._USAGE}
    ours |= {f"gen_ai.request.{name}" for name in attributes._OPTIONS}
    official = {value for name, value in vars(conventions).items() if name.startswith("GEN_AI_")}
    assert ours - official == {"gen_ai.usage.cache_write.input_tokens"}  # newer than that package
    assert set(attributes._PROVIDERS.values()) <= {each.value for each in conventions.GenAiProviderNameValues}


async def test_waits_resends_and_fallbacks_each_have_a_span_and_unknown_usage_is_absent(
    tmp_path, upstream, collector
):
    providers = {name: openai(upstream, **RECOVERING, prices=PRICES) for name in ("first", "second")}
    models = {"smart": {"targets": ["first/m1", "second/m1"]}}
    upstream.script(status(429), say(usage=None, text="Done."), drop())
    async with World(
        tmp_path, providers, env=collector.env, clock=FakeClock(hurry=True), models=models
    ) as world:
        assert (await world.chat(model="smart")).text == "Done."
        assert (await world.chat("again", model="second/m1")).text == ANSWER

    keys = ("onceway.provider", "onceway.purpose", "onceway.state", "error.type", "http.response.status_code")
    assert [(*map(each.said.get, keys), each.failed, bool(usage(each))) for each in collector.attempts] == [
        ("first", "answer", "refused", "provider_busy", 429, True, False),
        ("second", "fallback", "accepted", None, None, False, False),
        ("second", "answer", "unknown", "outcome_unknown", None, True, False),
        ("second", "resend", "accepted", None, None, False, True),
    ]
    assert [(each.span.name, each.said["onceway.provider"], each.failed) for each in collector.steps] == [
        ("chat smart", "second", False),
        ("chat second/m1", "second", False),
    ]
    assert collector.attempts[-1].said["onceway.waited"] > 0


async def test_a_join_and_a_replay_have_no_attempt_of_their_own(traced, upstream, collector):
    upstream.script(reply := held(say("Once.")))
    same = {"Idempotency-Key": "same"}
    async with traced() as world:
        both = asyncio.gather(*(world.chat(headers=same) for _ in range(2)))
        await until(lambda: world.subscribers() == 2)
        reply.release()
        await both
        assert (await world.chat(headers=same)).replayed

    steps = {(each.said["onceway.joined"], each.said["onceway.replayed"]): each for each in collector.steps}
    first, joined, replay = steps[False, False], steps[True, False], steps[False, True]
    (attempt,) = collector.attempts
    assert attempt.span.parent_span_id == first.span.span_id == joined.span.links[0].span_id
    assert {each.said["onceway.attempt"] for each in (first, joined, replay)} == {
        attempt.said["onceway.attempt"]
    }


async def test_an_attempt_that_outlives_its_client_is_traced_to_its_end(traced, upstream, collector):
    upstream.script(reply := held(say("Late.")))
    async with traced() as world:
        asking = asyncio.create_task(world.chat())
        await reply.reached.wait()
        asking.cancel()
        await until(lambda: not world.subscribers())
        world.clock.advance(3)
        reply.release()
        await world.ended()

    (step,), (attempt,) = collector.steps, collector.attempts
    assert (step.said["onceway.client_left"], attempt.said["onceway.state"]) == (True, "accepted")
    assert {
        round((e.span.end_time_unix_nano - e.span.start_time_unix_nano) / 1e9) for e in collector.spans
    } == {3}


async def test_stops_give_their_codes_and_no_span_holds_anyones_words(traced, upstream, collector):
    words = f"private words {KEY}"
    upstream.script(
        status(401, {"error": {"message": words, "code": words}}),
        say(words, [("read", {"path": words})], reasoning=words),
    )
    budget = {"generations_per_session": 1}
    async with traced({"WORK_KEY": KEY}, api_key_env="WORK_KEY", budget=budget) as world:
        await world.chat(words, headers={"x-session-id": KEY})
        for text in ("private", words):
            await world.chat(text, tools=TOOLS, stop=[words], prompt_cache_key=words, user=words)
        world.clock.advance(1)
        await world.chat(words, model=words)

    assert [(each.said.get("error.type"), each.failed) for each in collector.steps] == [
        ("upstream_failure", True),
        (None, False),
        ("local_budget_exceeded", True),
        ("model_not_found", True),
    ]
    assert [each.said["onceway.state"] for each in collector.attempts] == ["refused", "accepted", "dropped"]
    assert not [each for each in (b"private", KEY.encode(), b"api-token") if each in collector.data]


async def test_the_homes_env_turns_it_on_and_off_while_the_bridge_runs(world, collector):
    await world.chat("before")
    lines = (
        f"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT={collector.origin}/v1/traces",
        "OTEL_EXPORTER_OTLP_HEADERS=authorization=Bearer%20abc",
        "OTEL_SERVICE_NAME=desk",
    )
    (world.home / ".env").write_text("\n".join(lines))
    await until(lambda: world.bridge.settings.tracing.tracer)
    assert "OTEL_EXPORTER_OTLP_HEADERS" not in os.environ
    during = await world.chat("during")
    (world.home / ".env").write_text("\n".join((*lines, "OTEL_SDK_DISABLED=true")))
    await until(lambda: collector.spans)
    assert not world.bridge.settings.tracing.tracer
    assert [(each.service, each.said["onceway.attempt"]) for each in collector.spans] == [
        ("desk", during.attempt)
    ] * 2
    assert collector.headers[0]["authorization"] == "Bearer abc"


async def test_an_accounts_attempt_is_traced_without_usage(tmp_path, collector):
    async with on_account(tmp_path, env=collector.env) as world:
        await world.chat()
    (attempt,) = collector.attempts
    assert (attempt.said["gen_ai.provider.name"], attempt.said["onceway.state"]) == (
        "deepseek-web",
        "accepted",
    )
    assert usage(attempt) == {}


@pytest.mark.both_stores
async def test_a_gemini_client_on_anthropics_api(tmp_path, collector, store_env):
    async with MessagesApi() as api:
        env = store_env | collector.env | {KEY_VARIABLE: API_KEY}
        async with World(tmp_path, {"claude": api.table()}, env=env) as world:
            body = {"contents": [{"parts": [{"text": "Hi"}]}]}
            await world.call("POST", "/v1beta/models/m1:generateContent", body)
    (step,), (attempt,) = collector.steps, collector.attempts
    assert (step.span.name, attempt.span.name) == ("generate_content m1", "chat m1")
    assert (attempt.said["gen_ai.provider.name"], attempt.said["gen_ai.usage.output_tokens"]) == (
        "anthropic",
        5,
    )


async def test_grpc(traced, collector):
    with collector.over_grpc() as endpoint:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
        async with traced(env | {"OTEL_EXPORTER_OTLP_HEADERS": "team=a"}) as world:
            await world.chat()
    assert (len(collector.spans), collector.headers[0]["team"]) == (2, "a")


@pytest.mark.parametrize(
    ("env", "parent", "spans"),
    [
        ({}, "not a trace", 2),
        ({}, f"00-{TRACE}-{PARENT}-00", 0),
        ({"OTEL_TRACES_SAMPLER": "always_on"}, f"00-{TRACE}-{PARENT}-00", 2),
        ({"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0"}, TRACED["traceparent"], 0),
        ({"OTEL_TRACES_EXPORTER": "none"}, TRACED["traceparent"], 0),
    ],
)
async def test_the_client_and_the_variables_choose_what_is_sampled(traced, collector, env, parent, spans):
    async with traced(env) as world:
        assert (await world.chat(headers={"traceparent": parent})).text == ANSWER
    assert len(collector.spans) == spans


@pytest.mark.parametrize("listens", [False, True])
async def test_a_dead_or_silent_collector_holds_nothing_up_and_its_key_stays_out_of_the_log(
    traced, caplog, monkeypatch, listens
):
    monkeypatch.setattr(export, "_FLUSH_SECONDS", 0.05 if listens else 1000)
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        if listens:
            dead.listen()
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://me:{KEY}@127.0.0.1:{dead.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_HEADERS": f"Authorization: Token {KEY[::-1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "1000",
        }
        with caplog.at_level(logging.INFO):
            async with traced(env) as world:
                assert (await world.chat()).text == ANSWER
    logged = "\n".join(record.getMessage() for record in caplog.records if record.name == "onceway")
    assert "the last spans were not taken" in logged
    assert "Header format invalid" in logged
    assert KEY not in logged
    assert KEY[::-1] not in logged


@pytest.mark.parametrize(
    ("env", "named"),
    [
        ({}, "the extra `otel`"),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, "http/protobuf or grpc"),
        ({"OTEL_TRACES_EXPORTER": "otlp2"}, "`otlp2`"),
    ],
)
async def test_what_is_missing_is_named_and_the_bridge_serves_on(traced, caplog, monkeypatch, env, named):
    monkeypatch.setattr(metadata, "distributions", lambda **_: [])
    async with traced(env) as world:
        assert (await world.chat()).text == ANSWER
        findings = (await world.cli("doctor")).out
    assert named in caplog.text
    assert named in " ".join(findings.split())


async def test_with_nothing_named_a_bridge_imports_none_of_it_and_scans_no_entry_point(tmp_path, upstream):
    program = """if True:
        import sys
        from importlib import metadata
        from onceway._cli.main import main
        metadata.entry_points = metadata.distributions = None
        try:
            main()
        finally:
            print([name for name in sys.modules if name.startswith(("opentelemetry", "grpc"))])"""
    World(tmp_path, {"work": openai(upstream)})
    env = {"ONCEWAY_HOME": str(tmp_path), "OTEL_SERVICE_NAME": "only-a-name"}
    out = await asyncio.to_thread(
        subprocess.check_output, [sys.executable, "-c", program, "models"], env=env, text=True
    )
    assert ("m1" in out, out.splitlines()[-1]) == (True, "[]")
