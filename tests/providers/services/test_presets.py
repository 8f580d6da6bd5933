from pathlib import Path

import pytest
import tomlkit

from onceway._app import config
from onceway._core.errors import Problem
from onceway._providers.services import addresses, presets
from onceway._providers.services.table import SERVICES


def settings(**table):
    return config.parse(tomlkit.dumps({"providers": {"p": table}}), {}, Path("config.toml")).providers["p"]


def test_a_service_gives_the_kind_address_key_and_prices():
    groq = settings(service="groq")
    assert (groq.kind, groq.base_url) == ("openai", "https://api.groq.com/openai/v1")
    assert (groq.api_key_env, groq.price_list) == ("GROQ_API_KEY", "groq")


def test_any_key_in_the_table_wins():
    own = {"base_url": "https://gateway.example/v1", "api_key_env": "MY_KEY", "price_list": "free"}
    found = settings(service="xai", kind="openai", **own)
    assert {key: getattr(found, key) for key in own} == own
    assert (found.kind, found.choose_wire) == ("openai", False)


@pytest.mark.parametrize(
    ("table", "service", "kind", "base_url"),
    [
        ({"service": "anthropic"}, "anthropic", "anthropic", "https://api.anthropic.com"),
        ({"service": "anthropic", "kind": "openai"}, "anthropic", "openai", "https://api.anthropic.com/v1"),
        (
            {"service": "moonshot", "kind": "anthropic"},
            "moonshot",
            "anthropic",
            "https://api.moonshot.ai/anthropic",
        ),
        ({"service": "openai"}, "openai", "responses", "https://api.openai.com/v1"),
        ({"base_url": "https://API.together.ai/v1"}, "together", "openai", None),
        ({"base_url": "https://mine.openai.azure.com/openai/v1/"}, "azure", "responses", None),
        ({"base_url": "https://api.z.ai/api/anthropic"}, "zai", "anthropic", None),
        ({"base_url": "https://api.z.ai/api/coding/paas/v4"}, "zai", "openai", None),
        ({"base_url": "https://generativelanguage.googleapis.com/v1beta/openai/"}, "gemini", "openai", None),
        ({"base_url": "https://api.groq.com.example/v1", "kind": "openai"}, None, "openai", None),
        ({"base_url": "http://127.0.0.1:11434/v1", "kind": "openai"}, None, "openai", None),
        ({"base_url": "https://api.mistral.ai/v1", "kind": "deepseek-api"}, None, "deepseek-api", None),
    ],
)
def test_the_service_kind_and_address_follow_from_each_other(table, service, kind, base_url):
    found = presets.filled(table)
    assert (found.get("service"), found["kind"]) == (service, kind)
    assert found["base_url"] == (base_url or table["base_url"])


@pytest.mark.parametrize(
    ("service", "chat", "messages"),
    [
        ("openrouter", "https://openrouter.ai/api/v1/", "https://openrouter.ai/api"),
        ("openrouter", "https://gateway.example/a/v1", "https://gateway.example/a"),
        ("openrouter", "https://gateway.example/openrouter", None),
        ("moonshot", "https://api.moonshot.cn/v1", "https://api.moonshot.cn/anthropic"),
        ("zai", "https://api.z.ai/api/coding/paas/v4", "https://api.z.ai/api/anthropic"),
        ("dashscope", "http://127.0.0.1:9/compatible-mode/v1", "http://127.0.0.1:9/apps/anthropic"),
    ],
)
def test_another_wire_stays_on_the_configured_origin(service, chat, messages):
    assert addresses.beside(SERVICES[service], chat, "chat", "messages") == messages


def test_a_local_server_is_free_only_on_loopback():
    assert settings(service="lmstudio").price_list == "free"
    assert settings(service="ollama", base_url="https://ollama.example/v1").price_list is None


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"service": "grok"}, r'`providers.p.service` must be one of "openai", "azure"'),
        ({"service": ["groq"], "kind": "openai"}, "`providers.p.service` must be one of"),
        ({"service": "azure", "kind": "openai"}, "`providers.p.base_url` is missing"),
        ({"service": "groq", "kind": "local"}, "`providers.p.service` is not a setting"),
        ({"service": "groq", "base_url": "http://["}, "`base_url` must be an address"),
        ({}, "`providers.p.kind` must be one of .* Or name a `service`"),
    ],
)
def test_a_bad_table_is_named(table, words):
    with pytest.raises(Problem, match=words):
        settings(**table)
