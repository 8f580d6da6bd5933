import csv
import io

import pytest

from onceway._core.clock import DAY
from onceway._core.replies import Usage
from onceway._ledger.ledger import delivered_calls, void
from onceway._providers import deepseek_api
from onceway._providers.allowance import AccountSettings
from tests.support.books import Journal, beijing, official
from tests.support.cli import cli
from tests.support.clock import FakeClock
from tests.support.deepseek_api import KEY, DeepSeekApi
from tests.support.zones import machine_zone


@pytest.fixture
def ledger(tmp_path):
    with Journal(tmp_path / "onceway.db") as ledger:
        yield ledger


@pytest.fixture
def usage(ledger):
    return lambda *words, **env: cli(
        "usage", *words, home=ledger.path.parent, env=env, clock=FakeClock(ledger.now)
    )


def rows(result):
    return list(csv.DictReader(io.StringIO(result.out)))


def pick(records, *keys):
    return [tuple(record[key] for key in keys) for record in records]


async def test_an_empty_ledger_says_so_in_each_form(usage):
    assert "No attempts" in (await usage()).out
    assert (await usage("--json")).json["groups"] == []
    assert (await usage("--csv")).out.startswith("day,began,currency,turns,")


async def test_the_five_states_stay_apart_and_unknown_is_never_zero(ledger, usage):
    reports = {
        "complete": Usage(1000, 600, 100, 40),
        "no_cache_split": Usage(1000, None, 100),
        "inconsistent": Usage(1000, 2000, 100),
        "zero": Usage(0, 0, 0),
        "missing": None,
    }
    for state, report in reports.items():
        ledger.spend(report, session=state)
        ledger.now += 1
    ledger.run(void, ledger.reserve(session="refused"))
    found = (await usage("--by", "session", "--json")).json
    figures = ("session", "input_tokens", "cache_hit_tokens", "output_tokens", "cost", "cost_unknown")
    expected = [
        ("complete", 1000, 600, 100, "0.000812", 0),
        ("no_cache_split", 1000, None, 100, "0.0014", 0),
        ("inconsistent", None, None, None, None, 1),
        ("zero", 0, 0, 0, "0.00", 0),
        ("missing", None, None, None, None, 1),
        ("refused", None, None, None, "0.00", 0),
    ]
    assert pick(found["groups"], *figures) == expected
    exported = pick(rows(await usage("--by", "session", "--csv")), *figures)
    assert exported == [tuple("" if cell is None else str(cell) for cell in row) for row in expected]
    (total,) = found["totals"]
    assert [total[f"usage_{state}"] for state in reports] == [1] * 5
    assert pick([total], "output_tokens", "reasoning_tokens", "cache_hit_rate") == [(200, 40, 0.6)]
    assert pick([total], "cost", "cost_estimated", "cost_unknown", "refused") == [("0.002212", 1, 2, 1)]
    shown = (await usage()).out
    assert "1 complete; 1 without a cache split; 1 inconsistent; 1 reported as zero; 1 missing" in shown
    assert "unknown cost, left out: 2 attempts" in shown


async def test_the_bill_follows_each_price_and_the_baseline_none(ledger, usage):
    ledger.spend()
    ledger.restart(official(prices=[{"model": "*", "input": "10", "output": "0"}]))
    ledger.spend()
    totals = (await usage("--json")).json["totals"]
    assert pick(totals, "cost", "baseline_off_peak", "baseline_peak") == [("1.18", "0.36", "0.72")]
    shown = (await usage()).out
    assert "own price: CNY 1.18" in shown
    assert "2026-11-01: CNY 0.36 off-peak, 0.72 at peak" in shown


async def test_currencies_are_never_added_together(ledger, usage):
    for settings in (official(), official(currency="USD"), AccountSettings(kind="deepseek-web")):
        ledger.restart(settings)
        ledger.spend()
    totals = (await usage("--json")).json["totals"]
    assert pick(totals, "currency", "cost") == [(None, None), ("CNY", "0.18"), ("USD", "0.027")]
    assert "Without a price: 1 attempt." in (await usage()).out


