import asyncio
from decimal import Decimal

import msgspec
import pytest

from onceway._core.errors import Problem
from onceway._core.events import Lost, Refused
from onceway._core.replies import Usage
from onceway._providers import deepseek_api
from onceway._providers.balance import Balance, HasBalance
from tests.support.api_adapters import READ, FakeGate, events_of, outcome, prompt, started, user
from tests.support.clock import until
from tests.support.deepseek_api import KEY, DeepSeekApi, echo_key, error, no_balance, overflow, queued, usage
from tests.support.messages import message_of
from tests.support.upstream import A_CALL, ANSWER, Upstream, event, raw, say, status

ENV = {"DEEPSEEK_API_KEY": KEY}
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture
async def api(monkeypatch):
    async with DeepSeekApi() as api:
        monkeypatch.setattr(deepseek_api, "DEFAULT_ORIGIN", api.origin)
        yield api


@pytest.fixture
async def provider(api):
    async with started(deepseek_api, ENV) as provider:
        yield provider


def flash(*messages, **fields):
    return prompt(*messages, model="deepseek-flash", **fields)


@both_ways
async def test_a_key_is_all_that_it_needs(api, provider, stream):
    api.script(say("Hi.", reasoning="A greeting.", usage=usage(hit=64, miss=6, output=9, reasoning=4)))
    reply = await outcome(provider, flash(stream=stream))
    assert (reply.finish, reply.text, reply.reasoning) == ("stop", "Hi.", "A greeting.")
    assert (reply.model, reply.fingerprint) == ("deepseek-flash", api.fingerprint)
    assert reply.usage == Usage(70, 64, 9, 4, cache_miss_tokens=6, total_tokens=79)
    assert api.paths == ["/chat/completions"]
    assert provider.profile.wires["chat"].needs_reasoning


async def test_old_names_answer_but_are_not_listed_and_only_flash_sees_images(api, provider):
    models = await provider.models()
    assert [(each.id, each.images) for each in models if each.listed] == [
        ("deepseek-flash", True),
        ("deepseek-v4-pro", False),
    ]
    for model in models:
        assert (await outcome(provider, prompt(model=model.id))).text == ANSWER
    assert (api.generations, api.lookups) == (4, [])


async def test_configured_models_replace_the_built_in_ones(api):
    async with started(deepseek_api, ENV, models=["deepseek-v4-flash", "next"]) as provider:
        models = [(each.id, each.images, each.listed) for each in await provider.models()]
    assert models == [("deepseek-v4-flash", True, True), ("next", False, True)]


@pytest.mark.parametrize("path", ["", "/", "/v1", "/v1/", "/beta"])
async def test_every_documented_base_url_reaches_each_route(api, path):
    strict = msgspec.structs.replace(READ, strict=True, parameters=None)
    async with started(deepseek_api, {"K": KEY}, base_url=api.origin + path, api_key_env="K") as provider:
        await outcome(provider, flash())
        await outcome(provider, flash(tools=(strict,)))
        await provider.balance()
    assert api.paths == [f"{path.rstrip('/')}/chat/completions", "/beta/chat/completions"]
    assert (api.lookups, api.refused) == (["/user/balance"], [])


