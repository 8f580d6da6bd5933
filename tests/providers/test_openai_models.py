"""Settings, the key and the list of models."""

import asyncio

import msgspec
import pytest

from onceway._core.errors import Problem, Stop
from onceway._core.wording import is_neutral
from onceway._providers.api import provider as openai
from onceway._providers.protocol import Model
from tests.support.api_adapters import outcome, started
from tests.support.clock import FakeClock, until
from tests.support.upstream import Upstream, drop, status

KEY = "Zq81xTmW4rKd07pLh3Vn"


@pytest.fixture
async def up():
    async with Upstream() as up:
        yield up


@pytest.mark.parametrize(
    "setting",
    [
        {"base_url": "http://a.example/v1"},
        {"base_url": "https://a.example/v1/chat/completions"},
        {"api_key_env": "sk-hush"},
        {"api_key_env": "gsk_hushAb12Cd34Ef56Gh78Ij90"},
        {"api_key_env": "hf_hushQwErTyUiOpAsDfGhJkLzXcVbNm"},
        {"api_key_env": "hush0123456789abcdef0123456789ab"},
        {"proxy": "socks5://me:hush@a.example"},
        {"proxy": "http://me:hush@a..example"},
        {"models": []},
        {"models": ["a", "a"]},
        {"models": [" "]},
        {"images": ["b"], "models": ["a"]},
        {"drop_fields": ["messages"]},
        {"tools": "xml"},
        {"context_window": 0},
        {"context_window": {"b": 1}, "models": ["a"]},
    ],
)
def test_a_bad_setting_is_named_and_no_secret_repeated(setting):
    with pytest.raises(msgspec.ValidationError, match=next(iter(setting))) as caught:
        msgspec.convert({"kind": "openai", "base_url": "https://a.example", **setting}, openai.Settings)
    assert "hush" not in str(caught.value)


@pytest.mark.parametrize("key", ["", "  ", "hush hush", "hush\r\nX: y", "hush\u200b"])
async def test_an_unfit_key_stops_the_start_and_is_not_shown(up, key):
    with pytest.raises(Problem, match="WORK_KEY") as caught:
        async with started(openai, {"WORK_KEY": key}, base_url=up.base_url, api_key_env="WORK_KEY"):
            pass
    assert "hush" not in str(caught.value)


async def test_blanks_around_a_key_are_no_part_of_it(up):
    async with started(openai, {"K": f" {KEY}\r\n"}, base_url=up.base_url, api_key_env="K") as provider:
        await outcome(provider)
    assert up.headers[0]["Authorization"] == f"Bearer {KEY}"


@pytest.mark.parametrize(
    ("settings", "images"),
    [
        ({}, [True, True]),
        ({"tools": "dsml"}, [False, False]),
        ({"tools": "dsml", "images": True}, [True, True]),
        ({"images": ["b"]}, [False, True]),
    ],
)
async def test_a_services_configured_models_need_no_look_up(up, settings, images):
    settings = {"service": "groq", **settings}
    async with started(openai, base_url=up.base_url, models=["a", "b"], **settings) as provider:
        assert list(await provider.models()) == [Model("a", images[0]), Model("b", images[1])]
    assert up.lookups == []
    assert provider.profile.prompt_format == settings.get("tools")
    assert provider.profile.decode_text == ("tools" in settings)


async def test_the_servers_list_gives_windows_and_skips_junk(up):
    up.models = ["a", {"id": "b", "max_model_len": 4096}, {"id": 5}, {"id": "\x1b"}, {"id": KEY}]
    async with started(openai, {"K": KEY}, base_url=up.base_url, api_key_env="K") as provider:
        assert list(await provider.models()) == [Model("a", True), Model("b", True, 4096)]


async def test_the_list_is_shared_kept_for_a_minute_and_outlives_a_failure(up):
    clock = FakeClock()
    async with started(openai, clock=clock, base_url=up.base_url) as provider:
        await asyncio.gather(*(provider.models() for _ in range(10)))
        up.models = ["m2"]
        assert ([each.id for each in await provider.models()], up.lookups.count("/v1/models")) == (["m1"], 1)
        for listing in (["m2"], status(500)):
            up.models = listing
            clock.advance(60)
            assert [each.id for each in await provider.models()] == ["m2"]
    assert up.lookups.count("/v1/models") == 3


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (drop(), "provider_unreachable"),
        (status(503), "provider_unreachable"),
        (status(401, {"error": f"bad key {KEY}"}), "upstream_failure"),
        (status(404, {"error": "try again later"}), "upstream_failure"),
        (status(302, headers={"Location": "/v1/models"}), "upstream_failure"),
        (status(200, "<html>"), "upstream_failure"),
        (status(200, {"models": 1}), "upstream_failure"),
    ],
)
async def test_a_list_that_cannot_be_had_is_a_neutral_stop(up, answer, code):
    up.models = answer
    async with started(openai, {"K": KEY}, base_url=up.base_url, api_key_env="K") as provider:
        with pytest.raises(Stop) as caught:
            await provider.models()
    assert (caught.value.code, up.lookups.count("/v1/models")) == (code, 1)
    assert is_neutral(str(caught.value))
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("name", "shown"),
    [("GPT4O_KEY_2", True), ("work_key", True), ("MyOpenRouterApiKey", False), ("gsk_Ab12Cd34", False)],
)
async def test_a_variable_is_named_only_if_it_cannot_be_a_key(up, name, shown):
    with pytest.raises(Problem, match="needs a key") as caught:
        async with started(openai, base_url=up.base_url, api_key_env=name):
            pass
    assert (name in str(caught.value)) == shown


async def eventually(provider):
    async with asyncio.timeout(10):
        while True:
            try:
                return [each.id for each in await provider.models()]
            except Stop:
                await asyncio.sleep(0.002)


@pytest.mark.parametrize(("answer", "watched"), [(drop(), True), (status(503), True), (status(401), False)])
async def test_a_failure_is_answered_from_memory_and_a_server_that_comes_up_is_noticed(up, answer, watched):
    clock, up.models = FakeClock(), answer
    async with started(openai, clock=clock, base_url=up.base_url) as provider:
        for _ in range(3):
            with pytest.raises(Stop):
                await provider.models()
        assert (up.lookups.count("/v1/models"), clock.waiting_for(2)) == (1, watched)
        up.models = ["m2"]
        clock.advance(2)
        with pytest.raises(Stop):  # without waiting for the look-up
            await provider.models()
        await until(lambda: up.lookups.count("/v1/models") == 2)
        assert (await eventually(provider), up.lookups.count("/v1/models")) == (["m2"], 2)


async def test_closing_ends_the_watch_for_a_server(up):
    clock, up.models = FakeClock(), drop()
    async with started(openai, clock=clock, base_url=up.base_url) as provider:
        with pytest.raises(Stop):
            await provider.models()
    assert clock.timers == []
