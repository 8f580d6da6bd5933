"""What the makers' SDKs can send and get, though agents seldom do."""

import pytest

from tests.support.apis import GeminiApi, MessagesApi, ResponsesApi
from tests.support.sdks import Chat, Messages, Responses
from tests.support.upstream import DONE, chunk, raw, say, status
from tests.support.world import TOOLS, user

READ = {"type": "tool_use", "id": "a", "name": "read", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "x"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "x"}
CALL = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
MCP = {"name": "files", "url": "https://example.com/mcp"}
AUDIO = {"type": "input_audio", "audio_url": "data:audio/mpeg;base64,AAAA"}


def assistant(content):
    return {"role": "assistant", "content": content}


class AnyMessages(MessagesApi):
    def refusal(self, request, body):
        return None


class AnyGemini(GeminiApi):
    def refusal(self, request, body):
        return None


class AnyResponses(ResponsesApi):
    def refusal(self, request, body):
        return None


def message(*content, stop_reason="end_turn"):
    return status(200, {"type": "message", "content": content, "stop_reason": stop_reason})


def response(*content, **fields):
    output = [{"type": "message", "role": "assistant", "content": content}]
    return status(200, {"status": "completed", "output": output, **fields})


@pytest.mark.parametrize(
    ("given", "reply"),
    [
        ({"max_tokens": 0}, message(stop_reason="max_tokens")),
        ({}, message({"type": "text", "text": "So far"}, stop_reason="server_timeout")),
        ({"messages": [user("a"), {"role": "system", "output_config": {"effort": "low"}}]}, None),
        (
            {"tools": [{"type": "browser_toolset_20260801"}]},
            message(READ | {"name": "navigate", "toolset_name": "browser"}, stop_reason="tool_use"),
        ),
        (
            {
                "messages": [
                    *(user("a"), assistant([READ]), user([RESULT | {"status": "running"}])),
                    *(assistant("Waiting."), user([RESULT])),
                ]
            },
            None,
        ),
    ],
)
async def test_messages_forwards_them(serve, given, reply):
    world, api = await serve(AnyMessages)
    api.script(reply or message({"type": "text", "text": "Hi."}))
    asked = {"model": "m1", "max_tokens": 9, "messages": [user("a")], **given}
    answer = await world.call("POST", "/v1/messages", asked)
    assert (answer.status, api.requests) == (200, [asked])


@pytest.mark.parametrize(
    ("given", "calls"),
    [
        ({"input": [user([AUDIO, {"type": "input_audio", "file_id": "file-1"}])]}, []),
        ({"input": [user("a"), assistant([{"type": "output_audio", "data": "AAAA"}]), user("b")]}, []),
        ({"input": [user("a"), {"type": "local_shell_call", "call_id": "a", "action": {}}, OUTPUT]}, []),
        ({"input": [user("a"), CALL | {"async": True}, assistant("Waiting."), user("b")]}, []),
        ({"previous_response_id": "resp_1"}, []),
        ({"input": "a", "prompt": {"id": "pmpt_1"}}, [CALL]),
        ({"input": [user("a"), {"type": "configuration_update", "tools": {"add": []}}]}, [CALL]),
    ],
)
async def test_responses_forwards_them(serve, given, calls):
    world, api = await serve(AnyResponses)
    hello = response({"type": "output_text", "text": "Hi."})
    api.script(status(200, {"status": "completed", "output": calls}) if calls else hello)
    answer = await world.call("POST", "/v1/responses", {"model": "m1", **given})
    assert (answer.status, api.requests) == (200, [{"model": "m1", **given}])


async def test_inline_audio_is_converted(world, upstream):
    await world.call("POST", "/v1/responses", {"model": "m1", "input": [user([AUDIO])]})
    sound = {"type": "input_audio", "input_audio": {"data": "AAAA", "format": "mp3"}}
    assert upstream.requests[0]["messages"] == [user([sound])]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("kind", "finish"), [(Chat, "stop"), (Messages, "refusal")])
