from contextlib import AsyncExitStack

import pytest
from msgspec import structs

from tests.support.accounts import on_account
from tests.support.gemini_cli import FakeAgy
from tests.support.sites import SITES, DeepSeekSite
from tests.support.tabs import SimulatedTab

# Every kind of account provider. One that needs the bridge's address has `async connect(world)`.
SIMULATORS = [*SITES, FakeAgy, SimulatedTab]


@pytest.fixture
async def new_account(tmp_path):
    async with AsyncExitStack() as stack:

        async def start(simulator=DeepSeekSite, **settings):
            return await stack.enter_async_context(on_account(tmp_path / "home", simulator, **settings))

        yield start


@pytest.fixture(params=SIMULATORS, ids=lambda simulator: simulator.__name__)
def simulator(request):
    return request.param


@pytest.fixture
async def any_account(new_account, simulator):
    return await new_account(simulator)


@pytest.fixture(
    params=[DeepSeekSite, "linear", *(each for each in SIMULATORS if each not in SITES)],
    ids=lambda each: getattr(each, "__name__", each),
)
async def any_memory(new_account, request):
    """A site with branching, the same site without, and each provider that is not reached over HTTP."""
    world = await new_account(DeepSeekSite if request.param == "linear" else request.param)
    provider = world.bridge.engine.router.providers["site"].adapter
    if request.param == "linear":
        provider.profile = structs.replace(provider.profile, memory="linear")
    world.branches = provider.profile.memory == "tree"
    return world


@pytest.fixture
async def world(new_account):
    return await new_account()