async def test_turns_requests_attempts_calls_and_messages_are_counted_apart(ledger, usage):
    ledger.spend(turn="2-a", step="one", messages=2)
    ledger.run(delivered_calls, ledger.spend(turn="2-a", step="one", messages=2), 3)
    ledger.spend(turn="2-a", step="two", messages=6)
    ledger.now += 1
    ledger.spend(turn="8-b", messages=8)
    ledger.spend(turn="8-b", messages=8)  # the same words, asked afresh
    groups = (await usage("--by", "turn", "--json")).json["groups"]
    assert pick(groups, "turn", "turns", "requests", "attempts", "calls", "messages", "cost") == [
        ("2-a", 1, 2, 3, 3, 8, "0.54"),
        ("8-b", 2, 2, 2, 0, 16, "0.36"),
    ]


async def test_days_are_those_of_the_users_own_zone(ledger, usage):
    for moment in ("2026-11-08 02:14:59", "2026-11-08 02:15:00"):  # midnight in Kathmandu
        ledger.now = beijing(moment)
        ledger.spend()
    with machine_zone("NPT-5:45"):
        assert pick((await usage("--json")).json["groups"], "day") == [("2026-11-07",), ("2026-11-08",)]
        assert pick(rows(await usage("--csv", "--days", "1")), "day") == [("2026-11-08",)]
        assert pick(rows(await usage("--csv", "--until", "2026-11-07")), "day") == [("2026-11-07",)]


async def test_a_report_covers_thirty_days_and_every_provider_unless_told(ledger, usage):
    async def attempts(*words):
        return sum(total["attempts"] for total in (await usage("--json", *words)).json["totals"])

    for days in (0, 1, 29):
        ledger.now += days * DAY
        ledger.spend()
    assert [await attempts(), await attempts("--days", 10**12), await attempts("--provider", "x")] == [
        2,
        3,
        0,
    ]
    assert await attempts("--since", "0001-01-01", "--until", "9999-12-31", "--provider", "official") == 3


HOSTILE = {
    "=1+1": "'=1+1",
    "+1": "'+1",
    "-1": "'-1",
    "@SUM(A1)": "'@SUM(A1)",
    " =1": "' =1",
    "\t=1": "\\t=1",
    "a\r\n=1": "a\\r\\n=1",
    "a;=1": "a;'=1",
    "＝1": "'＝1",
    "007": "'007",
    'a,"b"': 'a,"b"',
    "[bold]\x1b[2J会话": "[bold]\\x1b[2J会话",
}


async def test_hostile_names_stay_text(ledger, usage):
    for name in HOSTILE:
        ledger.now += 1
        ledger.spend(session=name, model=name)
    for by in ("session", "model"):
        assert [row[by] for row in rows(await usage("--by", by, "--csv"))] == list(HOSTILE.values())
        assert [group[by] for group in (await usage("--by", by, "--json")).json["groups"]] == list(HOSTILE)
        assert "[bold]\\x1b[2J会话" in (await usage("--by", by)).out


async def test_a_file_is_marked_as_utf8_for_spreadsheets(ledger, usage, tmp_path):
    ledger.spend(session="会话")
    await usage("--by", "session", "--output", tmp_path / "usage.csv")
    text = (tmp_path / "usage.csv").read_text(encoding="utf-8")
    assert text == "\ufeff" + (await usage("--by", "session", "--csv")).out


@pytest.mark.parametrize(
    "words",
    ["--days 0", "--days 2 --since 2026-01-01", "--since 2031-01-01", "--csv --json", "--csv --balance"],
)
async def test_flags_that_make_no_sense_are_named(usage, words):
    result = await usage(*words.split())
    assert (result.code, result.out) == (1, "")
    assert words.split()[0] in result.err


async def test_the_balance_comes_with_the_report_and_its_failure_hides_nothing(ledger, usage, monkeypatch):
    ledger.spend()
    async with DeepSeekApi() as api:
        monkeypatch.setattr(deepseek_api, "DEFAULT_ORIGIN", api.origin)
        assert "Balance of deepseek-api: CNY 110.00" in (await usage("--balance", DEEPSEEK_API_KEY=KEY)).out
        found = (await usage("--balance", "--json", DEEPSEEK_API_KEY=KEY)).json
        assert pick(found["balances"], "total", "granted", "topped_up") == [("110.00", "10.00", "100.00")]
        refused = await usage("--balance", DEEPSEEK_API_KEY="sk-wrong-key")
    assert (refused.code, "CNY 0.18" in refused.out, "DEEPSEEK_API_KEY" in refused.err) == (1, True, True)
    assert "No provider here can tell its balance" in (await usage("--balance")).err