async def test_a_refusal_in_chat_is_delivered_as_one_and_never_repaired(
    world, upstream, kind, finish, stream
):
    upstream.script(raw([chunk({"role": "assistant", "refusal": "No."}), chunk({}, "stop"), DONE]))
    asked = {"tools": TOOLS, "tool_choice": "required"} if kind is Chat else {"max_tokens": 9}
    route = "chat/completions" if kind is Chat else "messages"
    answer = await world.call("POST", f"/v1/{route}", world.body("a", stream=stream, **asked))
    assert (b'_reason":"%b"' % finish.encode() in answer.body, b'"No."' in answer.body) == (True, True)
    assert upstream.generations == 1


@pytest.mark.parametrize(
    ("reply", "finish"),
    [
        (response({"type": "refusal", "refusal": "No."}), "content_filter"),
        *(
            (response({"text": "No."}, status="incomplete", incomplete_details={"reason": reason}), "length")
            for reason in ("max_messages", "reasoning_deadline_exceeded")
        ),
    ],
)
async def test_the_rarer_endings_of_responses_are_delivered(serve, reply, finish):
    world, api = await serve(ResponsesApi)
    api.script(reply, reply)
    answer = await world.chat()
    assert (answer.text, answer.finish) == ("No.", finish)
    own = await world.call("POST", "/v1/responses", {"model": "m1", "input": "a"})
    assert own.body == b"".join(reply.chunks)


async def test_an_escalation_of_geminis_is_a_filtered_reply(serve):
    world, api = await serve(GeminiApi)
    api.script(
        status(200, {"candidates": [{"content": {"parts": [{"text": "No."}]}, "finishReason": "ESCALATION"}]})
    )
    answer = await world.chat()
    assert (answer.text, answer.finish, api.generations) == ("No.", "content_filter", 1)


@pytest.mark.parametrize(
    ("server", "path", "given"),
    [
        (
            AnyGemini,
            "/v1beta/models/m1:generateContent",
            {"contents": [{"parts": [{"text": "a"}]}], "tools": [{"mcpServers": [MCP]}]},
        ),
        (
            AnyMessages,
            "/v1/messages",
            {"model": "m1", "max_tokens": 9, "messages": [user("a")], "mcp_servers": [MCP]},
        ),
        (AnyResponses, "/v1/responses", {"model": "m1", "input": "a", "tools": [{"type": "mcp", **MCP}]}),
        (AnyResponses, "/v1/responses", {"model": "m1", "input": "a", "conversation": "conv_1"}),
    ],
)
async def test_a_request_that_can_act_on_the_providers_side_is_never_resent_by_the_bridge(
    serve, server, path, given
):
    world, api = await serve(server, on_unknown="resend")
    api.script(status(502))
    answer = await world.call("POST", path, given)
    assert (answer.status, api.requests, await world.states()) == (503, [given], ["unknown"])


async def test_a_result_without_an_id_is_the_users_unless_its_call_has_none_either(strict, api):
    await strict.chat([user("a"), {"role": "tool", "content": "Look again."}])
    async with Responses(strict) as sdk:
        await sdk.ask([user("b"), OUTPUT | {"call_id": "", "output": "Look again."}])
    assert [each["messages"][1]["content"].endswith("Look again.") for each in api.requests] == [True, True]
    assert api.refused == []


async def test_a_call_and_its_result_may_both_have_an_empty_id(world, upstream):
    call = {"id": "", "type": "function", "function": {"name": "read", "arguments": "{}"}}
    result = {"role": "tool", "tool_call_id": "", "content": "x"}
    history = [user("a"), {"role": "assistant", "tool_calls": [call]}, result]
    assert ((await world.chat(history)).status, upstream.requests[0]["messages"]) == (200, history)


async def test_a_choice_may_be_as_flat_as_its_tool(strict, api):
    api.script(say(calls=[("patch", {"input": "x"})]))
    patch = {"type": "custom", "name": "patch"}
    assert (await strict.chat(tools=[patch], tool_choice=patch)).finish == "tool_calls"
    assert api.requests[0]["tool_choice"] == {"type": "function", "function": {"name": "patch"}}
