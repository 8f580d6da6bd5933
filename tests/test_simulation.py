"""A seeded storm of clients, faults, crashes, outages, wrong clocks and commands, on two APIs and an account.

Whatever happens, no generation goes unrecorded, no budget is exceeded, no tool runs twice or out of order,
no short outage loses a reply, no wrong clock holds or deletes anything, and following each stop's own remedy
brings every task to its end. On the API that has the default settings, an agent's task ends with no remedy.
"""

import asyncio
import json
import random
import re
from contextlib import suppress
from functools import partial
from unittest import mock

import aiohttp
import pytest

from onceway._accounts import allowances
from onceway._engine import commits, next_attempt, recovery
from onceway._engine.upkeep import TICK
from onceway._store import attempts, times
from tests.support import outages, sites
from tests.support import upstream as api
from tests.support.accounts import Chat, table
from tests.support.clock import START, FakeClock
from tests.support.faults import FailingStore, editing
from tests.support.markup import BROKEN, LOOP, dsml
from tests.support.world import AGENT, RECOVERING, World, commands_in, openai, user

STEPS, HOUR, YEAR = 6, 3600, 365 * 86_400
RECOVERS = "recovering/m1"
CHATS_AN_HOUR = 3
NEVER = {
    "two replies": "SELECT step FROM attempts WHERE state = 'accepted' GROUP BY step HAVING COUNT(*) > 1",
    "an orphan": "SELECT id FROM attempts WHERE state IN ('reserved', 'sent', 'received')",
    # One from when the clock was wrong may look a year old for good.
    "a deleted reply": "SELECT id FROM attempts WHERE state = 'accepted'"
    f" AND ended_at BETWEEN {START} AND {START + YEAR / 2} EXCEPT SELECT attempt FROM bodies",
}


def next_call(seen):
    """The model goes by what it can see, so a result that was lost on the way makes it repeat a step."""
    done = max(map(int, re.findall(r"ran step (\d+)", seen)), default=0)
    return ("read", {"path": str(done + 1)}) if done < STEPS else None


