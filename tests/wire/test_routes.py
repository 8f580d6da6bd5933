"""What needs a running bridge: identity, counting, receipts, kept requests and bad input."""

import copy
import json

import pytest

from onceway._core import wording
from onceway._core.errors import Stop
from onceway._wire import messages, responses
from tests.support.sdks import Messages, Responses
from tests.support.upstream import A_CALL, say
from tests.support.world import TOOLS, commands_in, user
from tests.wire.helpers import PIXEL_URL

RETRY = {"x-stainless-retry-count": "1"}  # an identical request is then replayed
BAD_SCHEMA = {"type": "no such type"}


async def replays(sdk, **changes):
    return (await sdk.ask(**{"history": "hello", **changes}, headers=RETRY)).replayed


async def test_what_affects_a_response_is_its_identity_and_telemetry_is_not(world, upstream):
    async with Responses(world) as sdk:
        await sdk.ask()
        telemetry = {"client_metadata": {"turn_id": "2"}, "include": ["reasoning.encrypted_content"]}
        assert await replays(sdk, extra_body=telemetry, store=True, metadata={"a": "b"}, user="u")
        others = [{"history": "bye"}, {"instructions": "A."}, {"instructions": "B."}, {"temperature": 0}]
        assert [await replays(sdk, **changes) for changes in others] == [False] * 4
    assert upstream.generations == 5


async def test_what_affects_a_message_is_its_identity_and_telemetry_is_not(world, upstream):
    def system(words, nonce):
        return [
            {"type": "text", "text": each} for each in (f"x-anthropic-billing-header: cch={nonce};", words)
        ]

    async with Messages(world) as sdk:
        await sdk.ask(system=system("A.", 1))
        telemetry = {"metadata": {"user_id": "u"}, "context_management": {"edits": []}}
        assert await replays(sdk, system=system("A.", 2), extra_body=telemetry)
        others = [{"system": system("B.", 1)}, {}, {"history": "bye"}, {"max_tokens": 5}]
        assert [await replays(sdk, **changes) for changes in others] == [False] * 4
    assert upstream.generations == 5


async def test_counting_tokens_sends_and_records_nothing(world, upstream):
    async with Messages(world) as sdk:
        count = sdk.client.messages.count_tokens
        short = await count(model="m1", messages=[user("hello")])
        long = await count(model="m1", messages=[user("hello " * 1000)])
        tooled = await count(model="m1", messages=[user("hello")], tools=[sdk.tool(TOOLS[0]["function"])])
    assert 0 < short.input_tokens < tooled.input_tokens < 1000 < long.input_tokens < 2000
    assert (upstream.generations, await world.attempts()) == (0, [])
    refused = await world.call("POST", "/v1/messages/count_tokens", b"{", token=None)
    assert (refused.json["type"], refused.error["type"]) == ("error", "authentication_error")


async def test_the_receipt_says_what_was_dropped(world, upstream):
    upstream.script(say(calls=[A_CALL]))
    async with Responses(world) as sdk:
        turn = await sdk.ask(tools=[*TOOLS, {"type": "web_search"}])
    shown = await world.admin("GET", f"/attempts/{turn.headers['x-onceway-attempt']}")
    assert b"dropped the built-in tool `web_search`" in shown.body
    assert [tool["function"]["name"] for tool in upstream.requests[0]["tools"]] == ["read", "write"]


@pytest.mark.parametrize(
    ("kind", "tool", "field"),
    [
        (
            Responses,
            {"type": "namespace", "name": "n", "tools": [{"name": "f", "parameters": BAD_SCHEMA}]},
            "tools[1].tools[0].parameters",
        ),
        (Messages, {"name": "f", "input_schema": BAD_SCHEMA}, "tools[1].input_schema"),
    ],
)
async def test_a_bad_schema_is_named_where_the_client_wrote_it(new_world, upstream, kind, tool, field):
    async with kind(await new_world(validate="schema")) as sdk:
        turn = await sdk.ask(tools=[{"type": "web_search"}, tool])
    assert (turn.message.startswith(f"`{field}` is not a valid"), upstream.generations) == (True, 0)


