"""Each real agent, connected by `setup` to `onceway serve`, finishes a long task through faults, alone."""

import asyncio
import time
from collections import Counter
from contextlib import AsyncExitStack

import pytest

from tests.recovery.long_task import DONE, FAULTS, RARER_FAULTS, SLIP, LongTask
from tests.support.connected import AGENTS, through
from tests.support.process import ServedWorld
from tests.support.upstream import Upstream


async def prepared(stack, name, root, *, silence, **plan):
    """The window is wide, so that the last request still holds every step."""
    upstream = await stack.enter_async_context(Upstream())
    provider = {"kind": "openai", "base_url": upstream.base_url, "models": ["m1"]}
    provider |= {"silence": silence, "context_window": 1_000_000}
    world = await stack.enter_async_context(ServedWorld(root / "home", {"work": provider}))
    return LongTask(world, upstream, await through(world, name, root), **plan)


async def check(name, task, run):
    numbers = range(1, task.steps + 1)
    assert (run.code, run.answer) == (0, DONE), (name, run.error, task.world.log[-3000:])
    assert task.ran == list(numbers), name
    assert task.sends == Counter([*numbers, task.steps + 1, *task.planned]), name

    slips = [number for number, fault in task.planned.items() if fault == SLIP]
    said = [task.step(number) for number in sorted([*numbers, *slips])]
    assert task.said == [(step.reasoning, step.text) for step in said], name

    journal = (await task.world.cli("attempts", "--json")).json
    states = Counter(task.faults[fault].state for fault in task.planned.values())
    states["accepted"] += task.steps + 1 + task.titles
    assert Counter(attempt["state"] for attempt in journal) == states, name
    totals = (await task.world.cli("usage", "--json")).json["totals"]
    booked = [sum(each[key] for each in totals) for key in ("attempts", "refused")]
    assert booked == [task.sends.total() + task.titles, states["refused"]], name


async def test_a_task_with_another_fault_in_each_step(tmp_path):
    """The four run side by side, since they mostly wait."""
    async with AsyncExitStack() as stack:
        plan = {"steps": len(FAULTS), "every": 1, "faults": FAULTS, "silence": 3}
        tasks = [await prepared(stack, name, tmp_path / name, **plan) for name in AGENTS]
        runs = await asyncio.gather(*(task.run(patience=200) for task in tasks))
        for each in zip(AGENTS, tasks, runs, strict=True):
            await check(*each)


@pytest.mark.soak
@pytest.mark.timeout(3600)
@pytest.mark.parametrize("name", AGENTS)
async def test_a_thousand_steps_with_a_fault_in_every_twenty(tmp_path, name):
    async with AsyncExitStack() as stack:
        plan = {"steps": 1000, "every": 20, "faults": FAULTS | RARER_FAULTS, "silence": 5}
        task, began = await prepared(stack, name, tmp_path, **plan), time.monotonic()
        await check(name, task, await task.run(patience=3500))
    sends, took = task.sends.total(), time.monotonic() - began
    print(f"{name}: {task.steps} steps, {len(task.planned)} faults, {sends} sends, {took:.0f} s")
