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
    if answer.code:
        return b'"tool_calls"' not in answer.body and (expect["kind"] == "reject" or case.get("either"))
    if expect["kind"] == "text":
        return (answer.text, answer.calls) == (case["text"], [])
    calls = [(call["name"], call["arguments"]) for call in expect.get("calls", ())]
    return expect["kind"] == "calls" and typed(answer.calls) == typed(calls)
