import asyncio

import pytest

from onceway import Denied, LoopError, run_loop
from onceway._system.home import Home
from tests.support.upstream import Upstream, cut, drop, endless, held, raw, say, status

ADD = ("add", {"a": 1, "b": 2})


@pytest.fixture
async def up():
    async with Upstream() as upstream:
        yield upstream


@pytest.fixture
def ran():
    return []


@pytest.fixture
def loop(up, ran):
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        ran.append(("add", a, b))
        return a + b

    async def slow(word: str) -> str:
        await asyncio.sleep(0.01)
        ran.append(("slow", word))
        return word

    def secret() -> str:
        raise Denied("not for you")

    def broken() -> str:
        raise KeyError("/private/path")

    def run(prompt="Go.", **settings):
        given = {"model": "m1", "base_url": up.base_url, "token": "the-token-of-the-bridge", **settings}
        return run_loop(prompt, [add, slow, secret, broken], **given)

    return run


async def stop(running):
    with pytest.raises(LoopError) as caught:
        await running
    return caught.value


async def test_calls_run_in_order_and_each_is_answered_under_its_own_id(up, loop, ran):
    up.script(say("On it.", [("slow", {"word": "w"}, "x"), (*ADD, "y")], reasoning="Hm."), say("It is 3."))
    result = await loop(options={"max_tokens": 9})
    assert ran == [("slow", "w"), ("add", 1, 2)]
    _, assistant, *results = up.requests[1]["messages"]
    assert (assistant["content"], assistant["reasoning_content"]) == ("On it.", "Hm.")
    assert [call["id"] for call in assistant["tool_calls"]] == ["x", "y"]
    assert [(each["tool_call_id"], each["content"]) for each in results] == [("x", "w"), ("y", "3")]
    assert (result.text, result.requests, result.input_tokens, result.output_tokens) == (
        "It is 3.",
        2,
        20,
        10,
    )
    assert [request["max_tokens"] for request in up.requests] == [9, 9]
    assert up.headers[0]["Authorization"] == "Bearer the-token-of-the-bridge"


@pytest.mark.parametrize(
    "arguments",
    ['{"a": 1', "[1, 2]", {"a": 1}, {"a": "1", "b": 2}, {"a": True, "b": 2}, {"a": 1, "b": 2, "c": 3}],
)
async def test_denials_and_bad_arguments_are_results_and_the_batch_goes_on(up, loop, ran, arguments):
    up.script(say(calls=[("add", arguments), ("secret", ""), ADD]))
    result = await loop()
    assert [call.outcome for call in result.calls] == ["bad_arguments", "denied", "ok"]
    assert up.requests[1]["messages"][3]["content"] == "Denied: not for you"
    assert ran == [("add", 1, 2)]


async def test_an_unknown_tool_stops_the_loop_before_any_call_of_its_batch(up, loop, ran):
    up.script(say(calls=[ADD, ("exec\x1b", {})]))
    error = await stop(loop())
    assert (error.code, ran, up.generations) == ("unknown_tool", [], 1)
    assert "exec\\x1b" in str(error)
    assert [message["role"] for message in error.result.messages] == ["user", "assistant", "tool", "tool"]
    assert [call.outcome for call in error.result.calls] == ["not_run", "not_run"]


@pytest.mark.parametrize("ids", [("x", "x"), ("x", ""), ("x", None)])
async def test_calls_whose_results_could_not_be_matched_do_not_run(up, loop, ran, ids):
    up.script(say(calls=[(*ADD, each) for each in ids]))
    error = await stop(loop())
    assert (error.code, ran, error.result.messages[-1]["role"]) == ("unmatched_results", [], "assistant")


async def test_no_call_runs_when_no_request_is_left_for_its_result(up, loop, ran):
    up.default = say(calls=[ADD])
    error = await stop(loop(max_requests=3))
    assert (error.code, up.generations, len(ran)) == ("request_limit", 3, 2)


async def test_a_batch_that_would_pass_the_call_limit_does_not_begin(up, loop, ran):
    up.default = say(calls=[ADD, ADD])
    error = await stop(loop(max_calls=5))
    assert (error.code, up.generations, len(ran)) == ("call_limit", 3, 4)


