"""One generation: what is sent, and how each answer or fault comes back."""

import asyncio
import base64
import itertools
from contextlib import asynccontextmanager

import pytest

from onceway._core.errors import Stop
from onceway._core.events import Lost, Refused
from onceway._core.messages import Attachment, Call, Text, ToolChoice
from onceway._core.replies import Usage
from onceway._core.wording import is_neutral
from onceway._providers.api import provider as openai
from onceway._providers.api.endpoint import TRAILER_SECONDS
from tests.support.api_adapters import READ, FakeGate, events_of, outcome, prompt, started, user
from tests.support.clock import FakeClock, until
from tests.support.messages import message_of
from tests.support.upstream import (
    A_CALL,
    ANSWER,
    Plan,
    Upstream,
    chunk,
    cut,
    drop,
    early_end,
    endless,
    held,
    raw,
    say,
    status,
)

KEY = "Zq81xTmW4rKd07pLh3Vn"
WITH_KEY = {"env": {"WORK_KEY": KEY}, "api_key_env": "WORK_KEY"}
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture
async def up():
    async with Upstream() as up:
        yield up


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
async def provider(up, clock):
    async with started(openai, clock=clock, base_url=up.base_url, **WITH_KEY) as provider:
        yield provider


@asynccontextmanager
async def bare_server(answer):
    """Its port, and the head of each request. It gives every one the same bytes."""
    heads = []

    async def serve(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(answer)
        await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], heads


@both_ways
async def test_a_reply_comes_whole_with_the_providers_ids_and_argument_text(up, provider, stream):
    up.script(say("Let me look. 🙂", [("read", '{ "path":"a" }', "id-1"), ("read", "{oops", "id-2")], "Hm."))
    gate = FakeGate()
    reply = await outcome(provider, prompt(tools=(READ,), stream=stream), gate)
    assert (reply.finish, reply.text, reply.reasoning) == ("tool_calls", "Let me look. 🙂", "Hm.")
    assert reply.calls == (Call("id-1", "read", '{ "path":"a" }'), Call("id-2", "read", "{oops"))
    assert reply.usage == Usage(10, None, 5, total_tokens=15)
    assert (up.requests[0]["stream"], "stream_options" in up.requests[0]) == (stream, stream)
    assert up.headers[0]["Authorization"] == f"Bearer {KEY}"
    assert (gate.sent, gate.notes) == (up.bodies, [])
    assert b"id-2" in gate.recorded


async def test_the_request_is_sent_as_given_in_a_fixed_order(up, provider):
    image = Attachment("image", {"type": "image_url", "image_url": {"url": "data:,"}})
    asked = prompt(
        message_of("system", ("One.", "Two \ud83d")),
        message_of("user", ("See:", image), name="me"),
        message_of("assistant", (), (Call("c", "read", '{"z": 1}'),), "Hm."),
        message_of("tool", (), call_id="c"),
        tools=(READ,),
        tool_choice=ToolChoice("named", "read"),
        parallel_calls=False,
        options={"top_k": 0, "stop": None},
        stream=False,
    )
    await outcome(provider, asked)
    assert up.bodies[0].decode() == (
        '{"model":"m1","messages":[{"role":"system","content":"One.\\nTwo \\ud83d"},'
        '{"role":"user","content":[{"type":"text","text":"See:"},'
        '{"type":"image_url","image_url":{"url":"data:,"}}],"name":"me"},'
        '{"role":"assistant","content":null,"reasoning_content":"Hm.","tool_calls":'
        '[{"id":"c","type":"function","function":{"name":"read","arguments":"{\\"z\\": 1}"}}]},'
        '{"role":"tool","content":"","tool_call_id":"c"}],'
        '"tools":[{"type":"function","function":{"name":"read","description":"Read a file.",'
        '"parameters":{"type":"object","properties":{"path":{"type":"string"}}}}}],'
        '"tool_choice":{"type":"function","function":{"name":"read"}},"parallel_tool_calls":false,'
        '"top_k":0,"stop":null,"stream":false}'
    )


