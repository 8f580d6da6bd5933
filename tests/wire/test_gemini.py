"""What is particular to Gemini's wire. test_pairs.py has what it shares with the others."""

import json

import pytest

from onceway._core.errors import Stop
from onceway._core.messages import Call, Message, Tool, ToolChoice
from onceway._core.options import Format, Options
from onceway._core.prompts import Prompt
from onceway._wire import gemini
from onceway._wire.gemini.schemas import as_json_schema
from tests.support import sites
from tests.support.apis import KEY, KEY_VARIABLE, GeminiApi, MessagesApi
from tests.support.apis.gemini import STAND_IN
from tests.support.faults import older_decoder
from tests.support.markup import GOOD
from tests.support.sdks import Gemini
from tests.support.upstream import A_CALL, ANSWER, cut, event, raw, say, status
from tests.support.world import API_TOKEN, TOOLS, World, commands_in, user
from tests.wire.helpers import dsml

WHOLE, ARRAY = "/v1beta/models/m1:generateContent", "/v1beta/models/m1:streamGenerateContent"
EVENTS = f"{ARRAY}?alt=sse"
GO = (Message.of("user", "go"),)
READ = {"tools": [{"functionDeclarations": [{"name": "read"}]}]}


def said(*parts, role="user"):
    return {"role": role, "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def call(name, **given):
    return {"functionCall": {"name": name, **given}}


def result(name, text, **given):
    return {"functionResponse": {"name": name, "response": {"output": text}, **given}}


def chunk(*parts, **more):
    return {"candidates": [{"content": said(*parts, role="model"), **more}]}


def parts_in(*chunks):
    return [part for each in chunks for part in each["candidates"][0]["content"]["parts"]]


def read(**document):
    return gemini.WIRE.read(json.dumps({"contents": [said("go")], **document}).encode(), {}).request


def written(model="gemini-3.7-flash", messages=GO, **given):
    return gemini.API.request_writer(gemini.API.quirks)(Prompt(model=model, messages=messages, **given))


async def ask(world, *contents, path=WHOLE, headers=None, **fields):
    return await world.call(
        "POST", path, {"contents": list(contents or [said("go")]), **fields}, headers=headers
    )


@pytest.fixture
async def google():
    async with GeminiApi() as api:
        yield api


@pytest.fixture
async def native(tmp_path, google):
    async with World(tmp_path, {"google": google.table()}, env={KEY_VARIABLE: KEY}) as world:
        yield world


def test_results_find_their_calls_by_id_or_else_by_name_and_order():
    calls = said(call("a"), call("b"), call("a"), call("a", id="x"), role="model")
    results = said(
        result("a", "4", id="x"), result("b", "2", id="made up"), result("a", "1"), result("a", "3")
    )
    request = read(contents=[said("go"), calls, results])
    texts = {message.call_id: message.text for message in request.messages}
    assert ([texts[each.id] for each in request.messages[1].calls], request.unpaired) == ([*"1234"], None)


def test_chunks_that_a_chat_helper_kept_apart_are_one_reply():
    chunks = [said(part, role="model") for part in ("Hel", "lo.", {"text": "", "thought_signature": "c2ln"})]
    assert [each.text for each in read(contents=[said("go"), *chunks]).messages] == ["go", "Hello."]


def test_its_own_kind_of_schema_becomes_json_schema():
    given = {"type": 5, "min_items": "1", "items": {"type": "INTEGER", "enum": ["1"], "nullable": True}}
    assert as_json_schema({"type": "OBJECT", "properties": {"max_items": given}, "propertyOrdering": []}) == {
        "type": "object",
        "properties": {
            "max_items": {
                "type": "array",
                "minItems": 1,
                "items": {"type": ["integer", "null"], "enum": [1, None]},
            }
        },
    }


@pytest.mark.parametrize(
    ("allowed", "choice", "offered"),
    [(["b"], ToolChoice("named", "b"), "abc"), (["a", "c"], ToolChoice("required"), "ac")],
)
def test_allowed_functions_narrow_the_choice(allowed, choice, offered):
    config = {"function_calling_config": {"mode": "any", "allowed_function_names": allowed}}
    request = read(tools={"function_declarations": [{"name": name} for name in "abc"]}, tool_config=config)
    assert (request.tool_choice, "".join(tool.name for tool in request.tools)) == (choice, offered)


@pytest.mark.parametrize(
    ("document", "field"),
    [
        ({"contents": []}, "contents"),
        ({"contents": [said(call(""), role="model")]}, "contents[0].parts[0].functionCall.name"),
        ({"generationConfig": {"candidateCount": 2}}, "generationConfig.candidateCount"),
        ({"generationConfig": {"topP": "high"}}, "generationConfig.topP"),
    ],
)
def test_a_malformed_request_names_its_field(document, field):
    with pytest.raises(Stop) as stop:
        read(**document)
    assert stop.value.param == field


@pytest.mark.parametrize(
    "fields",
    [
        {"cachedContent": "cachedContents/a"},
        {"tools": [{"googleSearch": {}}]},
        {"generationConfig": {"responseModalities": ["IMAGE"]}},
        {"contents": [said({"fileData": {"fileUri": "gs://bucket/a.pdf"}})]},
    ],
)
async def test_what_only_google_has_goes_to_it_and_stops_elsewhere(native, google, world, upstream, fields):
    body = {"contents": [said("go")], **fields}
    answers = [await each.call("POST", WHOLE, body) for each in (native, world)]
    assert (google.requests, answers[1].status, upstream.generations) == ([body], 400, 0)


@pytest.mark.parametrize(
    ("model", "options", "config"),
    [
        ("gemini-3.7-flash", Options(effort="xhigh"), {"includeThoughts": True, "thinkingLevel": "high"}),
        ("gemini-3.7-flash", Options(thinking=True), {"includeThoughts": True, "thinkingBudget": -1}),
        ("gemini-3.7-flash", Options(effort="auto"), {"includeThoughts": True, "thinkingBudget": -1}),
        ("gemini-3.7-flash", Options(effort="none"), {"thinkingLevel": "low"}),
        ("gemini-2.5-flash", Options(effort="low"), {"includeThoughts": True, "thinkingBudget": 1024}),
        ("gemini-2.5-flash", Options(thinking=False), {"thinkingBudget": 0}),
        ("gemini-2.5-pro", Options(thinking=False), {"thinkingBudget": 512}),
        ("gemini-2.0-flash", Options(effort="high"), None),
    ],
)
def test_each_generation_is_asked_to_think_in_its_own_way(model, options, config):
    assert written(model, options=options).fields.get("generationConfig", {}).get("thinkingConfig") == config


def test_an_older_model_gets_a_format_beside_tools_in_its_prompt():
    fields = written(
        "gemini-2.5-pro", tools=(Tool("a"),), options=Options(format=Format({"title": "T"}))
    ).fields
    assert ("generationConfig" in fields, '{"title":"T"}' in str(fields["systemInstruction"])) == (
        False,
        True,
    )


def test_results_go_in_the_order_of_their_calls_and_the_first_call_is_marked():
    calls = Message.of("assistant", calls=[Call("1", "a", "{}"), Call("2", "a", "{}")])
    history = (calls, Message.result("2", "second"), Message.result("1", "first"))
    opening, reply, results = written(messages=history).fields["contents"]
    assert (opening["role"], results) == ("user", said(result("a", "first"), result("a", "second")))
    assert [part.get("thoughtSignature") for part in reply["parts"]] == [STAND_IN, None]


async def test_a_stream_without_alt_is_one_array_even_if_it_fails(world, upstream):
    upstream.script(say("Once upon a time.", reasoning="Unasked."), cut("Half of this arrives.", calls=[]))
    answer, failed = [await ask(world, said(text), path=ARRAY) for text in "ab"]
    assert answer.headers["Content-Type"].startswith("application/json")
    assert "".join(part["text"] for part in parts_in(*answer.json)) == "Once upon a time."
    assert failed.json[-1]["error"]["details"][0]["reason"] == "outcome_unknown"


async def test_the_javascript_sdk_gets_a_bare_error_and_no_line_separator(world, upstream):
    upstream.script(cut("Half\u2028of this arrives.", calls=[]))
    answer = await ask(world, path=EVENTS, headers={"x-goog-api-client": "google-genai-sdk/1 gl-node/v22"})
    assert b"Half\\u2028" in answer.body
    assert json.loads(answer.body.rpartition(b"\n\n")[2])["error"]["code"] == 400


async def test_a_busy_provider_names_its_wait_in_the_body(world, upstream):
    upstream.script(status(429, headers={"Retry-After": "7"}))
    error = (await ask(world)).error
    assert (error["status"], error["details"][-1]["retryDelay"]) == ("RESOURCE_EXHAUSTED", "7s")


@pytest.mark.parametrize("version", ["v1", "v1beta"])
async def test_the_sdk_lists_models_and_counts_tokens(new_world, upstream, version):
    async with Gemini(await new_world(context_window=9000), version=version) as sdk:
        models = sdk.client.models
        listed = {each.name: each.input_token_limit async for each in await models.list()}
        assert listed == {"models/m1": 9000, "models/work/m1": 9000}
        assert (await models.get(model="work/m1")).input_token_limit == 9000
        assert (await models.count_tokens(model="m1", contents="x" * 100)).total_tokens == 34
    assert upstream.generations == 0


async def test_a_gemini_provider_counts_tokens_itself(native, google):
    google.refusal = lambda *given: status(200, {"totalTokens": 777, "promptTokensDetails": []})
    whole = {"contents": [said("go")], "model": "models/google/m1", **READ}
    answer = await native.call(
        "POST", "/v1beta/models/google/m1:countTokens", {"generateContentRequest": whole}
    )
    assert (answer.json["totalTokens"], google.paths) == (777, ["/v1beta/models/m1:countTokens"])
    assert google.requests == [{"generateContentRequest": whole | {"model": "models/m1"}}]


async def test_a_video_by_address_may_fill_the_window_under_a_cap(tmp_path, google):
    prices = [{"model": "*", "input": 10, "output": 0}]
    table = google.table(context_window=1_000_000, prices=prices, budget={"cost_per_day": "1"})
    video = {"fileData": {"fileUri": "https://example.com/a.mp4"}}
    async with World(tmp_path, {"google": table}, env={KEY_VARIABLE: KEY}) as world:
        assert [(await ask(world, said(part))).status for part in ("go", video)] == [200, 400]


async def test_no_signature_of_a_call_made_again_and_again_reaches_a_rival(tmp_path, google):
    async with GeminiApi(["m2"]) as rival:
        providers, history = {"google": google.table(), "rival": rival.table()}, [said("go")]
        async with World(tmp_path, providers, env={KEY_VARIABLE: KEY}) as world:
            google.default = say(calls=[A_CALL])
            for _ in range(10):
                reply = parts_in((await ask(world, *history, **READ)).json)
                history += [said(*reply, role="model"), said(result("read", "A"))]
            await ask(world, *history, path=WHOLE.replace("m1", "m2"), **READ)
    assert (google.refused, rival.refused, rival.gist(rival.requests[0]).signatures) == ([], [], [])


async def test_a_name_may_hold_slashes_and_colons(new_world, upstream):
    world, key = await new_world(models=["org/m:8b"]), {"x-goog-api-key": API_TOKEN}
    path, body = "/v1/models/work/org/m:8b", {"contents": [said("go")]}
    await world.call("POST", f"{path}:generateContent", body, token=None, headers=key)
    counted = await world.call("POST", f"{path}:countTokens", {"generateContentRequest": body})
    assert (upstream.requests[0]["model"], counted.json) == ("org/m:8b", {"totalTokens": 5})


@pytest.mark.parametrize("path", [WHOLE, ARRAY, EVENTS])
async def test_every_form_of_reply_reaches_every_form_of_client(native, google, path):
    image = {"inlineData": {"mimeType": "image/png", "data": "SGk="}, "thoughtSignature": "c2ln"}
    chunks = [chunk(image), chunk(call("read", args={})), chunk("", finishReason="STOP")]
    whole = chunk(image, call("read", args={}), finishReason="STOP")
    google.script(raw(map(event, chunks)), status(200, chunks), status(200, whole))
    google.script(status(200, chunk(image, finishReason="STOP")))
    for number in range(4):
        answer = await ask(native, said(str(number)), path=path, **READ)
        got = parts_in(
            *(answer.events if answer.streamed else answer.json if path == ARRAY else [answer.json])
        )
        assert [part for part in got if part != {"text": ""}] == parts_in(whole)[: 1 + (number < 3)]


async def test_a_blocked_prompt_is_a_filtered_reply_and_counts_add_up(native, google):
    counts = {
        "promptTokenCount": 7,
        "toolUsePromptTokenCount": 3,
        "thoughtsTokenCount": 2,
        "totalTokenCount": 12,
    }
    google.default = status(
        200, blocked := {"promptFeedback": {"blockReason": "OTHER"}, "usageMetadata": counts}
    )
    assert ((await ask(native)).json, (await native.chat()).finish) == (blocked, "content_filter")
    usage = (await native.attempts())[0]["usage"]
    assert (usage["input_tokens"], usage["cache_hit_tokens"], usage["output_tokens"]) == (10, 0, 2)


async def test_a_malformed_call_is_billed_and_repaired(native, google):
    google.script(say(finish="MALFORMED_FUNCTION_CALL"), say(calls=[A_CALL]))
    assert (await native.chat(tools=TOOLS, stream=True)).calls == [A_CALL]
    bad, repair = await native.attempts()
    assert (bad["code"], bad["usage"]["output_tokens"], repair["purpose"]) == (
        "invalid_tool_response",
        5,
        "repair",
    )


async def test_a_call_of_a_tool_in_a_cache_is_the_clients_to_check(native, google):
    google.refusal = lambda *given: status(200, chunk(call("cached", args={}), finishReason="STOP"))
    assert parts_in((await ask(native, cachedContent="cachedContents/a")).json) == [call("cached", args={})]


@pytest.mark.parametrize("kind", [GeminiApi, MessagesApi])
@pytest.mark.parametrize("ids", [{}, {"id": "the-clients-own"}], ids=["no id", "another id"])
async def test_a_signature_is_restored_whatever_the_client_does_to_ids(tmp_path, kind, ids):
    async with kind() as api, World(tmp_path, {"work": api.table()}, env={KEY_VARIABLE: KEY}) as world:
        api.script(say(calls=[A_CALL], reasoning="Look."))
        await ask(world, **READ)
        await world.restart()
        echo = said(call("read", args=A_CALL[1], **ids) | {"thoughtSignature": STAND_IN}, role="model")
        answer = await ask(world, said("go"), echo, said(result("read", "done", **ids)), **READ)
    assert (answer.status, api.refused, api.gist(api.requests[1]).signatures) == (200, [], api.issued)


async def test_a_signature_that_the_journal_lacks_passes_beside_a_reply_with_the_same_words(native, google):
    reading = call("read", args={})
    own = [{"text": "", "thoughtSignature": "b25l"}, reading | {"thoughtSignature": "dHdv"}]
    google.refusal = lambda *given: status(200, chunk(*own, finishReason="STOP"))
    await ask(native, **READ)
    history = [
        said("go"),
        said(reading | {"thoughtSignature": "ZWxzZQ=="}, role="model"),
        said(result("read", "A")),
    ]
    await ask(native, *history, **READ)
    assert google.requests[1]["contents"] == history


async def test_a_withheld_reply_is_rechecked(new_world, upstream):
    world = await new_world(tools="dsml", repair=False)
    upstream.script(say(GOOD))
    with older_decoder():
        stopped = await ask(world, **READ)
    assert (await world.cli("recheck", stopped.attempt, "--yes")).code == 0
    answer = await ask(world, said("go"), said("Go on."), **READ)
    assert (parts_in(answer.json)[-1]["functionCall"]["name"], upstream.generations) == ("read", 1)


async def test_a_foreign_history_is_imported_and_goes_on_without_ids(account, site):
    path, history = WHOLE.replace("m1", account.model), [said("go"), said(ANSWER, role="model"), said("more")]
    stop = (await ask(account, *history, path=path, **READ)).error
    assert stop["details"][0]["reason"] == "unknown_history"
    assert (await account.cli(*commands_in(stop["message"])[-1], "--yes")).code == 0
    site.script(sites.reply(dsml(("read", {"path": "a"}))), "Done.")
    await ask(account, *history, path=path, **READ)
    history += [said(call("read", args={"path": "a"}), role="model"), said(result("read", "A"))]
    assert parts_in((await ask(account, *history, path=path, **READ)).json) == [{"text": "Done."}]
    assert len({each.conversation for each in site.generations}) == 1


async def test_another_wires_image_and_file_arrive_as_parts(native, google):
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png?size=2"}}
    file = {"type": "file", "file": {"file_data": "data:application/pdf;base64,SGk="}}
    await native.chat([user([image, file])])
    assert google.requests[0]["contents"][0]["parts"] == [
        {"fileData": {"mimeType": "image/png", "fileUri": "https://example.com/a.png?size=2"}},
        {"inlineData": {"mimeType": "application/pdf", "data": "SGk="}},
    ]
