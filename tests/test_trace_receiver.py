"""A real `onceway serve` sends its traces to a real MLflow, whose own API then says what it made of them."""

import asyncio
import base64
import json

import aiohttp
import pytest

from tests.support.process import ServedWorld
from tests.support.servers import free_port, installed, running
from tests.support.upstream import ANSWER, status
from tests.support.world import RECOVERING, openai

TRACE, PARENT = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"
KEY = "key-of-the-provider-7391"
_ON_ITS_OWN = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # or it downloads prices
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
}

pytestmark = pytest.mark.soak


@pytest.fixture
def mlflow(tmp_path):
    port, env = free_port(), {"HOME": str(tmp_path), **_ON_ITS_OWN}
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--workers",
        1,
        "--backend-store-uri",
        "sqlite:///mlflow.db",
    ]
    with running([installed("mlflow"), "server", *options], env, port, tmp_path, ready="/health") as origin:
        yield origin


async def test_mlflow_has_the_clients_trace_with_each_attempt_and_counts_its_tokens_once(
    tmp_path, upstream, mlflow
):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": mlflow,
        "OTEL_EXPORTER_OTLP_HEADERS": "x-mlflow-experiment-id=0",
        "OTEL_BSP_SCHEDULE_DELAY": "100",
        "WORK_KEY": KEY,
    }
    providers = {"work": openai(upstream, **RECOVERING, api_key_env="WORK_KEY")}
    upstream.script(status(503, f"No room for {KEY}."))
    async with ServedWorld(tmp_path / "home", providers, env=env) as world, aiohttp.ClientSession() as http:
        answer = await world.chat("private words", headers={"traceparent": f"00-{TRACE}-{PARENT}-01"})
        assert answer.text == ANSWER
        trace = await asyncio.wait_for(_with_spans(3, http, mlflow), 60)

    step, *attempts = sorted(trace["spans"], key=lambda span: span["start_time_unix_nano"])
    assert base64.b64decode(step["parent_span_id"]).hex() == PARENT
    assert [each["parent_span_id"] for each in attempts] == [step["span_id"]] * 2
    assert [each["status"].get("code") for each in attempts] == ["STATUS_CODE_ERROR", None]
    read = {each["key"]: each["value"].get("string_value") for each in attempts[1]["attributes"]}
    understood = [read[f"mlflow.{name}"] for name in ("spanType", "llm.model", "llm.provider")]
    assert (understood, read["onceway.attempt"]) == (["CHAT_MODEL", "m1", "openai"], answer.attempt)
    usage = json.loads(trace["trace_info"]["trace_metadata"]["mlflow.trace.tokenUsage"])
    assert usage == {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
    assert not [words for words in ("private", ANSWER, "No room", KEY) if words in json.dumps(trace)]


async def _with_spans(count, http, mlflow):
    query = {"trace_id": f"tr-{TRACE}", "allow_partial": "true"}  # the client's own span is not sent
    while True:
        async with http.get(f"{mlflow}/api/3.0/mlflow/traces/get", params=query) as response:
            trace = (await response.json()).get("trace", {})
        if len(trace.get("spans", ())) >= count:
            return trace
        await asyncio.sleep(0.2)
