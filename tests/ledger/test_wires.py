"""Each wire's own arithmetic and server tools, from the provider's bytes to the books."""

import pytest

from onceway._wire import counts
from onceway._wire.chat import usage as chat
from onceway._wire.messages import usage as messages
from onceway._wire.responses import usage as responses
from tests.support.upstream import raw, status
from tests.support.world import HOLDING, World, commands_in, user

SONNET = "claude-sonnet-4-5"
CACHED = {
    "input_tokens": 100,
    "cache_read_input_tokens": 600,
    "cache_creation_input_tokens": 300,
    "output_tokens": 50,
}
PATHS = {"anthropic": "/v1/messages", "responses": "/v1/responses", "openai": "/v1/chat/completions"}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
PDF = "https://example.com/a.pdf"
CAP = {"budget": {"cost_per_day": "5"}}


def reply(kind, usage, items=()):
    if kind == "anthropic":
        said = {"content": [{"type": "text", "text": "Yes."}], "stop_reason": "end_turn"}
        return {"id": "msg_1", "type": "message", "role": "assistant", **said, "usage": usage}
    if kind == "openai":
        return {"choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}], "usage": usage}
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Yes."}]}
    return {"id": "resp_1", "status": "completed", "output": [*items, said], "usage": usage}


def bridge(tmp_path, upstream, kind, usage=None, items=(), **settings):
    upstream.refusal = lambda request, body: None
    upstream.default = status(200, reply(kind, usage, items))
    table = {"kind": kind, "base_url": upstream.origin, "models": [SONNET], "price_list": "anthropic"}
    return World(tmp_path, {"work": table | HOLDING | settings}, model=SONNET)


async def ask(world, kind, token=None, **fields):
    body = {"input": "hi"} if kind == "responses" else {"messages": [user("hi")], "max_tokens": 100}
    options = {"token": token} if token else {}
    return await world.call("POST", PATHS[kind], {"model": SONNET, **body, **fields}, **options)


async def test_cache_writes_reach_the_books_and_a_client_of_any_wire(tmp_path, upstream):
    async with bridge(tmp_path, upstream, "anthropic", CACHED) as world:
        told = {kind: (await ask(world, kind)).json["usage"] for kind in PATHS}
        first, *_ = await world.attempts()
        (total,) = (await world.cli("usage", "--json")).json["totals"]
    assert told["anthropic"] == CACHED
    assert told["openai"]["prompt_tokens_details"] == {"cached_tokens": 600, "cache_write_tokens": 300}
    assert told["responses"]["input_tokens_details"] == told["openai"]["prompt_tokens_details"]
    assert list(first["usage"].values()) == [1000, 600, 300, 50, None]
    assert (first["cost"]["amount"], total["cache_write_tokens"]) == ("0.002355", 900)
    assert messages.write(chat.read(told["openai"])) == CACHED


def test_tokens_that_messages_reports_apart_count():
    rounds = [
        {"type": kind, "input_tokens": 1000, "output_tokens": 10}
        for kind in ("message", "compaction", "advisor_message")
    ]
    more = {
        "cache_creation": {"ephemeral_1h_input_tokens": 200},
        "server_tool_use": {"web_search_requests": 2},
    }
    found = messages.read(CACHED | more | {"iterations": rounds})
    assert (found.input_tokens, found.output_tokens, found.hour_write_tokens, found.searches) == (
        3000,
        70,
        200,
        2,
    )
    assert (found.advisor.input_tokens, found.advisor.output_tokens) == (1000, 10)


def test_responses_searches_are_counted_by_their_items():
    web = [
        {"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")
    ]
    found = responses.read({"usage": {"input_tokens": 1}}, [*web, {"type": "file_search_call"}])
    assert (found.searches, found.file_searches) == (2, 1)


@pytest.mark.parametrize(
    ("whole", "reasoning", "side", "expected"),
    [
        (870, 320, None, (468, 402, 320)),
        (550, 20, None, (468, 82, 20)),
        (600, None, None, (468, 82, None)),
        (600, None, "output", (468, 132, 50)),
        (600, None, "input", (518, 82, None)),
    ],
)
def test_a_total_shows_what_was_counted_apart(whole, reasoning, side, expected):
    given = {
        "prompt_tokens": 468,
        "completion_tokens": 82,
        "total_tokens": whole,
        "reasoning_tokens": reasoning,
    }
    found = counts.made_up_to_the_total(chat.read(given), side) if side else chat.read(given)
    assert (found.input_tokens, found.output_tokens, found.reasoning_tokens) == expected


@pytest.mark.parametrize(
    ("stated", "cost"),
    [
        ({"cost": 1.13e-05}, "0.0000113"),
        ({"cost": 0}, "0"),
        ({"cost": {"total_cost": 0.005141}}, "0.005141"),
        ({"cost_in_usd_ticks": 8_334_000}, "0.0008334"),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, "0.21"),
        ({"cost": 0, "is_byok": True}, None),
        *(({"cost": odd}, None) for odd in (-1, 1e300, True, "free", None, [], {})),
    ],
)
def test_a_stated_cost_is_read_in_each_services_form(stated, cost):
    assert chat.read({"prompt_tokens": 1, **stated}).stated_cost == cost


async def test_a_stated_cost_is_booked_for_a_model_without_a_price(tmp_path, upstream):
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "cost": 0.25}
    async with bridge(tmp_path, upstream, "openai", usage, price_list="mistral") as world:
        await ask(world, "openai")
        (attempt,) = await world.attempts()
        (total,) = (await world.cli("usage", "--json")).json["totals"]
    assert attempt["cost"] == {"amount": "0.25", "currency": "USD", "tariff": "flat", "basis": "reported"}
    assert (total["currency"], total["cost"]) == ("USD", "0.25")


