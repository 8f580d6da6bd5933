"""A seeded storm of clients, faults, crashes, clock jumps and commands, on two APIs and an account.

Whatever happens, no generation goes unrecorded, no budget is exceeded, no tool runs twice or out of order,
and following each stop's own remedy brings every task to its end. On the API that has the default
settings, an agent's task ends with no remedy at all.
"""

import asyncio
import json
import random
import re
from contextlib import suppress
from unittest import mock

import aiohttp
import pytest

from onceway._accounts import allowances
from onceway._engine import next_attempt, recovery
from tests.support import sites
from tests.support import upstream as api
from tests.support.accounts import Chat, table
from tests.support.clock import FakeClock
from tests.support.faults import FailingStore, editing
from tests.support.markup import BROKEN, LOOP, dsml
from tests.support.world import AGENT, RECOVERING, World, commands_in, openai, user

STEPS, HOUR = 6, 3600
RECOVERS = "recovering/m1"
CHATS_AN_HOUR = 3


def next_call(seen):
    """The model goes by what it can see, so a result that was lost on the way makes it repeat a step."""
    done = max(map(int, re.findall(r"ran step (\d+)", seen)), default=0)
    return ("read", {"path": str(done + 1)}) if done < STEPS else None


class Storm:
    def __init__(self, seed, world, site, upstream):
        self.random, self.world, self.site, self.upstream = random.Random(seed), world, site, upstream
        self.raised_limits = False
        site.default, upstream.default = self.site_reply, self.api_reply

    def site_reply(self, generation):
        call = next_call("".join(generation.thread))
        good = dsml(call) if call else "Finished."
        faults = [
            BROKEN,
            LOOP,
            sites.cut(good),
            sites.cut(good, at=0),
            sites.full(),
            sites.refuse("muted"),
            "",
        ]
        return self.random.choice(faults) if self.random.random() < 0.25 else good

    def api_reply(self, body):
        call = next_call(json.dumps(body["messages"]))
        faults = [api.drop(), api.cut(), api.status(500), api.status(503), api.say(calls=[("read", "{oops")])]
        faults += [api.cut("Some words first."), api.status(429), api.say("Some words.", finish="aborted")]
        good = api.say(calls=[call]) if call else api.say("Finished.")
        return self.random.choice(faults) if self.random.random() < 0.25 else good

    async def run(self):
        models = [self.site.model, RECOVERS, self.site.model, RECOVERS, "holding/m1"]
        tasks = [Task(self, f"client {n}", model) for n, model in enumerate(models)]
        for _ in range(150):
            if not (busy := [task for task in tasks if not task.finished]):
                return
            self.world.clock.advance(self.random.choice([0, 1, 1, 90, 700]))
            crash = FailingStore(self.random.randrange(25), committed=self.random.random() < 0.5)
            if self.random.random() < 0.75:
                crash.at = -1
            with crash:
                stops = await asyncio.gather(*(task.ask() for task in busy))
                if crash.at >= 0:
                    await self.world.stop()
            if crash.at >= 0:
                await self.world.start()
            for task, stop in zip(busy, stops, strict=True):
                if stop and task.is_alone:
                    bounded = stop["code"] == "store_failure" or "`max_attempts`" in stop["message"]
                    assert stop["retryable"] or bounded, f"a needless stop: {stop}"
                elif stop:
                    await self.follow(task, stop)
        raise AssertionError(f"a dead end: {[task.last for task in busy]}")

    async def follow(self, task, stop):
        if stop["code"] == "outcome_unknown" and self.random.random() < 0.5:
            await self.world.cli("recheck", stop["attempt"], "--fetch", "--yes")
        for command in commands_in(stop["message"]):
            if command[0] == "budget" and self.random.random() < 0.9:
                self.world.clock.advance(HOUR)
            else:
                self.raised_limits |= command[0] == "budget"
                await self.world.cli(*command, stdin="y\n")
        if self.random.random() < 0.5:  # as Harness goes on; other clients send the same request
            task.chat.history.append(user("continue"))

    async def check_the_books(self):
        sent = [each for each in await self.world.attempts() if each["sent_at"]]
        for on_site, seen in ((True, len(self.site.generations)), (False, self.upstream.generations)):
            assert seen <= sum((each["provider"] == "site") == on_site for each in sent), (
                "a generation that the journal lacks"
            )
        opened = [each.at for each in self.site.requests if each.path.endswith("chat_session/create")]
        span = HOUR - 120  # the clock may hurry through an API's pauses between a charge and its request
        busiest = max(sum(at <= other < at + span for other in opened) for at in opened)
        assert self.raised_limits or busiest <= CHATS_AN_HOUR, "an exceeded budget"
        assert self.site.violations == []
        with editing(self.world.home) as store:
            assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            twice = "SELECT step FROM attempts WHERE state = 'accepted' GROUP BY step HAVING COUNT(*) > 1"
            assert store.execute(twice).fetchall() == []
            assert (
                store.execute(
                    "SELECT id FROM attempts WHERE state IN ('reserved', 'sent', 'received')"
                ).fetchall()
                == []
            ), "an orphan"