async def test_dropped_fields_are_noted_and_no_key_means_no_header(up):
    gate, history = FakeGate(), (user(), message_of("assistant", ("Hi",), reasoning="Hm."), user())
    fields = ["stream_options", "reasoning_content", "seed"]
    async with started(openai, base_url=up.base_url + "/", drop_fields=fields) as provider:
        await outcome(provider, prompt(*history), gate)
    assert not any(field.encode() in up.bodies[0] for field in fields)
    assert {note.split("`")[1] for note in gate.notes} == set(fields[:2])
    assert "Authorization" not in up.headers[0]


async def test_a_large_request_arrives_whole(up, provider):
    assert (await outcome(provider, prompt(user("x" * 3_000_000)))).text == ANSWER
    assert int(up.headers[0]["Content-Length"]) == len(up.bodies[0]) > 3_000_000


@both_ways
async def test_a_server_that_answers_in_the_other_form_is_understood(up, provider, stream):
    up.script(lambda body: up.plan(say("Hi."), {"stream": not stream}))
    assert (await outcome(provider, prompt(stream=stream))).text == "Hi."


async def test_text_comes_before_the_reply_has_ended(up, provider):
    up.script(hold := held(say("First, second.", piece=6), after=2))
    events = provider.generate(prompt(), FakeGate())
    assert await anext(events) == Text("First,")
    hold.release()
    assert [event async for event in events][-1].raw.text == "First, second."


async def test_nothing_is_sent_unless_the_gate_opens(up, provider):
    with pytest.raises(Stop):
        await outcome(provider, gate=FakeGate(Stop("local_budget_exceeded", "No room.")))
    assert up.generations == 0


@both_ways
@pytest.mark.parametrize("fault", [drop(), cut("Hi"), early_end("Hi"), status(500), status(502), status(504)])
async def test_an_unknown_outcome_is_lost_after_one_send_even_on_a_used_connection(
    up, provider, fault, stream
):
    await outcome(provider, prompt(stream=False))
    up.script(fault)
    with pytest.raises(Lost) as caught:
        await outcome(provider, prompt(tools=(READ,), stream=stream))
    assert (up.generations, len(up.peers)) == (2, 1)
    assert is_neutral(str(caught.value))
    assert (await outcome(provider)).text == ANSWER


@both_ways
async def test_length_inside_a_call_is_left_for_the_judge(up, provider, stream):
    up.script(say(calls=[("read", '{"pa', "c")], finish="length"))
    reply = await outcome(provider, prompt(stream=stream))
    assert (reply.finish, reply.calls) == ("length", (Call("c", "read", '{"pa'),))


@pytest.mark.parametrize("code", [429, 503])
async def test_a_busy_provider_is_passed_on_with_its_wait(up, provider, code):
    up.script(status(code, headers={"Retry-After": "7"}))
    assert await outcome(provider) == Refused("busy", "The simulator says no.", code, "7")
    assert up.generations == 1


@pytest.mark.parametrize("code", [307, 400, 401, 402, 403, 404, 413, 422])
async def test_any_other_refusal_is_a_failure_and_no_redirect_is_followed(up, provider, code):
    up.script(status(code, headers={"Location": f"{up.base_url}/chat/completions"}))
    refused = await outcome(provider)
    assert (refused.code, refused.status, up.generations) == ("upstream_failure", code, 1)


async def test_a_server_that_is_down_is_unreachable():
    async with Upstream() as up:
        pass
    async with started(openai, base_url=up.base_url) as provider:
        assert (await outcome(provider)).code == "unreachable"


async def test_a_failed_handshake_is_unreachable(up):
    async with started(openai, base_url=f"https://127.0.0.1:{up.port}/v1") as provider:
        assert ((await outcome(provider)).code, up.generations) == ("unreachable", 0)


async def test_an_answer_that_is_not_http_is_lost_without_the_key():
    async with (
        bare_server(f"what is {KEY}\r\n\r\n".encode()) as (port, heads),
        started(openai, base_url=f"http://127.0.0.1:{port}", **WITH_KEY) as provider,
    ):
        with pytest.raises(Lost) as caught:
            await outcome(provider)
    assert [head[:4] for head in heads].count("POST") == 1
    assert KEY[:8] not in repr([caught.value, vars(caught.value), caught.value.__context__])


