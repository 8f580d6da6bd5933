"""Every recovery shows in `usage`, `/metrics` and `show`."""

import csv
import io

import pytest

from onceway._core.states import Purpose
from onceway._ledger import usage
from onceway._store import database, totals
from tests.support.books import Journal
from tests.support.clock import FakeClock
from tests.support.upstream import A_CALL, Upstream, say, status
from tests.support.world import ADMIN_TOKEN, RECOVERING, TOOLS, World, commands_in, openai

PRICES = [{"model": "m1", "input": 1000, "output": 2000}]  # a reply costs 0.02
RECOVERIES = ("resends", "repairs", "fallbacks", "extra_generations", "extra_cost", "extra_cost_unknown")


async def recoveries(world):
    (total,) = (await world.cli("usage", "--json")).json["totals"]
    return tuple(total[name] for name in RECOVERIES)


async def test_usage_counts_extra_generations_and_the_metric_every_further_send(tmp_path, upstream):
    async with Upstream() as spare:
        providers = {
            name: openai(up, prices=PRICES, **RECOVERING)
            for name, up in (("work", upstream), ("spare", spare))
        }
        models = {"either": {"targets": ["work/m1", "spare/m1"]}}
        async with World(
            tmp_path, providers, clock=FakeClock(hurry=True), model="work/m1", models=models
        ) as world:
            upstream.script(status(429), status(529))
            await world.chat("busy")
            assert await recoveries(world) == (0, 0, 0, 0, "0.00", 0)
            upstream.script(status(429))
            await world.chat("busy, with a spare", model="either")
            assert await recoveries(world) == (0, 0, 1, 0, "0.00", 0)
            upstream.script(status(502), say("Uncounted.", usage=None))
            await world.chat("lost")
            assert await recoveries(world) == (1, 0, 1, 1, None, 1)
            upstream.script(say(calls=[("read", "{")]), say(calls=[A_CALL]))
            await world.chat("broken", tools=TOOLS)
            assert await recoveries(world) == (1, 1, 1, 2, "0.02", 1)

            assert (
                "Recoveries: 1 resend, 1 repair, 1 fallback. That made 2 extra generations, "
                "for USD 0.02 (unknown cost, left out: 1 attempt)."
            ) in (await world.cli("usage")).out
            (row,) = csv.DictReader(io.StringIO((await world.cli("usage", "--csv")).out))
            assert [row[name] for name in RECOVERIES] == ["1", "1", "1", "2", "0.02", "1"]
            metrics = (await world.call("GET", "/metrics", token=ADMIN_TOKEN)).body.decode()
            for purpose, provider, count in (
                ("resend", "work", 3),
                ("repair", "work", 1),
                ("fallback", "spare", 1),
            ):
                assert f'recoveries_total{{provider="{provider}",purpose="{purpose}"}} {count}.0' in metrics


@pytest.mark.both_stores
async def test_recoveries_that_were_booked_before_they_were_counted_count(new_world, upstream):
    world = await new_world(prices=PRICES)
    upstream.script(say(calls=[("read", "{")]), say(calls=[A_CALL]))
    await world.chat(tools=TOOLS, headers={"x-session-id": "s"})
    await world.stop()
    script = next(each for each in database._migrations() if "ADD COLUMN again" in each)
    with Journal(world.store) as books:
        books.run(lambda tx: tx.run("UPDATE ledger SET purpose = ?, again = 0", (Purpose.ANSWER,)))
        books.run(totals.fold, books.now)
        for statement in script[script.index("UPDATE ledger SET") :].split(";\n"):
            books.run(lambda tx, statement=statement: tx.connection.define(statement))
        day = usage.day_of(books.now)
        for by in ("day", "session", "turn"):
            (total,) = books.run(usage.report, by, day, day).totals
            assert tuple(getattr(total, name) for name in RECOVERIES) == (0, 1, 0, 1, "0.02", 0)


async def test_show_leads_with_five_lines_that_end_in_the_way_on(new_world, upstream):
    world = await new_world(prices=PRICES)
    upstream.script(say(calls=[A_CALL]), status(500, "first\nsecond"), status(401))
    good, lost, refused = [await world.chat(text, tools=TOOLS, max_tokens=10) for text in "abc"]
    shown = [(await world.cli("show", each.attempt)).out.splitlines() for each in (good, lost, refused)]
    assert [len(lines) for lines in shown] == [5, 5, 5]
    assert shown[0][1] == "Outcome: The reply was accepted with 1 tool call, and was delivered."
    assert shown[0][3] == "Spent:   Tokens: 10 in, 5 out. USD 0.02 (estimated)."
    assert ("second" in shown[1][2], "The cost is unknown" in shown[1][3]) == (True, True)
    assert commands_in(shown[1][4]) == [["continue", lost.attempt]]
    assert shown[2][3] == "Spent:   Nothing was generated."
    full = (await world.cli("show", good.attempt, "--full")).out.splitlines()
    assert (full[:5], "receipt:" in full) == (shown[0], True)