@pytest.mark.parametrize("capped", ["provider", "token", None])
@pytest.mark.parametrize(
    ("kind", "tools", "changed"),
    [
        ("anthropic", [SEARCH], {"tools": [SEARCH | {"max_uses": 20}]}),
        ("anthropic", [SEARCH | {"max_uses": 3}], {}),
        ("anthropic", [{"type": "browser_toolset_20260801"}, {"type": "wait_20260801", "name": "wait"}], {}),
        ("responses", [{"type": "web_search"}], {"max_tool_calls": 20}),
    ],
)
async def test_a_server_tool_is_given_a_limit_under_a_cap(tmp_path, upstream, capped, kind, tools, changed):
    async with bridge(tmp_path, upstream, kind, **(CAP if capped == "provider" else {})) as world:
        token = await world.add_token("ada", "--cost-per-day", "5") if capped == "token" else None
        answer = await ask(world, kind, token, tools=tools)
        shown = (await world.cli("show", answer.attempt)).out
    sent = {
        name: upstream.requests[0][name] for name in upstream.requests[0].keys() & {"tools", "max_tool_calls"}
    }
    assert sent == {"tools": tools} | (changed if capped else {})
    assert ("server tools to 20" in shown) == bool(capped and changed)


async def test_one_that_takes_no_limit_is_refused_under_a_cap(tmp_path, upstream):
    tools = [{"type": "code_execution_20260120", "name": "code_execution"}]
    async with bridge(tmp_path, upstream, "anthropic", **CAP) as world:
        refused = await ask(world, "anthropic", tools=tools)
        assert (refused.status, refused.code, upstream.generations) == (400, "local_budget_exceeded", 0)
        await world.cli(*commands_in(refused.error["message"])[0])
        assert (await ask(world, "anthropic", tools=tools)).status == 200


async def test_geminis_counts_limit_files_and_search_under_a_cap(tmp_path, upstream):
    usage = {
        "promptTokenCount": 100,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 40,
        "totalTokenCount": 150,
    }
    said = {"content": {"role": "model", "parts": [{"text": "Yes."}]}, "finishReason": "STOP"}

    async def generate(part, most=100, **fields):
        body = {"contents": [{"parts": [part]}], "generationConfig": {"maxOutputTokens": most}, **fields}
        return await world.call("POST", f"/v1beta/models/{SONNET}:generateContent", body)

    async with bridge(tmp_path, upstream, "gemini", budget={"cost_per_day": "0.50"}) as world:
        upstream.default, text = status(200, {"candidates": [said], "usageMetadata": usage}), {"text": "hi"}
        refused = [
            await generate(text, 60_000),
            await generate({"fileData": {"mimeType": "application/pdf", "fileUri": PDF}}),
            await generate(text, tools=[{"googleSearch": {}}]),
        ]
        assert ([each.status for each in refused], upstream.generations) == ([400] * 3, 0)
        assert (await generate(text)).status == 200
        *stopped, booked = await world.attempts()
    assert [each["code"] for each in stopped] == ["local_budget_exceeded"] * 3
    assert (booked["usage"]["output_tokens"], booked["cost"]["amount"]) == (50, "0.00105")


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("responses", {"previous_response_id": "resp_0"}),
        ("responses", {"input": [user([{"type": "input_file", "file_url": PDF}])]}),
        ("anthropic", {"messages": [user([{"type": "document", "source": {"type": "url", "url": PDF}}])]}),
        (
            "anthropic",
            {"messages": [user([{"type": "document", "source": {"type": "file", "file_id": "f"}}])]},
        ),
        ("openai", {"messages": [user([{"type": "file", "file": {"file_id": "f"}}])]}),
    ],
)
async def test_input_outside_the_request_counts_as_the_whole_window(tmp_path, upstream, kind, fields):
    limit = {"max_output_tokens": 100} if kind == "responses" else {}
    async with bridge(tmp_path, upstream, kind, budget={"cost_per_day": "0.50"}) as world:
        assert "up to 0.752" in (await ask(world, kind, **limit, **fields)).error["message"]
        assert (await ask(world, kind, **limit)).status == 200


@pytest.mark.parametrize(("service", "counts"), [("gemini", (35, 74, 62)), ("mistral", (97, 12, None))])
async def test_a_preset_knows_what_shows_only_in_the_total(tmp_path, upstream, service, counts):
    usage = {"prompt_tokens": 35, "completion_tokens": 12, "total_tokens": 109}
    async with bridge(
        tmp_path, upstream, "openai", usage, service=service, api_key_env="ONCEWAY_API_TOKEN"
    ) as world:
        await ask(world, "openai")
        (attempt,) = await world.attempts()
    assert tuple(attempt["usage"][f"{name}_tokens"] for name in ("input", "output", "reasoning")) == counts


@pytest.mark.parametrize(
    ("kind", "answer"),
    [
        (
            "anthropic",
            status(529, {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        ),
        (
            "anthropic",
            raw(['event: error\ndata: {"type": "error", "error": {"type": "overloaded_error"}}\n\n']),
        ),
        ("openai", status(200, {"error": {"message": "The model is overloaded."}})),
        ("openai", raw(['data: {"error": {"message": "Overloaded", "code": 529}}\n\n'])),
    ],
)
async def test_a_provider_that_is_overloaded_costs_nothing(tmp_path, upstream, kind, answer):
    async with bridge(tmp_path, upstream, kind, **CAP) as world:
        upstream.default = answer
        assert (await ask(world, kind)).status in (429, 503)
        gauge = (await world.admin("GET", "/budget")).json["providers"]["work"]["caps"][0]
    assert (gauge["spent"], gauge["reserved"]) == ("0.00", "0.00")
