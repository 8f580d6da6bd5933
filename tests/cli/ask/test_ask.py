import inspect
import io
import json
from unittest import mock

import pytest

from onceway._cli.ask.ask import ask
from tests.support.cli import cli
from tests.support.clock import FakeClock
from tests.support.upstream import A_CALL, ANSWER, Upstream, drop, held, say, status
from tests.support.world import World, openai

KEY = "typed-key-0123456789"
USAGE = {
    "input_tokens": 10,
    "cache_hit_tokens": None,
    "cache_write_tokens": None,
    "output_tokens": 5,
    "reasoning_tokens": None,
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
async def up():
    async with Upstream() as upstream:
        yield upstream


@pytest.fixture
def world(tmp_path, up):
    """Not started, so `ask` runs a private bridge."""
    return World(tmp_path, {"work": openai(up)})


@pytest.fixture
def keyless(tmp_path, up):
    return World(tmp_path, {"work": openai(up, api_key_env="WORK_KEY")})


def usage_in(result):
    return json.loads(result.err.splitlines()[-1].removeprefix("usage: "))


async def test_one_request_goes_out_with_thinking_off_and_128_tokens(world, up):
    result = await world.cli("ask", "Hello?")
    assert (result.code, result.out, usage_in(result)) == (0, f"{ANSWER}\n", USAGE)
    (request,) = up.requests
    assert (request["thinking"], request["max_tokens"]) == ({"type": "disabled"}, 128)
    assert request["messages"] == [{"role": "user", "content": "Hello?"}]
    assert "tools" not in request


async def test_the_running_bridge_is_used_and_json_names_its_attempt(world):
    async with world:
        result = await world.cli("ask", "Hello?", "--model", "work/m1", "--json")
        (attempt,) = await world.attempts()
    assert result.json == {"text": ANSWER, "usage": USAGE, "attempt": attempt["id"], "error": None}


async def test_flags_change_thinking_and_the_output_limit(world, up):
    await world.cli("ask", "Hello?", "--thinking", "on", "--max-tokens", "9")
    await world.cli("ask", "Hello?", "--thinking", "unset")
    assert (up.requests[0]["thinking"], up.requests[0]["max_tokens"]) == ({"type": "enabled"}, 9)
    assert "thinking" not in up.requests[1]


async def test_a_request_over_32_kib_is_not_sent(world, up):
    question = "é" * 16 * 1024
    result = await world.cli("ask", question)
    assert (result.code, up.generations, usage_in(result)) == (1, 0, None)
    assert "--max-request-bytes" in result.err
    assert (await world.cli("ask", question[:-100])).code == 0
    assert (await world.cli("ask", question, "--max-request-bytes", "40000")).code == 0


async def test_a_reply_over_256_kib_is_a_failure_whose_usage_is_still_shown(world, up):
    up.default = say("x" * 256 * 1024)
    result = await world.cli("ask", "Hello?")
    assert (result.code, result.out, usage_in(result), up.generations) == (1, "", USAGE, 1)
    assert "--max-reply-bytes" in result.err
    assert (await world.cli("ask", "Hello?", "--max-reply-bytes", "300000")).code == 0


async def test_silence_ends_the_wait_and_nothing_is_sent_again(world, up):
    up.script(held(say("Late.")))
    result = await world.cli("ask", "Hello?", "--silence", "1")
    assert (result.code, up.generations, usage_in(result)) == (1, 1, None)
    assert "--silence" in result.err
    assert inspect.signature(ask).parameters["silence"].default == 30


@pytest.mark.parametrize("size", [3000, 5000, 100_000])
async def test_an_error_body_is_shown_up_to_4_kib_and_marked_if_clipped(world, up, size):
    up.script(status(400, "~" * size))
    result = await world.cli("ask", "Hello?")
    (shown,) = [line for line in result.err.splitlines() if line.startswith("The provider said: ")]
    assert min(size, 4000) <= shown.count("~") <= 4096
    assert shown.endswith("[clipped]") == (size > 4096)
    assert (result.code, usage_in(result)) == (1, None)


@pytest.mark.parametrize(
    "behaviour",
    [
        say(calls=[A_CALL]),
        say("Sure.", calls=[A_CALL]),
        say(" \n"),
        say("Half a", finish="length"),
        say("Hm", finish="content_filter"),
    ],
)
async def test_anything_but_a_complete_text_fails_and_still_shows_usage(world, up, behaviour):
    up.script(behaviour)
    result = await world.cli("ask", "Hello?")
    assert (result.code, up.generations, usage_in(result)) == (1, 1, USAGE)


@pytest.mark.parametrize("behaviour", [drop(), status(503), status(429), status(500)])
async def test_a_fault_is_never_retried(world, up, behaviour):
    up.script(behaviour)
    result = await world.cli("ask", "Hello?", "--json")
    assert (result.code, up.generations, result.json["usage"], result.json["text"]) == (1, 1, None, None)


async def test_usage_that_was_not_reported_is_null(world, up):
    up.script(say("Hi.", usage=None))
    result = await world.cli("ask", "Hello?")
    assert (result.code, usage_in(result)) == (0, None)


async def test_a_server_that_refuses_the_thinking_field_gets_a_way_on(world, up):
    up.script(status(400, {"error": {"message": "Unrecognized request argument supplied: thinking"}}))
    assert "--thinking unset" in (await world.cli("ask", "Hello?")).err


async def test_a_reply_cannot_drive_the_terminal(world, up):
    up.script(say("a\x1b[2Jb\r\nc\ud83d"))
    assert (await world.cli("ask", "Hello?")).out == "a\\x1b[2Jb\nc\\ud83d\n"


@pytest.mark.parametrize("words", [[" "], ["Hi", "--model", "other"], ["Hi", "--max-tokens", "0"]])
async def test_bad_input_sends_nothing(world, up, words):
    assert (await world.cli("ask", *words)).code != 0
    assert up.generations == 0


async def test_a_key_typed_at_a_terminal_is_used_and_kept_nowhere(keyless, up, tmp_path):
    with mock.patch("getpass.getpass", return_value=f"{KEY} ") as prompt:
        result = await keyless.cli("ask", "Hello?", stdin=Terminal())
    assert (result.code, up.headers[0]["Authorization"]) == (0, f"Bearer {KEY}")
    assert "WORK_KEY" in prompt.call_args.args[0]
    assert KEY not in result.out + result.err
    assert not [file for file in tmp_path.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize("key", ["", "two words", "naïve-key", "tab\tkey", "del\x7f"])
async def test_a_key_must_be_printable_ascii_whether_typed_or_set(keyless, up, key):
    with mock.patch("getpass.getpass", return_value=key):
        typed = await keyless.cli("ask", "Hello?", stdin=Terminal())
    exported = await cli("ask", "Hello?", home=keyless.home, env={"WORK_KEY": key}, clock=FakeClock())
    assert (typed.code, exported.code, up.generations) == (1, 1, 0)
    assert not key or key not in typed.err + exported.err


async def test_without_a_terminal_no_key_is_read(keyless, up):
    result = await keyless.cli("ask", "Hello?", stdin=f"{KEY}\n")
    assert (result.code, up.generations, usage_in(result)) == (1, 0, None)
    assert "WORK_KEY" in result.err


@pytest.mark.parametrize("finish", ["length", "stop"])
async def test_a_blank_reply_names_the_output_limit_only_if_that_cut_it(world, up, finish):
    up.script(say(reasoning="Let me think", finish=finish))
    result = await world.cli("ask", "Hello?", "--thinking", "on")
    assert (result.code, "--max-tokens" in result.err) == (1, finish == "length")
