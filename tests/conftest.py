from contextlib import AsyncExitStack

import pytest

from tests.support.upstream import Upstream
from tests.support.world import World, openai


@pytest.fixture
async def upstream():
    async with Upstream() as server:
        yield server


@pytest.fixture
async def new_world(tmp_path, upstream):
    """Starts a bridge whose provider `work` is the scripted upstream, with these settings."""
    async with AsyncExitStack() as stack:

        async def start(*, env=None, top=None, **settings):
            world = World(tmp_path / "home", {"work": openai(upstream, **settings)}, env=env, **(top or {}))
            return await stack.enter_async_context(world)

        yield start


@pytest.fixture
async def world(new_world):
    return await new_world(repair=False)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Tests print lone surrogates on purpose, and a parallel worker cannot send those in a report."""
    report = yield
    report.sections = [
        (name, text.encode(errors="backslashreplace").decode()) for name, text in report.sections
    ]
    return report
