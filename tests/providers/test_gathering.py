import asyncio
from unittest import mock

import aiohttp
import pytest

from onceway._core.limits import MIB
from onceway._providers.api import gathering


@pytest.fixture
async def content(monkeypatch):
    monkeypatch.setattr(gathering, "_PAUSE", 3600)
    return aiohttp.StreamReader(mock.Mock(), MIB)


@pytest.mark.parametrize(("seconds", "size"), [(7200, 200), (0.001, MIB)], ids=["slow", "a burst"])
async def test_a_stream_with_nothing_to_gather_is_read_at_once(content, monkeypatch, seconds, size):
    monkeypatch.setattr(gathering, "time", mock.Mock(**{"perf_counter.side_effect": [0, seconds]}))
    await asyncio.wait_for(gathering.Gathering(content).after_reading(size), 10)
    assert not content.is_eof()


async def test_a_fast_stream_waits_but_not_past_its_end(content):
    waiting = asyncio.create_task(gathering.Gathering(content).after_reading(0))
    for _ in range(5):
        await asyncio.sleep(0)
    assert not waiting.done()
    content.feed_eof()
    await asyncio.wait_for(waiting, 10)
