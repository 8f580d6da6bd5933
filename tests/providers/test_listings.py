"""Lists of models in each wire's shape."""

import pytest

from onceway._core.errors import Stop
from onceway._providers.api import provider
from tests.support.api_adapters import started
from tests.support.upstream import Upstream, status


class Pages(Upstream):
    def __init__(self, pages):
        super().__init__()
        self.pages = pages

    def lookup(self, request):
        return status(200, self.pages[request.path_qs]) if request.path_qs in self.pages else status(404)


async def listed(pages, path="/v1", **settings):
    async with Pages(pages) as up, started(provider, base_url=up.origin + path, **settings) as adapter:
        return {model.id: model for model in await adapter.models()}


async def test_anthropics_list_is_read_to_its_last_page():
    efforts = {"effort": {"supported": True, "low": {"supported": True}, "max": {"supported": False}}}
    default = {"id": "claude-sonnet-5", "max_input_tokens": 9000, "max_tokens": 800, "capabilities": efforts}
    pages = {
        "/v1/models": {"data": [{"id": "a b"}], "has_more": True, "last_id": "a b"},
        "/v1/models?after_id=a+b": {"data": [default], "has_more": False, "last_id": "claude-sonnet-5"},
    }
    first, other = (await listed(pages, "", kind="anthropic", service="anthropic")).values()
    assert (first.id, first.context_window, first.max_output) == ("claude-sonnet-5", 9000, 800)
    assert (first.reasoning_levels, first.web_search) == (("low",), ("messages",))
    assert (other.id, other.context_window) == ("a b", None)


async def test_geminis_list_keeps_the_models_that_generate():
    def model(name, method):
        return {"name": f"models/{name}", "inputTokenLimit": 7, "supportedGenerationMethods": [method]}

    pages = {
        "/v1/models": {"models": [model("e", "embedContent")], "nextPageToken": "t"},
        "/v1/models?pageToken=t": {"models": [model("g", "generateContent")], "nextPageToken": "t"},
    }
    assert {id: each.context_window for id, each in (await listed(pages)).items()} == {"g": 7}


async def test_the_config_wins_over_the_server_and_that_over_the_price_list():
    entries = [{"id": "a", "context_length": 1}, {"id": "b", "max_context_length": 2}, {"id": "gpt-4o"}]
    found = await listed({"/v1/models": entries}, context_window={"a": 5}, price_list="openai")
    assert [each.context_window for each in found.values()] == [5, 2, 128_000]


async def test_a_model_that_is_said_to_take_only_text_gets_no_images():
    entries = [{"id": "a", "architecture": {"input_modalities": ["text"]}}, {"id": "b"}]
    assert [each.images for each in (await listed({"/v1/models": {"data": entries}})).values()] == [
        False,
        True,
    ]


async def test_only_a_service_that_may_have_no_list_falls_back_on_its_default_model():
    assert [*await listed({}, service="zai")] == ["glm-5.3"]
    with pytest.raises(Stop, match="did not list its models"):
        await listed({}, service="groq")
