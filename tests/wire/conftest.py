from contextlib import AsyncExitStack

import pytest

from tests.support import apis
from tests.support.clock import FakeClock
from tests.support.deepseek_api import KEY
from tests.support.sites import DeepSeekSite, sign_in
from tests.support.world import HOLDING, World, openai


@pytest.fixture
async def strict(tmp_path, api):
    """A bridge to DeepSeek's API, which refuses what it does not know."""
    providers = {"official": {"kind": "deepseek-api", "base_url": api.origin, **HOLDING}}
    env = {"DEEPSEEK_API_KEY": KEY}
    async with World(tmp_path / "home", providers, env=env, model="deepseek-flash") as world:
        yield world


@pytest.fixture
async def site():
    async with DeepSeekSite() as server:
        yield server


@pytest.fixture
async def account(tmp_path, site):
    """A bridge to an account, which goes on only from replies that it knows for its own."""
    providers = {"deepseek": {"kind": site.kind, "base_url": site.origin, "min_interval": 0}}
    world = World(tmp_path / "home", providers, clock=FakeClock(hurry=True))
    sign_in(world.home, "deepseek", site)
    async with world:
        world.model = (await world.call("GET", "/v1/models")).json["data"][0]["id"]
        yield world


@pytest.fixture
async def serve(tmp_path, upstream):
    """The model m1 is the simulated API's, and `other` a Chat server's."""
    async with AsyncExitStack() as stack:

        async def start(server, **settings):
            api = await stack.enter_async_context(server())
            providers = {"work": api.table(**settings), "chat": openai(upstream, models=["other"])}
            world = World(tmp_path, providers, env={apis.KEY_VARIABLE: apis.KEY})
            return await stack.enter_async_context(world), api

        yield start
