"""The size of requests in the real Harness's web profile, whose presets no patch row reaches."""

import json

import pytest

from tests.clients.harness.stage import bash, in_the_web, tool_names
from tests.support.upstream import say

STEP_BYTES = 7_700


def is_summary(request):
    return "compaction engine" in request["messages"][-1]["content"]


async def long_task(stage, window):
    """Prints a window's worth. Returns the size of the largest request, as a share of the window."""
    steps = iter(range(window * 4 // STEP_BYTES))

    def model(request):
        step = None if is_summary(request) else next(steps, None)
        return (
            say("Done.")
            if step is None
            else say(calls=[bash(f"seq {step + 10}0000 {step + 10}1099")], piece=999)
        )

    stage.api.default = model
    assert await (await stage.harness.chat()).prompt("Print many numbers.") == {"kind": "completed"}
    assert 1 <= sum(map(is_summary, stage.api.requests)) <= 2
    sizes = (
        len(json.dumps(each["tools"])) + sum(len(message["content"] or "") for message in each["messages"])
        for each in stage.api.requests
    )
    return max(sizes) / 4 / window


# With Harness's own headroom the first would never compact, and the second at a fifth of its window.
@pytest.mark.parametrize("window", [32_768, pytest.param(98_304, marks=pytest.mark.soak)])
async def test_a_long_task_compacts_before_the_window_is_full_but_not_early(tmp_path, window):
    async with in_the_web(tmp_path, context_window=window) as stage:
        assert 0.6 < await long_task(stage, window) < 0.85


@pytest.mark.soak
async def test_lean_shrinks_the_first_request_and_still_compacts(tmp_path):
    async with in_the_web(tmp_path, "--lean", context_window=32_768) as stage:
        assert await long_task(stage, 32_768) < 0.85
        lean = stage.api.requests[0]
        standard = {"cwd": str(stage.harness.workspace), "agentPreset": "standard"}
        chat = await stage.harness.chat()
        chat.id = (await stage.harness.rpc("session/create", request=standard))["sessionId"]
        await chat.prompt("Print many numbers.")
        print(f"first request: {len(stage.api.bodies[-1]):,} bytes, and {len(stage.api.bodies[0]):,} lean")
        assert len(json.dumps(lean)) < 0.5 * len(json.dumps(stage.api.requests[-1]))
        assert {"bash", "read", "edit", "write", "grep", "request_goal_review"} <= set(tool_names(lean))
        assert not [name for name in tool_names(lean) if "agent" in name or name == "workflow"]