@pytest.mark.parametrize(
    "setting",
    [
        {"base_url": "http://api.example"},
        {"base_url": "https://api.example/anthropic"},
        {"base_url": ""},
        {"context_window": {"other": 9000}},
        {"api_key_env": KEY},
        {"images": ["other"]},
        {"models": []},
    ],
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(msgspec.ValidationError, match=next(iter(setting))) as caught:
        msgspec.convert({"kind": "deepseek-api", **setting}, deepseek_api.Settings)
    assert KEY not in str(caught.value)


async def test_it_takes_plain_http_and_windows_by_id_as_any_api_does():
    settings = {
        "base_url": "http://api.example",
        "allow_http": True,
        "context_window": {"deepseek-flash": 9000},
    }
    async with started(deepseek_api, {"DEEPSEEK_API_KEY": KEY}, **settings) as provider:
        assert [model.context_window for model in await provider.models()][:2] == [9000, 1_000_000]


def test_it_is_priced_by_our_own_table():
    assert deepseek_api.Settings(kind="deepseek-api").price_list == "deepseek"


async def test_a_missing_key_is_named_at_the_start(api):
    with pytest.raises(Problem, match="DEEPSEEK_API_KEY is not set"):
        async with started(deepseek_api):
            pass


async def test_each_of_thirty_steps_begins_with_the_step_before_and_hits_the_cache(api, provider):
    history, usages = [message_of("system", ("Be brief.",)), user("Read it all.")], []
    for step in range(30):
        calls = [("read", f'{{"z": {step},  "path": "文件.py"}}')] if step % 7 != 6 else []
        api.script(say("" if calls else "More?", calls, reasoning=f"Step {step}.\n"))
        reply = await outcome(provider, flash(*history, tools=(READ,), stream=step % 2 == 0))
        usages.append(reply.usage)
        history.append(message_of("assistant", (reply.text,), reply.calls, reply.reasoning))
        history += [message_of("tool", ("x = 1",), call_id=call.id) for call in reply.calls] or [user("Yes.")]
    assert api.refused == []
    for step in range(1, 30):
        assert api.bodies[step].startswith(api.bodies[step - 1].partition(b'],"tools":')[0])
        assert usages[step - 1].input_tokens < usages[step].cache_hit_tokens < usages[step].input_tokens
    replies = [each for each in api.requests[-1]["messages"] if each["role"] == "assistant"]
    assert [each["reasoning_content"] for each in replies] == [f"Step {step}.\n" for step in range(29)]


@both_ways
@pytest.mark.parametrize("finish", ["insufficient_system_resource", "aborted", "content_filter", "length"])
async def test_an_interruption_inside_a_200_keeps_its_reason_and_usage(api, provider, finish, stream):
    api.script(say("Half", [A_CALL], finish=finish, usage=usage(miss=5, output=2)))
    reply = await outcome(provider, flash(tools=(READ,), stream=stream))
    assert (reply.finish, reply.usage.output_tokens, api.generations) == (finish, 2, 1)


@both_ways
@pytest.mark.parametrize(
    ("reported", "expected"),
    [
        (None, None),
        ({}, None),
        ({"prompt_tokens": None, "completion_tokens": None}, None),
        (usage(), Usage(0, 0, 0, None, 0, 0)),
        ({"prompt_tokens": 9, "completion_tokens": 0}, Usage(9, None, 0)),
        ({"prompt_tokens": 9, "prompt_cache_hit_tokens": None}, Usage(9)),
        ({**usage(1, 2, 3), "prompt_tokens": 99}, Usage(99, 1, 3, None, 2, 6)),
    ],
)
async def test_usage_is_kept_as_reported(api, provider, reported, expected, stream):
    api.script(say("Hi.", usage=reported))
    assert (await outcome(provider, flash(stream=stream))).usage == expected


@both_ways
async def test_keep_alives_before_a_reply_are_no_part_of_it(api, provider, stream):
    api.script(queued(say("Hi.")))
    assert (await outcome(provider, flash(stream=stream))).text == "Hi."


@both_ways
async def test_endless_keep_alives_give_no_event_and_end_when_cancelled(api, provider, stream):
    api.script(queued())
    gate = FakeGate()
    first = asyncio.ensure_future(anext(provider.generate(flash(stream=stream), gate)))
    await until(lambda: gate.recorded.count(b"\n") > 10)
    assert first.cancel()
    await until(lambda: api.aborted == 1)


@pytest.mark.parametrize("beats", [[": keep-alive\n\n"] * 2, ["\n"] * 2])
async def test_a_close_after_only_keep_alives_is_lost(api, provider, beats):
    api.script(raw(beats))
    with pytest.raises(Lost, match="cut short"):
        await outcome(provider, flash())


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (error(401, "Authentication Fails"), "upstream_failure"),
        (no_balance(), "upstream_failure"),
        (error(422, "Invalid Parameters"), "upstream_failure"),
        (error(429, "Rate Limit Reached"), "busy"),
        (error(503, "Server Overloaded"), "busy"),
        (overflow(), "context_length_exceeded"),
    ],
)
async def test_each_documented_error_is_a_refusal(api, provider, answer, code):
    api.script(answer)
    refused = await outcome(provider, flash())
    assert (refused.code, refused.status, api.generations) == (code, answer.status, 1)
    assert refused.detail.encode() in answer.chunks[0]


@pytest.mark.parametrize("clipped", [None, 3, 6, 12, len(KEY) - 1])
@pytest.mark.parametrize("code", [200, 401, 429, 500])
async def test_an_echoed_key_reaches_no_event_exception_or_log(api, provider, caplog, code, clipped):
    caplog.set_level("DEBUG")
    api.script(echo_key(code, clipped=clipped))
    try:
        shown = repr(await events_of(provider, flash()))
    except Lost as lost:
        shown = f"{lost} {lost.detail} {lost.__cause__} {lost.__context__}"
    assert "Your api key: [redacted]" in shown
    assert "sk-" not in shown + caplog.text
    assert KEY[3:9] not in shown + caplog.text
    assert KEY in provider.secrets()


async def test_a_key_in_a_streams_error_or_labels_is_masked(api, provider):
    api.script(raw([event({"model": KEY, "system_fingerprint": KEY, "error": {"message": f"bad {KEY}"}})]))
    reply = await outcome(provider, flash())
    assert (reply.finish, reply.detail) == ("error", "bad [redacted]")
    assert KEY[3:9] not in repr(reply)


@pytest.mark.parametrize("code", [301, 302, 303, 307, 308])
async def test_a_redirect_gets_no_key(api, provider, code):
    async with Upstream() as elsewhere:
        api.default = api.balances = status(code, "", {"Location": f"{elsewhere.base_url}/chat/completions"})
        refused = await outcome(provider, flash())
        with pytest.raises(Problem, match="redirect"):
            await provider.balance()
    assert refused == Refused("upstream_failure", refused.detail, code)
    assert "redirect" in refused.detail
    assert (api.generations, elsewhere.generations, elsewhere.lookups) == (1, 0, [])


async def test_the_balance_is_exact_and_generates_nothing(api, provider):
    assert isinstance(provider, HasBalance)
    assert await provider.balance() == [Balance("CNY", Decimal("110.00"), Decimal(10), Decimal(100))]
    assert api.generations == 0


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (echo_key(), "Check the key in DEEPSEEK_API_KEY"),
        (status(500, ""), "HTTP 500"),
        (status(200, "<html>"), "not JSON"),
        (status(200, {"balance_infos": None}), "not a balance"),
        ([{"currency": "CNY", "total_balance": KEY}], "not a balance"),
        (
            [{"currency": "USD", "total_balance": "NaN", "granted_balance": "0", "topped_up_balance": "0"}],
            "not a balance",
        ),
    ],
)
async def test_a_failed_balance_is_a_problem_without_the_key(api, provider, answer, words):
    api.balances = answer
    with pytest.raises(Problem, match=words) as caught:
        await provider.balance()
    assert KEY[3:9] not in str(caught.value)