class Storm:
    def __init__(self, seed, world, site, upstream, postgres):
        self.random, self.world, self.site, self.upstream = random.Random(seed), world, site, upstream
        self.postgres, self.raised_limits = postgres, False
        self.begin_outage = self.outage = None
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
        if self.begin_outage and not self.outage:  # just as a reply is on its way
            self.outage = self.begin_outage()
        call = next_call(json.dumps(body["messages"]))
        faults = [api.drop(), api.cut(), api.status(500), api.status(503), api.say(calls=[("read", "{oops")])]
        faults += [api.cut("Some words first."), api.status(429), api.say("Some words.", finish="aborted")]
        good = api.say(calls=[call]) if call else api.say("Finished.")
        return self.random.choice(faults) if self.random.random() < 0.25 else good

    async def run(self):
        models = [self.site.model, RECOVERS, self.site.model, RECOVERS, "holding/m1"]
        troubles = [self.crash, self.store_outage, self.wrong_clock, self.calm, self.calm]
        if self.postgres:  # which serves no account, and has a clock of its own to compare with
            models, troubles = models[1:2] + models[3:], [self.store_outage, *[self.calm] * 3]
        tasks = [Task(self, f"client {n}", model) for n, model in enumerate(models)]
        for _ in range(150):
            if not (busy := [task for task in tasks if not task.finished]):
                return
            self.world.clock.advance(self.random.choice([0, 1, 1, 90, 700]))
            stops = await self.random.choice(troubles)(busy)
            for task, stop in zip(busy, stops, strict=True):
                assert not (stop and re.search(r"\d days", stop["message"])), (
                    f"a hold past its window: {stop}"
                )
                if stop and task.is_alone:
                    bounded = stop["code"] == "store_failure" or "`max_attempts`" in stop["message"]
                    assert stop["retryable"] or bounded, f"a needless stop: {stop}"
                elif stop:
                    await self.follow(task, stop)
        raise AssertionError(f"a dead end: {[task.last for task in busy]}")

    async def calm(self, busy):
        return await asyncio.gather(*(task.ask() for task in busy))

    async def crash(self, busy):
        with FailingStore(self.random.randrange(25), committed=self.random.random() < 0.5):
            stops = await self.calm(busy)
            await self.world.stop()
        await self.world.start()
        return stops

    async def store_outage(self, busy):
        before = await self.ask_store(attempts.still_open)
        kinds = [partial(each, self.world) for each in (outages.full_disk, outages.missing_file)]
        self.begin_outage = (
            partial(outages.crashed_server, self.postgres) if self.postgres else self.random.choice(kinds)
        )
        stops = await self.calm(busy)
        await self.world.ended()
        await (self.outage or asyncio.sleep(0))
        self.begin_outage = self.outage = None
        left = {each.state for each in await self.ask_store(attempts.still_open) if each not in before}
        # A server may crash between its record of a send and its acknowledgement. Nothing is sent then.
        assert not left & ({"received"} if self.postgres else {"sent", "received"}), "a lost reply"
        return stops

    async def wrong_clock(self, busy):
        error = self.random.choice([YEAR, -YEAR])
        await self.set_clock(error)
        self.world.clock.advance(TICK)
        stops = await self.random.choice([self.calm, self.calm, self.crash])(busy)
        await self.set_clock(-error)
        return stops

    async def set_clock(self, by):
        await self.world.ended()
        if stopped := self.random.random() < 0.5:
            await self.world.stop()
        self.world.clock.jump(by)
        if stopped:
            await self.world.start()

    def ask_store(self, question):
        return self.world.bridge.engine.services.store.run(question)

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
        opened = [at for at in opened if abs(at - START) < YEAR / 2]
        span = HOUR - 120  # the clock may hurry through an API's pauses between a charge and its request
        busiest = max(sum(at <= other < at + span for other in opened) for at in opened or [0])
        assert self.raised_limits or busiest <= CHATS_AN_HOUR, "an exceeded budget"
        assert self.site.violations == []
        if self.postgres:
            await self.world.chat(model="holding/m1")  # before which a bridge ends what it had to leave open
        else:
            with editing(self.world.home) as store:
                assert store.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        for symptom, query in NEVER.items():
            assert not await self.ask_store(lambda tx, query=query: tx.all(query)), symptom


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


class ReplicasClock(FakeClock):
    async def sleep(self, seconds):
        """Or the sweep, which always sleeps, would drive the time on as fast as it can."""
        await asyncio.sleep(0.01)
        await super().sleep(seconds)


async def simulate(home, seed, postgres=None, env=None):
    clock = (ReplicasClock if postgres else FakeClock)(hurry=True)
    async with sites.DeepSeekSite(clock) as site, api.Upstream() as upstream:
        sites.sign_in(home, "site", site)
        budget = {"chats_per_hour": CHATS_AN_HOUR, "chats_per_day": 24}
        settings = {"repair": seed % 2 == 0, "rollover": seed % 3 == 0, "budget": budget}
        providers = {"holding": openai(upstream), "recovering": openai(upstream, **RECOVERING)}
        providers |= {} if postgres else {"site": table(site, **settings)}
        async with World(home, providers, clock=clock, env=env) as world:
            storm = Storm(seed, world, site, upstream, postgres)
            await storm.run()
            await storm.check_the_books()


@pytest.mark.parametrize(
    "seed", [*range(2), *(pytest.param(n, marks=pytest.mark.soak) for n in range(2, 30))]
)
async def test_every_task_ends_and_every_promise_holds(tmp_path, seed):
    await simulate(tmp_path, seed)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.soak) for n in range(1, 12))])
async def test_also_on_a_database_that_keeps_crashing(tmp_path, seed, postgres, database_url):
    await simulate(tmp_path, seed, postgres, {"ONCEWAY_DATABASE_URL": database_url})


PLANTED = {
    "a deleted reply": mock.patch.object(times, "mark", lambda tx, now, ran: now),
    "a hold past its window": mock.patch.object(times, "adjust", return_value=None),
    "a lost reply": mock.patch.object(commits, "PATIENCE", 0),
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
