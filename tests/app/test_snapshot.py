from pathlib import Path

import pytest

from onceway._app import config, snapshot
from onceway._core.errors import Problem
from onceway._server.guard import Guard
from tests.support.upstream import Upstream
from tests.support.world import World, openai


def check(table, host, port=8000):
    settings = config.parse(f"[providers.p]\n{table}", {}, Path("config.toml"))
    snapshot.check(settings, Guard("a", "b", hosts=frozenset({"bridge.test"})), Path("db"), (host, port))


@pytest.mark.parametrize(
    ("host", "asked"),
    [
        ("127.0.0.1", "127.0.0.1"),
        ("127.0.0.1", "LOCALHOST"),
        ("127.0.0.1", "0.0.0.0"),
        ("localhost", "[::1]"),
        ("0.0.0.0", "127.0.0.2"),
        ("0.0.0.0", "bridge.test"),
    ],
)
def test_a_provider_that_points_at_the_bridge_is_refused(host, asked):
    with pytest.raises(Problem, match="`p` points at the bridge itself"):
        check(f'service = "vllm"\nallow_http = true\nbase_url = "http://{asked}:8000/v1"', host)


def test_the_port_that_counts_is_the_one_listened_on():
    with pytest.raises(Problem, match="itself"):
        check('service = "vllm"', "127.0.0.1")
    check('service = "vllm"', "127.0.0.1", 8001)
    check('service = "vllm"', "127.0.0.2")


async def test_an_edit_that_points_a_provider_at_the_bridge_changes_nothing(tmp_path):
    async with Upstream() as up, World(tmp_path, {"work": openai(up)}) as world:
        world.configure({"work": openai(up, base_url=world.base_url)})
        assert (await world.chat()).status == 200
        assert "points at the bridge itself" in world.bridge.settings.fault
