"""What each service is sent, through the bridge. The far end takes any path, and answers as Chat does."""

import json
from contextlib import asynccontextmanager

import pytest

from onceway._pricing import estimates
from onceway._providers.services.table import SERVICES
from tests.support.upstream import Upstream, say
from tests.support.world import HOLDING, TOOLS, World, user

ABSENT = "absent"
KEY = "Zq81xTmW4rKd07pLh3Vn"
HARNESS = {
    "store": False,
    "max_completion_tokens": 99,
    "prompt_cache_key": "s",
    "prompt_cache_retention": "24h",
}
OFF = {"thinking": {"type": "disabled"}}


class AnyPath(Upstream):
    def refusal(self, request, body):
        return None


@asynccontextmanager
async def on(service, home, model="m1", **table):
    async with AnyPath() as up:
        row = SERVICES[service]
        path = row.apis["chat"].path
        table = {"service": service, "base_url": up.origin + path, "models": [model], **HOLDING, **table}
        if table.get("kind") is None:
            table["base_url"] = up.origin + next(iter(row.apis.values())).path
        async with World(home, {"p": table}, env={row.key_env or "K": KEY}, model=model) as world:
            yield world, up


async def notes(world, answer):
    return " ".join(json.loads((await world.cli("show", answer.attempt, "--json")).out)["receipt"]["notes"])


@pytest.mark.parametrize(
    ("service", "model", "given", "changed"),
    [
        ("openai", "gpt-4.1", {"max_tokens": 9, "temperature": 0, **OFF}, {"thinking": ABSENT}),
        (
            "openai",
            "gpt-5-mini",
            {"max_tokens": 9, "temperature": 0, "stop": "x"},
            {"max_tokens": ABSENT, "max_completion_tokens": 9, "temperature": ABSENT, "stop": ABSENT},
        ),
        (
            "openai",
            "gpt-5-mini",
            {"temperature": 1, **OFF},
            {"thinking": ABSENT, "reasoning_effort": "minimal"},
        ),
        ("openai", "gpt-5.2", {"temperature": 0, "reasoning_effort": "none", **HARNESS}, {}),
        ("openai", "gpt-5.6-sol", {"tools": TOOLS}, {"reasoning_effort": "none"}),
        (
            "openai",
            "o3",
            {"temperature": 0, "reasoning_effort": "none"},
            {"temperature": ABSENT, "reasoning_effort": "low"},
        ),
        ("azure", "mine", {"max_tokens": 9}, {"max_tokens": ABSENT, "max_completion_tokens": 9}),
        (
            "gemini",
            "gemini-3-pro",
            HARNESS,
            dict.fromkeys(HARNESS.keys() - {"max_completion_tokens"}, ABSENT),
        ),
        ("openrouter", "a/b", {**HARNESS, "reasoning_effort": "low", "novel": 1}, {}),
        ("openrouter", "a/b", OFF, {"thinking": ABSENT, "reasoning": {"enabled": False}}),
        ("groq", "openai/gpt-oss-20b", {"reasoning_effort": "xhigh"}, {"reasoning_effort": "high"}),
        ("groq", "llama-3.3-70b", {"prompt_cache_key": "s", "novel": 1}, {"prompt_cache_key": ABSENT}),
        ("cerebras", "m1", HARNESS, {"store": ABSENT, "prompt_cache_retention": ABSENT}),
        (
            "mistral",
            "m1",
            {"seed": 1, "max_completion_tokens": 9, "stream": True, "prompt_cache_key": "s"},
            {"seed": ABSENT, "random_seed": 1, "max_completion_tokens": ABSENT, "max_tokens": 9},
        ),
        (
            "xai",
            "grok-4-0709",
            {"stop": "x", "reasoning_effort": "low"},
            {"stop": ABSENT, "reasoning_effort": ABSENT},
        ),
        ("together", "m1", {"max_completion_tokens": 9, "max_tokens": 8}, {"max_completion_tokens": ABSENT}),
        (
            "moonshot",
            "kimi-k3",
            {"tools": TOOLS, "tool_choice": "required", "reasoning_effort": "none", "temperature": 0},
            {"tool_choice": "auto", "reasoning_effort": ABSENT, "temperature": ABSENT, **OFF},
        ),
        ("zai", "m1", {"store": False, "thinking": {"clear_thinking": False}}, {"store": ABSENT}),
        ("dashscope", "m1", {"tools": TOOLS, "tool_choice": "required"}, {"enable_thinking": False}),
        ("dashscope", "m1", {"tools": TOOLS, "tool_choice": "required", "enable_thinking": True}, {}),
        ("vllm", "m1", OFF, {"thinking": ABSENT, "chat_template_kwargs": {"enable_thinking": False}}),
    ],
)
async def test_only_what_a_service_refuses_is_changed_and_each_change_is_noted(
    tmp_path, service, model, given, changed
):
    async with on(service, tmp_path, model, kind="openai") as (world, up):
        up.default = say(calls=[("read", {"path": "a"})]) if "tools" in given else say("Hi.")
        answer = await world.chat(**given)
        assert not answer.code
        wanted = {
            name: value for name, value in (world.body("hello", **given) | changed).items() if value != ABSENT
        }
        assert up.requests == [wanted]
        noted = await notes(world, answer) if changed else ""
        assert [name for name in changed if f"`{name}" not in noted] == []


