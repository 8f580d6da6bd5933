"""A client and a provider of the same wire: what passes, and the little that is changed."""

import json

import pytest

from tests.support.apis import KEY, KEY_VARIABLE, MessagesApi, ResponsesApi
from tests.support.apis.base import named
from tests.support.sdks import Chat, Messages, Responses
from tests.support.upstream import A_CALL, ANSWER, DONE, USAGE, chunk, held, raw, say, status
from tests.support.world import TOOLS, user
from tests.wire.helpers import PIXEL_URL, events

CLAUDE_CODE, CODEX = {"User-Agent": "claude-cli/2.1.358"}, {"User-Agent": "codex_exec/0.177.3"}
NATIVE = [(Messages, MessagesApi), (Responses, ResponsesApi)]


async def notes(world):
    latest = (await world.attempts())[-1]["id"]
    return (await world.admin("GET", f"/attempts/{latest}")).json["receipt"]["notes"]


async def test_messages_passes_unknown_blocks_digits_and_its_headers(serve):
    world, api = await serve(MessagesApi)
    body = (
        b'{"model":"work/m1","max_tokens":9,"novelty":1.10,"tools":[{"type":"web_search_1","name":"web_search"}],'
        b'"messages":[{"role":"user","content":[{"type":"container_upload","n":0.10000000000000000001}]}]}'
    )
    headers = {"anthropic-version": "2026-10-21", "anthropic-beta": "a,b"}
    answer = await world.call("POST", "/v1/messages", body, headers=headers)
    assert (answer.json["id"], api.bodies) == ("msg_1", [body.replace(b"work/m1", b"m1")])
    assert ({name: api.headers[0][name] for name in headers}, await notes(world)) == (headers, [])
    elsewhere = await world.call("POST", "/v1/messages", body.replace(b"work/m1", b"other"))
    assert elsewhere.error["param"] == "messages[0].content[0].type"


async def test_a_built_in_tool_that_the_client_runs_may_be_called(serve):
    world, api = await serve(MessagesApi)
    api.script(say(calls=[("bash", {"command": "ls"})]))
    async with Messages(world) as sdk:
        turn = await sdk.ask(tools=[{"type": "bash_20250124", "name": "bash"}])
    assert turn.calls == [("bash", {"command": "ls"})]


async def test_a_stored_response_is_continued_and_tells_requests_apart(serve):
    world, api = await serve(ResponsesApi)
    output = [{"type": "function_call_output", "call_id": "kept", "output": "done"}]
    async with Responses(world) as sdk:
        again = {"x-stainless-retry-count": "1"}
        turns = [await sdk.ask(output, previous_response_id=id, headers=again) for id in ("a", "b", "b")]
    assert [turn.replayed for turn in turns] == [False, False, True]
    assert [(each["input"], each["previous_response_id"]) for each in api.requests] == [
        (output, "a"),
        (output, "b"),
    ]


@pytest.mark.parametrize(("kind", "server"), NATIVE)
async def test_reasoning_that_the_client_dropped_is_restored_while_the_history_stands(serve, kind, server):
    world, api = await serve(server)
    api.script(say("Hi.", reasoning="Greet."))
    async with kind(world) as sdk:
        await sdk.ask("hello")
        for opening, restored in (("hello", api.issued[:]), ("edited", [])):
            await sdk.ask([user(opening), {"role": "assistant", "content": "Hi."}, user("More.")])
            assert (api.gist(api.requests[-1]).signatures, api.refused) == (restored, [])


async def test_a_signature_that_binds_the_tools_is_not_restored_after_they_change(serve):
    world, api = await serve(MessagesApi)
    api.script(say("Hi.", reasoning="Greet."))
    async with Chat(world) as sdk:
        turn = await sdk.ask(tools=TOOLS)
        await sdk.ask([user("hello"), *turn.echo, user("More.")], tools=TOOLS[:1])
    assert (api.gist(api.requests[-1]).signatures, api.refused) == ([], [])


