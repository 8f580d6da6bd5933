from contextlib import AsyncExitStack

import pytest

from tests.support.gemini_cli import FakeAgy, GeminiApi
from tests.support.world import World


@pytest.fixture
async def agy():
    async with FakeAgy() as fake:
        yield fake
        assert fake.violations == []


@pytest.fixture
async def api():
    async with GeminiApi() as simulator:
        yield simulator
        assert simulator.violations == []


@pytest.fixture
async def bridge_to(tmp_path):
    async with AsyncExitStack() as stack:

        async def start(simulator, *, env=None, **settings):
            budget = {"chats_per_hour": 20, "chats_per_day": 20}
            table = {**simulator.settings, "budget": budget, **settings}
            env = {**getattr(simulator, "env", {}), **(env or {})}
            world = World(tmp_path / "home", {"gemini": table}, env=env, model=simulator.model)
            return await stack.enter_async_context(world)

        yield start