@pytest.mark.parametrize(
    ("service", "check"),
    [
        ("groq", lambda sent: "reasoning_content" not in sent[2] and sent[0]["role"] == "developer"),
        ("cerebras", lambda sent: "reasoning_content" not in sent[2] and sent[0]["role"] == "system"),
        (
            "mistral",
            lambda sent: len({len(sent[2]["tool_calls"][0]["id"]), len(sent[3]["tool_call_id"]), 9}) == 1,
        ),
        ("openai", lambda sent: len(sent[3]["tool_call_id"]) <= 40),
        ("moonshot", lambda sent: [sent[n]["reasoning_content"] for n in (2, 4)] == ["Hm.", ""]),
        (
            "gemini",
            lambda sent: "skip_thought_signature" in json.dumps(sent[4]["tool_calls"][0]["extra_content"]),
        ),
    ],
)
async def test_a_history_is_mended_where_a_service_would_refuse_it(tmp_path, service, check):
    def step(id, **fields):
        call = {"id": id, "type": "function", "function": {"name": "read", "arguments": "{}"}}
        result = {"role": "tool", "tool_call_id": id, "content": "done"}
        return [{"role": "assistant", "content": None, "tool_calls": [call], **fields}, result]

    history = [
        {"role": "developer", "content": "Be brief."},
        user("Go."),
        *step("c" * 50, reasoning_content="Hm."),
        *step("d"),
    ]
    async with on(service, tmp_path, kind="openai") as (world, up):
        assert not (await world.chat(history, tools=TOOLS)).code
        assert check(up.requests[0]["messages"]), up.requests[0]


@pytest.mark.parametrize(
    ("service", "model", "table", "paths"),
    [
        ("openrouter", "m1", {}, ["/api/v1/chat/completions", "/api/v1/responses", "/api/v1/messages"]),
        ("openrouter", "m1", {"kind": "openai"}, ["/api/v1/chat/completions"] * 3),
        ("zai", "m1", {}, [*["/api/paas/v4/chat/completions"] * 2, "/api/anthropic/v1/messages"]),
        ("openai", "gpt-5.4", {}, ["/v1/chat/completions", "/v1/responses", "/v1/responses"]),
        ("openai", "gpt-5.5", {}, ["/v1/responses"] * 3),
        ("azure", "gpt-5.3-codex", {}, ["/openai/v1/responses"] * 3),
        ("llamacpp", "m1", {}, ["/v1/chat/completions"] * 3),
    ],
)
async def test_the_clients_own_wire_is_used_unless_it_would_be_refused(
    tmp_path, service, model, table, paths
):
    async with on(service, tmp_path, model, **table) as (world, up):
        await world.chat(tools=TOOLS)
        await world.call("POST", "/v1/responses", {"model": model, "input": "a"})
        await world.call("POST", "/v1/messages", world.body("b", max_tokens=9))
    assert up.paths == paths
    if service != "llamacpp":
        assert {headers["Authorization"] for headers in up.headers} == {f"Bearer {KEY}"}
    assert up.headers[0].get("api-key") == (KEY if service == "azure" else None)


