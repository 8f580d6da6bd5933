"""The real Harness on a simulated account, through every kind of stop."""

import asyncio
import re
from functools import partial
from itertools import pairwise

import pytest

from tests.support.accounts import ROOMY, follow_remedy, on_account
from tests.support.clock import FakeClock
from tests.support.harness import OFF, Harness, rows_by_hand
from tests.support.markup import dsml
from tests.support.process import ServedWorld
from tests.support.sites import DeepSeekSite, KimiSite, QwenSite, cut, full, held, refuse
from tests.support.world import API_TOKEN

TASK = "Run the steps in order, then report."


class Model:
    """Knows only what the site's thread tells it, so a lost result shows in the steps that run."""

    def __init__(self, steps):
        self.steps, self.trouble, self.summaries = steps, {}, 0

    def __call__(self, generation):
        done = max(map(int, re.findall(r"finished-(\d+)\b", "".join(generation.thread))), default=0)
        if "acting as a compaction engine" in generation.prompt:
            self.summaries += 1
            return f"## Summary\n{TASK} The last output was finished-{done}."
        if done == self.steps:
            return "All done."
        command = f"echo {done + 1} >> ran; seq 400; echo finished-$(({done} + 1))"
        reply = dsml(("bash", {"description": "The next step", "command": command}))
        return self.trouble.pop(done + 1, lambda reply: reply)(reply)


def harness_for(world, tmp_path):
    rows = rows_by_hand(world.base_url, world.model, window=32_768)
    rows.append({"id": "compaction-basic", "config": {"headroomTokens": 4096}})
    return Harness(tmp_path / "harness", rows, token=API_TOKEN)


def steps_run(harness):
    return list(map(int, (harness.workspace / "ran").read_text().split()))


@pytest.mark.soak
async def test_sixty_steps_never_meet_a_dead_end(tmp_path):
    budget = {
        "generations_per_hour": 55,
        "chats_per_hour": 6,
        "chats_per_day": 24,
        "http_per_hour": 200,
        "replies": 99,
    }
    async with on_account(
        tmp_path / "home", world=ServedWorld, budget=budget | {"http_per_day": 999}
    ) as world:
        site, harness, model, hold = world.site, harness_for(world, tmp_path), Model(60), held()
        site.default = model
        model.trouble = {
            5: lambda reply: reply.replace('name="command"', 'name="commando"'),
            15: lambda reply: hold,
            30: lambda reply: full(),
            40: lambda reply: site.expire() or reply,
        }

        async def kill():
            await hold.reached.wait()
            await world.kill_and_restart()

        killing, passed, off = asyncio.create_task(kill()), [], OFF
        while (run := await harness.run("continue" if harness.session else TASK, off=off)).code:
            assert len(passed) < 10, (passed, run)
            if not run.stop:  # the bridge died, so the stop comes with the next request
                await killing
                continue
            passed.append(await follow_remedy(world, run.stop))
            if len(passed) == 1:
                await world.restart()
                off = (*OFF, "tool-workflow")
        journal = (await world.cli("attempts", "--json")).json

    # The budget stops it twice: the preset is not enough for a task this fast, so a number follows.
    assert passed == [
        ["continue"],
        ["release", "resume"],
        ["history"],
        ["login", "resume"],
        *[["budget"]] * 2,
    ]
    assert (steps_run(harness), "All done." in run.out, site.violations) == (list(range(1, 61)), True, [])
    assert len(site.generations) == sum(each["sent_at"] is not None for each in journal)
    assert model.summaries
    first, changed = site.generations[0], site.generations[5]
    assert [('"workflow"' in each.prompt, '"bash"' in each.prompt) for each in (first, changed)] == [
        (True, True),
        (False, True),
    ]
    assert changed.conversation == first.conversation
    assert site.token not in world.log


@pytest.mark.soak
@pytest.mark.timeout(900)
async def test_two_hundred_unattended_steps_need_nobody_until_a_mute(tmp_path):
    clock = FakeClock(hurry=True)
    async with on_account(
        tmp_path / "home",
        partial(DeepSeekSite, clock),
        clock=clock,
        unattended=True,
        min_interval=30,
        budget={},
    ) as world:
        assert not (await world.cli("budget", "set", "site", "--preset", "extended", "--replies", 300)).code
        await world.restart()
        site, harness, model = world.site, harness_for(world, tmp_path), Model(200)
        site.default = model
        model.trouble = {20: cut, 90: lambda reply: reply.replace('name="command"', 'name="commando"')}
        run = await harness.run(TASK, patience=800)
        assert (run.code, "All done." in run.out, site.violations) == (0, True, []), run
        journal = await world.attempts()

        site.script(refuse("muted_biz"))
        muted, calls = await harness.run("Once more."), len(site.requests)
        again = await harness.run("continue")
    assert steps_run(harness) == list(range(1, 201))
    assert [(each["state"], each["purpose"]) for each in journal if each["state"] != "accepted"] == [
        ("rejected", "answer")
    ]
    assert len(site.generations) == len(journal) + 1
    assert sum(each.path.endswith("history_messages") for each in site.requests) == 1
    times = [each.at for each in site.generations]
    waits = [later - earlier for earlier, later in pairwise(times) if later - earlier > 600]
    assert waits, "the hourly budget never ran out"
    assert min(later - earlier for earlier, later in zip(times, times[60:], strict=False)) >= 3600
    assert model.summaries
    assert all(each.code and "until 2027-01-15 08:00 UTC" in each.err for each in (muted, again))
    assert len(site.requests) == calls


@pytest.mark.parametrize("site", [QwenSite, KimiSite])
async def test_a_shorter_task_on_the_other_sites(tmp_path, site):
    async with on_account(tmp_path / "home", site, budget=ROOMY) as world:
        world.site.default, harness = Model(5), harness_for(world, tmp_path)
        run = await harness.run(TASK)
    assert (run.code, steps_run(harness), world.site.violations) == (0, [1, 2, 3, 4, 5], []), run
    assert (len(world.site.generations), len(world.site.chats)) == (6, 1)
