"""The bodies are ours, in each service's form and with its telling words."""

import json

import pytest

from onceway._core.events import Finished, Lost
from onceway._wire import errors
from onceway._wire.body import BodyReader
from onceway._wire.building import Expected
from onceway._wire.known import BY_NAME
from tests.support.upstream import chunk, event, raw, say, status
from tests.support.world import RECOVERING, TOOLS

OVERFLOW = "context_length_exceeded"


def error(message="No.", **fields):
    return {"error": {"message": message, **fields}}


def per(period):
    details = [
        {"violations": [{"quotaId": f"RequestsPer{period}PerProject-FreeTier"}]},
        {"retryDelay": "47.2s"},
    ]
    return error("You exceeded your current quota.", status="RESOURCE_EXHAUSTED", details=details)


def meaning(read):
    try:
        ending = read()
    except Lost:
        return "unknown"
    return ending.raw.finish if isinstance(ending, Finished) else ending.cause or ending.code


@pytest.mark.parametrize(
    ("code", "body", "wanted"),
    [
        (529, error(type="overloaded_error"), "busy"),
        (429, per("Minute"), "busy"),
        (429, error("Tokens per minute limit exceeded", code="token_quota_exceeded"), "busy"),
        (429, {"message": "Slow down.", "code": "1300"}, "busy"),
        (429, per("Day"), "quota"),
        (429, [per("Day")], "quota"),
        (429, error(type="insufficient_quota", code="other"), "quota"),
        (429, error(details={"error_code": "enforced_spend_limit_reached"}), "quota"),
        (400, error("You have reached your specified API usage limits."), "quota"),
        (429, error(code="1308"), "quota"),
        (402, error(), "balance"),
        (400, error("Your credit balance is too low."), "balance"),
        (429, error(type="exceeded_current_quota_error"), "balance"),
        (429, error(code="1113"), "balance"),
        (500, error("insufficient balance (1008)"), "balance"),
        (401, "<html>", "key"),
        (400, error(details=[{"reason": "API_KEY_INVALID"}]), "key"),
        (400, {"code": "invalid-argument", "error": "Incorrect API key provided."}, "key"),
        (403, error("Not for your region."), "access"),
        (422, {"detail": [{"loc": ["body"], "input": "insufficient balance"}]}, "upstream_failure"),
        (500, error("image input is not supported - hint: mmproj"), "upstream_failure"),
        (500, error("Failed to parse tool call arguments as JSON"), "upstream_failure"),
        (500, {"error": "invalid JSON schema in format"}, "upstream_failure"),
        (408, error(), "unknown"),
        (500, error("The model is overloaded."), "unknown"),
        (504, error("prompt is too long"), "unknown"),
        (400, error(code="tool_use_failed", failed_generation="prompt is too long"), "malformed_call"),
        (500, {"error": "error parsing tool call: raw='{'"}, "malformed_call"),
        (400, error("Could not finish the message because max_tokens was reached."), "length"),
        (400, error("input length and `max_tokens` exceed context limit"), OVERFLOW),
        (400, error("The input token count (9) exceeds the maximum number of tokens allowed (8)."), OVERFLOW),
        (400, error(type="too_many_prompt_tokens"), OVERFLOW),
        (400, error("Please reduce the length of the messages or completion."), OVERFLOW),
        (400, {"message": "Current length is 9 while limit is 8"}, OVERFLOW),
        (400, {"message": "Prompt is too large for model with 8 maximum context length"}, OVERFLOW),
        (400, error(code="1261"), OVERFLOW),
        (400, error("Range of input length should be [1, 8]"), OVERFLOW),
        (400, {"error": "the input length exceeds the context length"}, OVERFLOW),
        (500, error("Context size has been exceeded."), OVERFLOW),
    ],
)
def test_an_http_error_has_its_class(code, body, wanted):
    assert meaning(lambda: errors.refusal(code, json.dumps(body).encode(), {}, ())) == wanted


@pytest.mark.parametrize(
    ("wire", "body", "wanted"),
    [
        ("chat", event(error(code=429)), "busy"),
        ("chat", chunk({"role": "assistant"}) + event({"choices": [error(code=503)]}), "busy"),
        ("chat", json.dumps(error(code=402)).encode(), "balance"),
        ("chat", json.dumps({"base_resp": {"status_code": 1002, "status_msg": "x"}}).encode(), "busy"),
        ("chat", event({"base_resp": {"status_code": 1004, "status_msg": "x"}}), "key"),
        ("chat", chunk({"content": "Hi"}, "stop", base_resp={"status_code": 0, "status_msg": ""}), "stop"),
        ("chat", chunk({"content": "Hi"}) + event(error(code=429)), "error"),
        ("chat", event(error(code=502)), "error"),
        ("chat", event(error(code=400)), "invalid_request"),
        ("chat", b"event: error\n" + event(error(code="tool_use_failed")), "malformed_call"),
        ("messages", b"event: error\n" + event({"type": "error", **error(type="overloaded_error")}), "busy"),
        ("responses", event({"type": "error", "code": "slow_down", "message": "No."}), "busy"),
        (
            "responses",
            event({"type": "response.failed", "response": error(code="insufficient_quota")}),
            "quota",
        ),
    ],
)
def test_an_error_inside_a_reply_is_a_refusal_only_before_any_output(wire, body, wanted):
    reader = BodyReader(BY_NAME[wire].api.reply_builder(Expected()))
    reader.feed(body)
    assert meaning(lambda: reader.close()[-1]) == wanted


@pytest.mark.parametrize(
    ("code", "body", "headers", "waits"),
    [
        (429, {}, {"retry-after-ms": "1500"}, ("2", 1.5)),
        (429, {}, {"retry-after-ms": "200", "Retry-After": "1"}, ("1", 0.2)),
        (429, {}, {"retry-after-ms": "nan"}, (None, None)),
        (429, per("Minute"), {}, ("48", 47.2)),
        (402, {}, {"Retry-After": "3"}, ("3", None)),
    ],
)
def test_a_wait_is_found_wherever_it_is_named(code, body, headers, waits):
    refused = errors.refusal(code, json.dumps(body).encode(), headers, ())
    assert (refused.code, refused.retry_after, refused.wait) == ("busy", *waits)


@pytest.mark.parametrize("stream", [False, True])
async def test_a_call_that_the_provider_could_not_read_is_booked_and_repaired(new_world, upstream, stream):
    world, body = await new_world(), error("Failed to call a function.", code="tool_use_failed")
    upstream.script(raw([event(body)]) if stream else status(400, body), say(calls=[("read", {"path": "a"})]))
    assert (await world.chat(tools=TOOLS, stream=stream)).calls == [("read", {"path": "a"})]
    attempts = [(each["state"], each["code"], each["purpose"]) for each in await world.attempts()]
    assert (attempts[0][:2], attempts[1][2]) == (("rejected", "invalid_tool_response"), "repair")


@pytest.mark.parametrize(
    "answer", [status(429, error(type="insufficient_quota")), raw([event(error(code=400))])]
)
async def test_what_no_wait_mends_is_not_sent_again(new_world, upstream, answer):
    world = await new_world(**RECOVERING)
    upstream.script(answer)
    stop = await world.chat()
    assert (stop.status, stop.code, upstream.generations) == (400, "upstream_failure", 1)