class Task:
    def __init__(self, storm, name, model):
        self.storm, self.ran, self.finished, self.last = storm, 0, False, None
        self.chat = Chat(storm.world, name)
        self.chat.fields["model"], self.is_alone = model, model == RECOVERS
        self.chat.history.append(user("Run the steps."))

    async def ask(self):
        """Returns the stop, if it meets one."""
        chance, history = self.storm.random.random, self.chat.history
        if chance() < 0.1 and self.ran > 1:  # compaction keeps the last step
            last = max(n for n, each in enumerate(history) if each["role"] == "assistant")
            history[1:last] = [user(f"A summary: ran step {self.ran - 1}.")]
        fields = {**self.chat.fields, "stream": chance() < 0.5, "headers": AGENT if self.is_alone else {}}
        if chance() < 0.15:  # it gives up early, and its SDK sends again
            with suppress(TimeoutError, aiohttp.ClientError):
                await asyncio.wait_for(self.storm.world.chat(history, **fields), chance() / 100)
            fields["headers"] = fields["headers"] | {"x-stainless-retry-count": "1"}
        answer = await self.storm.world.chat(history, **fields)
        if answer.code:
            self.last = {**answer.error, "attempt": answer.headers.get("x-onceway-attempt", "")}
            return self.last
        assert answer.calls == ([("read", {"path": str(self.ran + 1)})] if self.ran < STEPS else []), (
            "a wrong step"
        )
        assert "Some words" not in answer.text, "a spliced reply"
        self.ran, self.finished = self.ran + 1, not answer.calls
        history += answer.with_results(f"ran step {self.ran}")
        return None


async def simulate(home, seed):
    clock = FakeClock(hurry=True)
    async with sites.DeepSeekSite(clock) as site, api.Upstream() as upstream:
        sites.sign_in(home, "site", site)
        budget = {"chats_per_hour": CHATS_AN_HOUR, "chats_per_day": 24}
        settings = {"repair": seed % 2 == 0, "rollover": seed % 3 == 0, "budget": budget}
        providers = {"site": table(site, **settings), "holding": openai(upstream)}
        providers["recovering"] = openai(upstream, **RECOVERING)
        async with World(home, providers, clock=clock) as world:
            storm = Storm(seed, world, site, upstream)
            await storm.run()
            await storm.check_the_books()


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(n, marks=pytest.mark.soak) for n in range(3, 40))]
)
async def test_every_task_ends_and_every_promise_holds(tmp_path, seed):
    await simulate(tmp_path, seed)


PLANTED = {
    "a dead end": mock.patch("onceway._operator.holds.resume", return_value=""),
    "a needless stop": mock.patch.object(next_attempt, "_after_a_fault", return_value=next_attempt.End.STOP),
    "an exceeded budget": mock.patch.object(allowances, "require", return_value=None),
    "an orphan": mock.patch.object(recovery, "recover_all", return_value=[]),
}


@pytest.mark.soak
@pytest.mark.parametrize("symptom", PLANTED)
async def test_it_catches_a_planted_bug(tmp_path, symptom):
    async def several():
        for seed in range(20):
            await simulate(tmp_path / str(seed), seed)

    with PLANTED[symptom], pytest.raises(AssertionError, match=symptom):
        await several()