@pytest.mark.parametrize(("kind", "server"), NATIVE)
async def test_reasoning_that_the_bridge_wrote_is_left_out(serve, upstream, kind, server):
    world, api = await serve(server)
    upstream.script(say("Reading.", [(*A_CALL, "functions.read:0")], "Look."))
    async with kind(world) as sdk:
        turn = await sdk.ask(tools=TOOLS, model="other")
        assert (await sdk.ask([user("hello"), *turn.with_results()], tools=TOOLS)).text == ANSWER, api.refused
    got = api.gist(api.requests[0])
    assert got.history == [
        ("user", "hello"),
        ("assistant", "Reading."),
        ("call", *A_CALL),
        ("result", "done"),
    ]
    assert (got.signatures, len(await notes(world))) == ([], 1)


@pytest.mark.parametrize(("kind", "server"), NATIVE)
async def test_a_signature_that_the_bridge_never_saw_passes(serve, kind, server):
    world, api = await serve(server)
    api.script(say("Hi.", reasoning="Greet."))
    async with kind(world) as sdk:
        altered = json.loads(json.dumps((await sdk.ask()).echo).replace(api.issued[0], "altered"))
        turn = await sdk.ask([user("hello"), *altered, user("More.")])
    assert (turn.code, api.gist(api.requests[1]).signatures) == ("upstream_failure", ["altered"])


@pytest.mark.parametrize(("kind", "server"), NATIVE)
async def test_only_the_entries_that_must_change_are_written_anew(serve, kind, server):
    world, api = await serve(server, images=False)
    api.script(say("Reading.", [A_CALL, A_CALL], "Look."))
    async with kind(world) as sdk:
        turn = await sdk.ask(tools=TOOLS)
        (picture,) = sdk.with_everything("", "See.", PIXEL_URL, {}, 1)["history"]
        history = [user("hello"), *turn.echo, *sdk.results(turn.ids[:1], "done"), picture]
        assert (await sdk.ask(history, tools=TOOLS)).text == ANSWER, api.refused
    (sent,) = [value for name, value in api.requests[1].items() if name in ("messages", "input")]
    assert sent[: 1 + len(turn.echo)] == history[: 1 + len(turn.echo)]
    assert ("No result was recorded" in str(sent), "image omitted" in str(sent)) == (True, True)


@pytest.mark.parametrize(
    ("server", "route", "asked", "headers", "closing"),
    [
        (
            MessagesApi,
            "messages",
            {"max_tokens": 9, "messages": [user("hi")]},
            CLAUDE_CODE,
            "content_block_stop",
        ),
        (ResponsesApi, "responses", {"input": "hi"}, CODEX, "response.output_item.done"),
    ],
)
async def test_an_agent_gets_what_closes_a_block_only_with_the_whole_reply(
    serve, server, route, asked, headers, closing
):
    world, api = await serve(server)
    api.script(reply := held(say("The end", reasoning="Hm."), after=8))
    async with world.open(
        "POST", f"/v1/{route}", {"model": "m1", "stream": True, **asked}, headers=headers
    ) as stream:
        early = await stream.content.readuntil(b"The end")
        reply.release()
        kinds = [each["type"] for each in events(early + await stream.content.read())]
    assert (closing.encode() in early, kinds.count(closing)) == (False, 2)


@pytest.mark.parametrize(("kind", "server"), NATIVE)
async def test_no_repair_follows_signed_reasoning_that_has_left(serve, kind, server):
    world, api = await serve(server)
    api.script(say("Writing.", [("write", {})], "Look."))
    async with kind(world, stream=True) as sdk:
        turn = await sdk.ask(tools=TOOLS)
    assert (turn.retryable, turn.calls, api.generations) == (True, [], 1)


async def test_a_repair_sends_a_bound_history_again_unchanged(serve):
    world, api = await serve(MessagesApi)
    api.script(say(calls=[("write", {})], reasoning="Look."), say(calls=[A_CALL], reasoning="Again."))
    assert (await world.chat(tools=TOOLS)).calls == [A_CALL]
    assert api.bodies[0] == api.bodies[1]


async def test_an_unknown_event_passes_in_its_place_and_is_replayed(serve):
    world, api = await serve(MessagesApi)
    stream = api.plan(say("Hi."), {"model": "m1", "stream": True}).chunks
    api.script(raw([*stream[:4], named("novelty", n=1), *stream[4:]]))
    asked = {"model": "m1", "max_tokens": 9, "messages": [user("hi")], "stream": True}
    first, again = [
        await world.call("POST", "/v1/messages", asked, headers={"Idempotency-Key": "k"}) for _ in "ab"
    ]
    assert (events(first.body)[3], again.body, again.replayed) == (
        {"type": "novelty", "n": 1},
        first.body,
        True,
    )


