import pytest

from tests.dashboard.visitor import visit


@pytest.fixture
async def visitor(world):
    return await visit(world)
