import pytest

from tests.conversations.world import World


@pytest.fixture(params=[True, False], ids=["branching", "linear"])
def world(request):
    return World(branches=request.param)