async def test_an_endless_error_body_is_clipped(up, provider):
    up.script(Plan(itertools.repeat(b"no " * 3000), status=400, pause=0.001))
    assert (await outcome(provider)).detail.endswith("[clipped]")
    await until(lambda: up.aborted == 1)


async def test_an_error_whose_body_never_ends_is_still_a_refusal(up, provider, clock):
    up.script(Plan([b"Full", b"."], status=503, pause=60))
    asking = asyncio.ensure_future(outcome(provider))
    await until(lambda: clock.waiting_for(TRAILER_SECONDS))
    clock.advance(TRAILER_SECONDS)
    assert (await asking).code == "busy"


async def test_a_server_that_falls_silent_after_its_finish_has_finished(up, provider, clock):
    up.script(held(raw([chunk({"content": "Hi"}, "stop")]), after=1))
    asking = asyncio.ensure_future(outcome(provider))
    await until(lambda: clock.waiting_for(TRAILER_SECONDS))
    clock.advance(TRAILER_SECONDS)
    assert ((await asking).text, clock.timers) == ("Hi", [])


async def test_done_ends_a_reply_whose_connection_stays_open(up, provider):
    up.script(held(say("Hi", [A_CALL]), after=99))
    assert (await outcome(provider)).finish == "tool_calls"


async def test_a_finish_that_came_just_before_a_drop_counts(up, provider):
    up.script(
        hold := held(raw([chunk({"content": "H"}), chunk({"content": "i"}, "stop")], end="cut"), after=1)
    )
    events = provider.generate(prompt(), FakeGate())
    assert await anext(events) == Text("H")
    hold.release()
    await asyncio.sleep(0.05)  # so that the bytes and the drop are both waiting
    assert [event async for event in events][-1].raw.text == "Hi"


async def test_closing_the_events_ends_the_generation(up, provider):
    up.script(endless())
    events = provider.generate(prompt(), FakeGate())
    await anext(events)
    await events.aclose()
    await until(lambda: up.aborted == 1)


async def test_cancelling_before_the_headers_ends_the_generation(up, provider):
    up.script(hold := held(say("Hi")))
    asking = asyncio.ensure_future(outcome(provider))
    await hold.reached.wait()
    asking.cancel()
    await until(lambda: up.aborted == 1)


async def test_streams_in_a_row_share_a_connection(up, provider):
    for _ in range(5):
        await events_of(provider)
        await asyncio.sleep(0.005)
    assert len(up.peers) == 1


async def test_requests_never_wait_for_one_anothers_connection(up, provider):
    up.default = hold = held(say("Hi"))
    asking = asyncio.gather(*(outcome(provider) for _ in range(110)))
    await until(lambda: up.generations == 110)
    hold.release()
    assert {reply.text for reply in await asking} == {"Hi"}


async def test_proxy_variables_divert_nothing_but_the_setting_does(up, monkeypatch):
    async with Upstream() as proxy:
        env = dict.fromkeys(("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "ALL_PROXY"), proxy.origin)
        for name, value in {**env, "NO_PROXY": "", "no_proxy": ""}.items():
            monkeypatch.setenv(name, value)
        async with started(openai, env, base_url=up.base_url) as provider:
            await provider.models()
            await outcome(provider)
        assert (up.generations, proxy.generations, proxy.lookups) == (1, 0, [])
        async with started(openai, base_url=up.base_url, proxy=proxy.origin) as provider:
            await outcome(provider)
        assert (up.generations, proxy.generations) == (1, 1)


@pytest.mark.parametrize("login", ["", "me:hush-hush%21@"])
async def test_a_proxy_that_tunnels_never_sees_the_key(up, login):
    async with bare_server(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n") as (port, heads):
        addresses = {"base_url": f"https://127.0.0.1:{up.port}", "proxy": f"http://{login}127.0.0.1:{port}"}
        async with started(openai, **addresses, **WITH_KEY) as provider:
            refused = await outcome(provider)
    assert refused.code == "unreachable"
    assert "hush" not in refused.detail
    assert [head.split()[0] for head in heads] == ["CONNECT"]
    assert KEY not in heads[0]
    assert (base64.b64encode(b"me:hush-hush!").decode() in heads[0]) == bool(login)