async def test_another_wires_reasoning_is_asked_for_in_the_services_own_words(tmp_path):
    async with on("openrouter", tmp_path, kind="openai") as (world, up):
        await world.call(
            "POST", "/v1/responses", {"model": "m1", "input": "a", "reasoning": {"effort": "low"}}
        )
    assert up.requests[0]["reasoning"] == {"enabled": True, "effort": "low"}
    assert "reasoning_effort" not in up.requests[0]


async def test_reasoning_in_a_services_own_field_goes_back_to_it(tmp_path):
    history = [user("Go."), {"role": "assistant", "content": "Gone.", "reasoning": "Hm."}, user("Again.")]
    async with on("cerebras", tmp_path) as (world, up):
        await world.chat(history)
    assert up.requests[0]["messages"] == history


@pytest.mark.parametrize(("service", "counts"), [("gemini", (35, 74)), ("mistral", (97, 12))])
async def test_tokens_that_show_only_in_the_total_are_booked(tmp_path, service, counts):
    async with on(service, tmp_path, kind="openai") as (world, up):
        up.script(say("Hi.", usage={"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}))
        await world.chat()
        usage = (await world.attempts())[0]["usage"]
    assert (usage["input_tokens"], usage["output_tokens"]) == counts


@pytest.mark.parametrize("service", [name for name, row in SERVICES.items() if row.default_model])
def test_each_default_model_has_a_price(service):
    row = SERVICES[service]
    assert not row.price_list or estimates.named(row.price_list).prices(row.default_model, 1_798_000_000)


SEARCHES = {
    "openai": ("/v1/chat/completions", {"messages": [user("a")], "tools": [{"type": "web_search"}]}),
    "responses": ("/v1/responses", {"input": "a", "tools": [{"type": "web_search"}]}),
    "anthropic": (
        "/v1/messages",
        {"messages": [user("a")], "tools": [{"type": "web_search_20250305", "name": "web_search"}]},
    ),
}


@pytest.mark.parametrize(
    ("service", "kind"),
    [("llamacpp", "responses"), ("ollama", "openai"), ("vllm", "anthropic"), ("lmstudio", "anthropic")],
)
async def test_a_server_that_cannot_search_is_not_asked_to_on_the_clients_own_wire(tmp_path, service, kind):
    path, body = SEARCHES[kind]
    async with on(service, tmp_path, kind=kind) as (world, up):
        answer = await world.call("POST", path, {"model": "m1", "max_tokens": 9, **body})
    assert (answer.code, up.requests) == ("unsupported_tool", [])


async def test_a_template_that_takes_one_system_message_gets_one(tmp_path):
    history = [*({"role": "system", "content": text} for text in ("One.", "Two.")), user("Go.")]
    async with on("llamacpp", tmp_path) as (world, up):
        await world.chat(history)
    assert up.requests[0]["messages"] == [{"role": "system", "content": "One.\nTwo."}, user("Go.")]


async def test_an_effort_that_the_model_lacks_is_lowered_on_responses_too(tmp_path):
    async with on("openai", tmp_path, "o3") as (world, up):
        await world.call("POST", "/v1/messages", world.body("a", output_config={"effort": "max"}))
    assert up.requests[0]["reasoning"] == {"effort": "high", "summary": "auto"}


async def test_another_providers_compaction_is_kept_from_a_service_that_has_none(tmp_path):
    foreign = {"type": "compaction", "encrypted_content": "gAAAAopaque"}
    async with on("openrouter", tmp_path) as (world, up):
        await world.call("POST", "/v1/responses", {"model": "m1", "input": [foreign, user("a")]})
    assert ("compacted" in str(up.requests[0]), "opaque" in str(up.requests[0])) == (True, False)
