import re
from unittest.mock import Mock

import pytest
from aiohttp.test_utils import make_mocked_request

from onceway._core.errors import Stop
from onceway._server.admin import Admin
from onceway._server.guard import Guard
from onceway._server.plugin import PluginRoutes
from onceway._server.transfer import TransferRoutes
from tests.support.world import ADMIN_TOKEN, API_TOKEN

CHAT = "/v1/chat/completions"


async def test_health_needs_no_token(world):
    assert (await world.call("GET", "/healthz", token=None)).json == {"status": "ok"}


@pytest.mark.parametrize("token", [None, "wrong", API_TOKEN[:-1], API_TOKEN + "x", "naïve", ADMIN_TOKEN])
async def test_a_wrong_token_sends_nothing(world, upstream, token):
    answer = await world.call("POST", CHAT, world.body("hi"), token=token)
    assert (answer.status, answer.code, upstream.generations) == (401, "authentication_error", 0)
    assert (await world.call("GET", "/v1/models", token=token)).status == 401


@pytest.mark.parametrize("headers", [{"x-api-key": API_TOKEN}, {"Authorization": f"bearer {API_TOKEN}"}])
async def test_a_token_comes_as_bearer_or_api_key(world, headers):
    assert (await world.call("GET", "/v1/models", token=None, headers=headers)).status == 200


async def test_the_api_token_opens_no_admin_route(world):
    groups = Admin(Mock(), Mock()), PluginRoutes(Mock()), TransferRoutes(Mock())
    routes = [route for group in groups for route in group.routes()]
    found = [route for route in routes if not route.path.endswith("/capture")]
    assert len(found) > 10
    for route in found:
        path = re.sub("{.*?}", "work", route.path)
        for token in (API_TOKEN, None):
            assert (await world.call(route.method, path, token=token)).status == 403, path


@pytest.mark.parametrize("path", ["/v1/../admin/status", "//admin/status", "/%61dmin/status", "/admin"])
async def test_no_spelling_of_a_path_gets_round_that(world, path):
    assert (await world.call("GET", path)).status in (403, 404)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.test"},
        {"Host": "127.0.0.1.example.test:8000"},
        {"Host": "example.test@127.0.0.1"},
        {"Host": "192.0.2.1"},
        {"Host": "[::1"},
        {"Origin": "https://example.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Origin": "https://localhost", "Host": "localhost"},
    ],
)
async def test_a_foreign_host_or_origin_is_refused(world, upstream, headers):
    answer = await world.chat(headers=headers)
    assert (answer.status, upstream.generations) == (403, 0)
    assert next(iter(headers)) in answer.error["message"]


@pytest.mark.parametrize("host", ["localhost:8000", "LOCALHOST", "[::1]:8000"])
async def test_loopback_has_several_names(world, host):
    assert (await world.chat(headers={"Host": host, "Origin": f"http://{host}"})).status == 200


@pytest.mark.parametrize("host", ["192.0.2.1:8000", "[2001:db8::1]"])
async def test_beyond_loopback_any_address_is_ours_but_no_name(host):
    guard = Guard(API_TOKEN, ADMIN_TOKEN, public=True)
    await guard.check(make_mocked_request("GET", "/healthz", {"Host": host}), Mock())
    with pytest.raises(Stop, match="Host"):
        await guard.check(make_mocked_request("GET", "/healthz", {"Host": "example.test"}), Mock())
