"""From a hub on loopback into the cache, with the real client and converter."""

import asyncio
import json

import pytest

from onceway._core.errors import Problem
from onceway._providers import local
from tests.support.api_adapters import outcome, prompt, started
from tests.support.clock import until

WEIGHTS = "model.safetensors"


def provider(hub, model="maker/tiny"):
    return started(local, env=hub.env, model=model, threads=1)


async def test_two_processes_at_once_download_it_once_and_later_ones_not_at_all(hub):
    async with provider(hub) as one, provider(hub) as other:
        assert ([model.id for model in await one.models()], hub.downloads) == (["tiny"], [])
        await asyncio.gather(one.prepare(), other.prepare())
    assert hub.downloads.count(WEIGHTS) == 1
    assert not list(hub.cache.rglob("*.partial"))
    hub.files.clear()
    async with provider(hub) as later:
        assert (await outcome(later, prompt(options={"max_tokens": 2}))).text


async def test_an_interrupted_download_leaves_no_model_and_the_next_run_finishes_it(hub):
    hub.holds[WEIGHTS] = asyncio.Event()
    async with provider(hub) as first:
        preparing = asyncio.create_task(first.prepare())
        await until(lambda: WEIGHTS in hub.downloads, patience=30)
        preparing.cancel()
    assert not list(hub.cache.rglob("*.gguf"))
    hub.holds.clear()
    async with provider(hub) as second:
        await second.prepare()
    assert hub.downloads.count("tokenizer.json") == 1
    assert len(list(hub.cache.rglob("*.gguf"))) == 1


async def test_a_model_that_cannot_be_converted_is_refused_before_its_weights_are_fetched(hub):
    hub.files["config.json"] = json.dumps({"model_type": "mamba"}).encode()
    async with provider(hub) as model:
        with pytest.raises(Problem, match="architecture mamba"):
            await model.prepare()
    assert WEIGHTS not in hub.downloads


async def test_a_wrong_name_is_named(hub):
    async with provider(hub, "maker/typo") as model:
        with pytest.raises(Problem, match=r"maker/typo\. Check the name"):
            await model.prepare()