@pytest.mark.parametrize("kind", [Responses, Messages])
async def test_a_foreign_history_can_be_imported_in_its_own_wire(account, site, kind):
    history = [user("hi"), {"role": "assistant", "content": "Said elsewhere."}, user("go on")]
    async with kind(account) as sdk:
        stopped = await sdk.ask(history)
        assert stopped.code == "unknown_history"
        assert (await account.cli(*commands_in(stopped.message)[0], "--yes")).code == 0
        assert (await sdk.ask(history)).code is None
    assert ["Said elsewhere." in each.prompt for each in site.generations] == [True]


async def test_the_model_list_says_which_models_need_a_browser(world):
    assert {entry["browser"] for entry in (await world.call("GET", "/v1/models")).json["data"]} == {False}


FULL_RESPONSES = {
    "model": "m1",
    "instructions": "A.",
    "input": [
        user([{"type": "input_image", "image_url": PIXEL_URL, "detail": "low"}]),
        user([{"type": "input_file", "file_data": "x"}, {"type": "input_audio", "input_audio": {}}]),
        {"type": "reasoning", "summary": [{"text": "s"}], "content": [{"text": "c"}]},
        {"role": "assistant", "content": [{"type": "output_text", "text": "t"}]},
        {"type": "function_call", "call_id": "a", "namespace": "n", "name": "f", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "p", "input": "x"},
        {"type": "tool_search_call", "call_id": "c", "execution": "client", "arguments": {}},
        {"type": "function_call_output", "call_id": "a", "output": "o"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "o"},
        {"type": "tool_search_output", "call_id": "c", "tools": [{"name": "g"}]},
    ],
    "tools": [
        {"type": "namespace", "name": "n", "description": "d", "tools": [{"name": "f", "parameters": {}}]},
        {"type": "custom", "name": "p", "format": {"syntax": "lark", "definition": "d"}},
    ],
    "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"type": "custom", "name": "p"}]},
    "reasoning": {"effort": "low", "summary": "auto"},
    "text": {"format": {"type": "json_schema", "schema": {}}, "verbosity": "low"},
}
FULL_MESSAGES = {
    "model": "m1",
    "system": [{"type": "text", "text": "A."}],
    "messages": [
        user([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "x"}}]),
        user([{"type": "document", "title": "t", "source": {"type": "content", "content": "c"}}]),
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "t"},
                {"type": "tool_use", "id": "a", "name": "f", "input": {"x": 0.5}},
            ],
        },
        user([{"type": "tool_result", "tool_use_id": "a", "is_error": True, "content": "o"}]),
        {"role": "system", "content": [{"type": "tool_addition", "tool": {"type": "x", "name": "f"}}]},
    ],
    "tools": [{"type": "custom", "name": "f", "description": "d", "input_schema": {}, "defer_loading": True}],
    "tool_choice": {"type": "tool", "name": "f", "disable_parallel_tool_use": True},
    "thinking": {"type": "enabled"},
    "output_config": {"effort": "low"},
    "stop_sequences": ["x"],
}


def spoiled(value):
    """A copy for each place in the value and each kind of thing that could stand there instead."""
    yield from (None, True, 7, "", "timeout \ud83d", [], [7], {}, {"type": []})
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            for other in spoiled(value[key]):
                changed = copy.copy(value)
                changed[key] = other
                yield changed


@pytest.mark.parametrize(
    ("wire", "document"), [(responses.WIRE, FULL_RESPONSES), (messages.WIRE, FULL_MESSAGES)]
)
def test_a_wrong_value_anywhere_is_served_or_refused_in_neutral_words(wire, document):
    wire.read(json.dumps(document).encode(), {})
    complaints = set()
    for each in spoiled(document):
        try:
            wire.read(json.dumps(each).encode(), {}).writer("attempt", 0).opening()
        except Stop as stop:
            complaints.add(str(stop))
    assert len(complaints) > 50
    assert [each for each in complaints if not wording.is_neutral(each)] == []
