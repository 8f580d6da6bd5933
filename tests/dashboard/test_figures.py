"""The page's figures are those that `usage` and `tasks` print."""

import re
from decimal import Decimal

import pytest

from onceway._server.dashboard import formats
from onceway._store import totals
from tests.dashboard import month
from tests.dashboard.visitor import text_of, visit

pytestmark = pytest.mark.both_stores


def rows(page, start):
    """For each row: the text of its cells of figures, and the exact amounts in them."""
    found = re.findall("<tr>.*?</tr>", page.partition(start)[2].partition("</table>")[0], re.DOTALL)[1:]
    cells = (re.findall('<td class="number.*?</td>', row, re.DOTALL) for row in found)
    return [([text_of(cell) for cell in row[:-1]], amounts(row[-1])) for row in cells]


def amounts(markup):
    return re.findall('<data class="money" value="(.*?)"', markup)


def exact(figures):
    return [f"{each['currency']} {each['cost']}" for each in figures if each["cost"]]


def cells(count, parts, rate):
    given, output = (
        [each[name] for each in parts if each[name]] for name in ("input_tokens", "output_tokens")
    )
    short = [formats.short(sum(counts) if counts else None) for counts in (given, output)]
    return [f"{count:,}", short[0], formats.percent(rate), short[1]]


async def test_every_figure_is_that_of_the_commands(tmp_path, store_env):
    async with month.bridge(tmp_path, store_env) as world:
        made, visitor = await month.fill(world, days=1), await visit(world)
        for by, days in (("model", 30), ("provider", 1), ("task", 7), ("day", 30)):
            printed = (await world.cli("usage", "--json", "--by", by, "--days", str(days))).json
            page = await visitor.html(f"usage?by={by}&days={days}")
            expected = [
                (cells(e["attempts"], [e], e["cache_hit_rate"]), exact([e])) for e in printed["groups"]
            ]
            shown = rows(page, 'id="groups"')
            assert sorted(row for row in shown if "–" not in row[0]) == sorted(
                row
                for row, e in zip(expected, printed["groups"], strict=True)
                if e["attempts"] > e["refused"]
            )
            assert amounts(page.partition("</dl>")[0]) == exact(printed["totals"])
        today = (await world.cli("usage", "--json", "--days", "1")).json["totals"]
        overview = await visitor.html("overview")
        assert amounts(overview.partition("</dl>")[0]) == exact(today) + exact(printed["totals"])

        tasks = (await world.cli("tasks", "--json")).json
        expected = [(cells(e["steps"], e["costs"], e["cache_hit_rate"]), exact(e["costs"])) for e in tasks]
        assert rows(await visitor.html("tasks"), 'class="tasks"') == expected
        for query, count in (
            (f"model=router/{month.LONG[1]}&since={printed['until']}&search=LOOP", 1),
            ("outcome=recovered", 1),
            ("outcome=answered", 3),
            ("outcome=interrupted", 0),
        ):
            assert len(rows(await visitor.html(f"tasks?{query}"), 'class="tasks"')) == count
        main = next(each for each in tasks if each["session"] == made.main.session)
        about = [main[key] for key in ("folder", "client", "outcome", "faults_survived")]
        assert about == [made.main.folder, "claude-code", "recovered", 2]
        page = await visitor.html(f"task?id={made.broke}")
        steps = [each.split() for _, costs in rows(page, 'class="steps"') for each in costs]
        for each in main["costs"]:
            assert sum(Decimal(cost) for unit, cost in steps if unit == each["currency"]) == Decimal(
                each["cost"]
            )
        assert amounts(page.partition("<dt>Steps")[0]) == exact(main["costs"])

        await world.bridge.engine.services.store.run(totals.fold, world.clock.now())
        assert await visitor.html("overview") == overview

        # The break lost what the step before it had sent, at CNY 1 for a million instead of 0.02.
        journal = [each for each in await world.attempts() if each["session"] == made.main.session]
        at = [each["id"] for each in journal].index(made.broke)
        lost = journal[at - 1]["usage"]["input_tokens"] - journal[at]["usage"]["cache_hit_tokens"]
        rate = Decimal("0.98") * (2 if journal[at]["cost"]["tariff"] == "peak" else 1)
        extra, replayed, broken = (
            Decimal(each[4:]) for each in amounts(overview.partition('id="benefits"')[2])
        )
        assert extra == Decimal(next(each["extra_cost"] for each in today if each["currency"] == "CNY"))
        assert (replayed, broken) == (Decimal(journal[-2]["cost"]["amount"]), (lost * rate).scaleb(-6))


@pytest.mark.sqlite_only
async def test_a_title_in_the_csv_is_no_formula(world, visitor):
    await world.chat("=1+1", prompt_cache_key="@task")
    assert (await visitor.html("usage.csv?by=task")).splitlines()[1].startswith("'@task,'=1+1,")
