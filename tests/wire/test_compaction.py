"""A compaction, by a model that has none of its own."""

import pytest

from tests.support.sdks import Responses
from tests.support.upstream import say
from tests.support.world import TOOLS, user
from tests.wire.helpers import events

HISTORY = [user("The release is on Tuesday."), {"role": "assistant", "content": "Noted."}]
SUMMARY = "They ship on the second weekday. ü"
FUNCTION = {"type": "function", **TOOLS[0]["function"]}


async def goes_on(world, upstream, output):
    assert [item["type"] for item in output] == ["compaction"]
    assert "tools" not in upstream.requests[-1]
    assert upstream.requests[-1]["messages"][:2] == HISTORY
    await world.call("POST", "/v1/responses", {"model": "m1", "input": [*output, user("When?")]})
    summed_up, question = upstream.requests[-1]["messages"]
    assert (summed_up["content"].endswith(SUMMARY), question) == (True, user("When?"))
    assert [attempt["usage"]["output_tokens"] for attempt in await world.attempts()] == [5, 5]


async def test_the_route_gives_one_item_that_brings_the_summary_back(world, upstream):
    upstream.script(say(SUMMARY, reasoning="Hm."))
    async with Responses(world) as sdk:
        done = await sdk.client.responses.compact(model="m1", input=HISTORY, extra_body={"tools": [FUNCTION]})
    assert (done.object, done.usage.total_tokens) == ("response.compaction", 15)
    await goes_on(world, upstream, [item.model_dump(exclude_none=True) for item in done.output])


@pytest.mark.parametrize("stream", [False, True])
async def test_so_does_a_trigger_item(world, upstream, stream):
    upstream.script(say(SUMMARY))
    asked = {"input": [*HISTORY, {"type": "compaction_trigger"}], "tools": [FUNCTION], "stream": stream}
    answer = await world.call("POST", "/v1/responses", {"model": "m1", **asked})
    response = events(answer.body.replace(b":\n\n", b""))[-1]["response"] if stream else answer.json
    assert response["status"] == "completed"
    await goes_on(world, upstream, response["output"])


async def test_a_blank_summary_never_takes_the_place_of_a_history(world, upstream):
    call = {"type": "function_call", "call_id": "a", "name": "read", "arguments": "{}"}
    history = [*HISTORY, call, {"type": "function_call_output", "call_id": "a", "output": "x"}]
    upstream.script(say(" "))
    answer = await world.call("POST", "/v1/responses/compact", {"model": "m1", "input": history})
    assert answer.code == "invalid_tool_response"


async def test_another_providers_compaction_is_a_placeholder(world, upstream):
    foreign = {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAAopaque"}
    await world.call("POST", "/v1/responses", {"model": "m1", "input": [user("a"), foreign, user("b")]})
    texts = [each["content"] for each in upstream.requests[0]["messages"]]
    assert (texts[::2], "compacted" in texts[1], "opaque" in texts[1]) == (["a", "b"], True, False)