async def test_a_task_may_use_its_limits_to_the_full(up, loop):
    up.script(say(calls=[ADD, ADD]))
    assert len((await loop(max_requests=2, max_calls=2)).calls) == 2


async def test_until_ends_the_loop_after_a_whole_batch(up, loop, ran):
    up.default = say(calls=[ADD, ADD])
    result = await loop(until=lambda: len(ran) >= 3)
    assert (up.generations, len(ran), result.messages[-1]["role"]) == (2, 4, "tool")


async def test_a_stopped_history_can_be_taken_up_again(up, loop, ran):
    up.script(say(calls=[ADD]), say(calls=[ADD]))
    error = await stop(loop(max_requests=1))
    await loop(error.result.messages)
    assert up.requests[1]["messages"] == list(error.result.messages)
    assert len(ran) == 1


async def test_a_tool_that_crashes_stops_the_loop_and_its_words_stay_out_of_the_history(up, loop, ran):
    up.script(say(calls=[("broken", {}), ADD]))
    error = await stop(loop())
    assert (error.code, type(error.__cause__), ran) == ("tool_failed", KeyError, [])
    assert [call.outcome for call in error.result.calls] == ["failed", "not_run"]
    assert "/private" not in str(error.result.messages)


@pytest.mark.parametrize(
    ("behaviour", "code"),
    [
        (say(calls=[ADD], finish="length"), "incomplete_reply"),
        (say("Half", finish="length"), "incomplete_reply"),
        (say(" \n"), "incomplete_reply"),
        (status(400, {"error": {"message": "Held.", "code": "outcome_unknown"}}), "outcome_unknown"),
        (status(503, "<html>"), "bad_reply"),
        (status(307, headers={"Location": "/v1/chat/completions"}), "bad_reply"),
        (raw(['{"choices": []}'], "application/json"), "bad_reply"),
        (drop(), "bad_reply"),
        (cut(calls=[ADD]), "bad_reply"),
        (endless("x" * 50_000), "reply_too_large"),
    ],
)
async def test_a_fault_ends_the_loop_after_one_request(up, loop, ran, behaviour, code):
    up.script(behaviour)
    error = await stop(loop())
    assert (error.code, up.generations, error.result.requests, ran) == (code, 1, 1, [])


async def test_silence_ends_the_loop_with_unknown_usage(up, loop):
    up.script(held(say("Late.")))
    error = await stop(loop(silence=0.05))
    assert (error.code, error.result.input_tokens) == ("silence", None)


async def test_one_reply_without_usage_makes_the_total_unknown(up, loop):
    up.script(say(calls=[ADD], usage=None))
    assert (await loop()).output_tokens is None


async def test_a_history_that_outgrows_the_request_limit_is_not_sent(up, loop):
    up.script(say(calls=[("slow", {"word": "w" * 2000})]))
    error = await stop(loop(max_request_bytes=2000))
    assert (error.code, up.generations, error.result.requests) == ("request_too_large", 1, 1)


async def test_a_lone_surrogate_makes_the_round_trip(up, loop):
    up.script(say(calls=[("slow", {"word": "\ud83d"})]))
    await loop()
    assert up.requests[1]["messages"][-1]["content"] == "\ud83d"


async def test_by_default_the_bridge_on_the_home_is_used(up, loop, tmp_path, monkeypatch):
    monkeypatch.setenv("ONCEWAY_HOME", str(tmp_path))
    monkeypatch.delenv("ONCEWAY_API_TOKEN", raising=False)
    error = await stop(loop(base_url=None, token=None))
    assert (error.code, error.result.requests) == ("unreachable", 0)
    (tmp_path / ".env").write_bytes(b"\xef\xbb\xbfONCEWAY_API_TOKEN=saved\r\n")
    home = Home(tmp_path)
    with home.claim():
        home.advertise(up.origin)
        await loop(base_url=None, token=None)
    assert up.headers[0]["Authorization"] == "Bearer saved"


@pytest.mark.parametrize(
    "settings",
    [{"max_requests": 0}, {"silence": 0}, {"options": {"stream": True}}, {"token": None}, {"token": "a\nb"}],
)
async def test_bad_settings_are_refused_before_any_request(up, loop, settings):
    with pytest.raises(ValueError, match="`"):
        await loop(**settings)
    assert up.generations == 0