async def test_a_compaction_is_the_providers_own(serve):
    world, api = await serve(ResponsesApi)
    item = {"type": "compaction", "id": "cmp_1", "encrypted_content": "sealed"}
    compacted = json.dumps(
        {"id": "r", "object": "response.compaction", "output": [user("hi") | {"type": "message"}, item]}
    )
    api.script(raw([compacted], "application/json"))
    answer = await world.call("POST", "/v1/responses/compact", {"model": "m1", "input": "hi"})
    await world.call("POST", "/v1/responses", {"model": "m1", "input": [item, user("On.")]})
    assert (answer.body.decode(), api.paths[0]) == (compacted, "/v1/responses/compact")
    assert [each["input"] for each in api.requests] == ["hi", [item, user("On.")]]


async def test_tokens_are_counted_by_the_provider_or_else_estimated(serve):
    world, api = await serve(MessagesApi)
    api.refusal = lambda request, body: None
    api.script(status(200, {"input_tokens": 777}), status(404))
    asked = {"model": "work/m1", "messages": [user("hi")]}
    counts = [
        (await world.call("POST", "/v1/messages/count_tokens", asked)).json["input_tokens"] for _ in "ab"
    ]
    assert (counts, api.paths[0], api.requests[0]["model"]) == ([777, 5], "/v1/messages/count_tokens", "m1")
    assert await world.attempts() == []


async def test_a_reply_that_cannot_be_told_in_the_other_form_is_written_anew(serve):
    world, api = await serve(MessagesApi)
    reply = {"content": [{"type": "text", "text": "Hi."}, {"no": "type"}], "stop_reason": "end_turn"}
    api.script(status(200, reply))
    async with Messages(world, stream=True) as sdk:
        assert (await sdk.ask()).text == "Hi."


async def test_a_stream_replayed_whole_has_its_lists_put_together(world, upstream):
    notes = [{"type": "url", "summary": "a"}, {"type": "url", "summary": "b"}]
    details = [{"type": "t", "text": "a"}, {"type": "t", "text": "b"}, {"type": "t", "signature": "s"}]
    deltas = [{"annotations": [each]} for each in notes] + [{"reasoning_details": [each]} for each in details]
    upstream.script(raw([*map(chunk, deltas), chunk({"content": "Hi"}, "stop"), DONE]))
    _, whole = [await world.chat(stream=stream, headers={"Idempotency-Key": "k"}) for stream in (True, False)]
    joined = [{"type": "t", "text": "ab", "signature": "s"}]
    assert whole.message == {
        "role": "assistant",
        "content": "Hi",
        "annotations": notes,
        "reasoning_details": joined,
    }


async def test_a_chat_stream_keeps_its_fields_and_gets_its_calls_whole(world, upstream):
    head = {"index": 0, "id": "a", "function": {"name": "read", "arguments": ""}, "extra": 1}
    more = [{"index": 0, "function": {"arguments": piece}} for piece in ('{"path"', ': "x"}')]
    calls = [chunk({"tool_calls": [each]}) for each in (head, *more)]
    upstream.script(
        raw([chunk({"content": "Hi", "novelty": 1}), *calls, chunk({}, "eos"), chunk(usage=USAGE), DONE])
    )
    answer = await world.chat(tools=TOOLS, stream=True)
    text, batch, end = [event["choices"][0] for event in answer.events]
    whole = {**head, "type": "function", "function": {"name": "read", "arguments": '{"path": "x"}'}}
    assert (text["delta"]["novelty"], batch["delta"], end["finish_reason"]) == (
        1,
        {"tool_calls": [whole]},
        "tool_calls",
    )


@pytest.mark.parametrize("stream", [False, True])
async def test_a_reply_that_echoes_the_key_is_not_passed_on_as_it_is(new_world, upstream, stream):
    world = await new_world(api_key_env=KEY_VARIABLE, env={KEY_VARIABLE: KEY})
    upstream.fingerprint = KEY
    answer = await world.chat(stream=stream)
    assert (answer.text, KEY.encode() in answer.body) == (ANSWER, False)
