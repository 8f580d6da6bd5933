"""A known agent gets the form of an error that it acts on, in a body and within a stream alike."""

import json

import pytest

from onceway._core.errors import Stop
from onceway._wire import known

HI = [{"role": "user", "content": "hi"}]
REQUESTS = {
    "chat": {"messages": HI},
    "responses": {"input": HI},
    "messages": {"messages": HI, "max_tokens": 9},
}
ASK_AGAIN = Stop("outcome_unknown", "It was cut.", status=503)


def both_forms(name, agent, stop):
    wire, headers = known.BY_NAME[name], {"user-agent": agent}
    if name not in REQUESTS:  # its stream carries the body as it is
        return [wire.error(stop, headers)]
    writer = wire.read(json.dumps({"model": "m1", **REQUESTS[name]}).encode(), headers).writer("a", 0)
    return [wire.error(stop, headers), writer.opening() + writer.failure(stop)]


@pytest.mark.parametrize("wire", known.BY_NAME)
@pytest.mark.parametrize(
    ("agent", "told"), [("deepseek-harness/1", True), ("opencode/1", True), ("an-sdk", False)]
)
def test_an_agent_that_decides_by_the_words_finds_the_status_there(wire, agent, told):
    assert {b"It was cut. (HTTP 503)" in form for form in both_forms(wire, agent, ASK_AGAIN)} == {told}


def test_claude_code_gets_the_type_that_stops_it():
    forms = both_forms("messages", "claude-cli/2", Stop("outcome_unknown", "No."))
    assert [b'"type":"policy_blocked"' in form for form in forms] == [True, True]
