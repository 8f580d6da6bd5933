"""Every case of the corpus, through the HTTP route."""

import pytest

from tests.corpus.load import CASES, FUNCTIONS, typed
from tests.support.upstream import say


@pytest.mark.parametrize(("stream", "piece"), [(False, 100_000), (True, 7)])
async def test_each_case_gives_its_result(new_world, upstream, stream, piece):
    world = await new_world(tools="dsml", repair=False)
    wrong = []
    for case in CASES:
        upstream.script(say(case["text"], finish=case["finish"], piece=max(piece, len(case["text"]) // 200)))
        tools, choice = [FUNCTIONS[name] for name in case["tools"]], case.get("tool_choice", "auto")
        answer = await world.chat(case["id"], tools=tools, tool_choice=choice, stream=stream)
        if not gives(case, answer):
            wrong.append(case["id"])
    assert (wrong, upstream.generations) == ([], len(CASES))


def gives(case, answer):
    expect = case["expect"]
    text = answer.text if answer.status == 200 else ""
    if any(each in text for each in case.get("withheld", ())):
        return False
    if answer.code:
        return b'"tool_calls"' not in answer.body and (expect["kind"] == "reject" or case.get("either"))
    if "reasoning" in expect and answer.message.get("reasoning_content") != expect["reasoning"]:
        return False
    if expect["kind"] == "text":
        return (answer.text, answer.calls) == (expect.get("text", case["text"]), [])
    calls = [(call["name"], call["arguments"]) for call in expect.get("calls", ())]
    return expect["kind"] == "calls" and typed(answer.calls) == typed(calls)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("decode_text", [False, True])
async def test_think_tags_pass_only_on_the_same_wire_with_native_tools(
    new_world, upstream, decode_text, stream
):
    world = await new_world(decode_text=decode_text)
    written = "<think>\nHm.\n</think>\n\nSo."
    upstream.script(say(written, piece=3), say(written, piece=3))
    assert (await world.chat(stream=stream)).message == {"role": "assistant", "content": written}
    answer = await world.call("POST", "/v1/messages", world.body("hello", max_tokens=9, stream=stream))
    parts = [event.get("delta", {}) for event in answer.events] if stream else answer.json["content"]
    assert ["".join(part.get(kind, "") for part in parts) for kind in ("thinking", "text")] == ["Hm.", "So."]


async def test_json_that_was_asked_for_is_no_call(new_world, upstream):
    world = await new_world(tools="hermes")
    written = '{"name": "get_goal", "parameters": {}}'
    upstream.script(say(written), say(written))
    tools = [FUNCTIONS["get_goal"]]
    assert (await world.chat(tools=tools, response_format={"type": "json_object"})).text == written
    assert (await world.chat(tools=tools, response_format={"type": "text"})).calls == [("get_goal", {})]
