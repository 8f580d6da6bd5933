"""The real Claude Code spends nearly all of a daily cap, and never more."""

import itertools
import json
from decimal import Decimal

import pytest

from onceway._system.clock import SystemClock
from tests.support.agents import ClaudeCode
from tests.support.upstream import say
from tests.support.world import API_TOKEN, RECOVERING, World, openai

CAP = Decimal("1.20")
PRICES = [{"model": "m1", "input": 1, "output": "0.1"}]
TASK = "Read every page."


@pytest.mark.soak
@pytest.mark.parametrize("subagents", [0, 8])
async def test_a_task_without_end_spends_at_least_nine_tenths_of_its_cap(tmp_path, upstream, subagents):
    table = openai(upstream, prices=PRICES, budget={"cost_per_day": str(CAP)}, **RECOVERING)
    async with World(tmp_path / "bridge", {"work": table}, clock=SystemClock()) as world:
        agent = ClaudeCode(tmp_path).by_hand(world.base_url, API_TOKEN, "m1")
        pages, billed = itertools.count(), []

        def model(body):
            billed.append(given := len(json.dumps(body)) // 4)
            usage = {"prompt_tokens": given, "completion_tokens": 0}
            if subagents and len(billed) == 1:
                work = {"description": "Read", "subagent_type": "general-purpose", "run_in_background": False}
                return say(
                    calls=[("Agent", work | {"prompt": f"Part {n}."}) for n in range(subagents)], usage=usage
                )
            (page := agent.workspace / f"{next(pages)}.txt").write_text("Some words on a line.\n" * 100)
            return say(calls=[("Read", {"file_path": str(page)})], usage=usage)

        upstream.default = model
        run = await agent.run(TASK, patience=240)
        sessions = {each["session"] for each in await world.attempts()}
    spent = Decimal(sum(billed)).scaleb(-6)
    assert "cost_per_day" in run.error, run
    assert len(sessions) == subagents + 1
    assert CAP * Decimal("0.9") <= spent <= CAP
