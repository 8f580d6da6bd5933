"""Each view of the dashboard, each filter, a search and /metrics, with a million attempts in the last month.

    scripts/bench dashboard [--attempts N] [--home DIR]

Filling the store takes a minute or two. With --home it is kept, and a later run uses it again. It exits 1 if
an answer takes more than 1 s.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path
from typing import get_args

from onceway._core import jsonio, keys
from onceway._core.clock import DAY
from onceway._core.messages import Call
from onceway._core.replies import Reply
from onceway._engine.receipts import Receipt
from onceway._ledger.usage import day_of
from onceway._operator import dashboard_sessions
from onceway._operator.reports.tasks import Outcome
from onceway._pricing.caps import WINDOWS
from onceway._pricing.pricelist import PriceList
from onceway._providers.deepseek_api import Settings
from onceway._store import breaks, meters, totals
from onceway._store.database import Database
from onceway._toolcalls.judge import Contract

VIEW_SECONDS, RUNS = 1, 5
TOKEN = "admin-token-for-the-benchmark"
CONFIG = '[providers.official]\nkind = "deepseek-api"\nbase_url = "http://127.0.0.1:9"\n'
SETTINGS = Settings(kind="deepseek-api")
RECEIPT = Receipt(
    dialect="chat",
    fields={"model": "deepseek-flash", "messages": "<list of 30>", "tools": "<list of 25>", "stream": True},
    request_hash=keys.digest(b"request"),
    settings=jsonio.loads(jsonio.dumps(SETTINGS)),
    contract=Contract(),
    catalogue=keys.digest(b"tools"),
    mode="native",
    streamed=True,
    sent_hash=keys.digest(b"sent"),
    sent_bytes=100_000,
    notes=(),
)
REPLY = Reply.of(finish="tool_calls", calls=[Call("call_1", "bash", '{"command": "pytest -x tests"}')])
# A session has 100 attempts, and every fifth is a subagent's. The last twentieth of all are one task. One
# attempt in 50 is lost and sent again, one task in 40 ends in a stop, one step in 30 breaks the cache prefix,
# and one in 200 is replayed. Ids are random, which is the worst case for an index.
FILL = """
CREATE TEMP TABLE ids (n INTEGER PRIMARY KEY, attempt TEXT, step TEXT);
WITH RECURSIVE counted (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < :count)
INSERT INTO ids SELECT n, lower(hex(randomblob(7))), lower(hex(randomblob(7))) FROM counted;

CREATE TEMP TABLE plan AS
SELECT n, attempt, IIF(n % 50 = 8, (SELECT step FROM ids WHERE n = own.n - 1), step) AS step,
    n % 50 = 8 AS again, n % 50 = 7 OR n % 4000 = 99 AS lost, :start + :seconds * n / :count AS at,
    printf('%08x-0000-4000-8000-000000000000', MIN(n, :long) / 100 * 2654435761 % 4294967296) AS session,
    IIF(n / 100 % 7 = 0, 'deepseek-v4-pro', 'deepseek-flash') AS model, 2 + 2 * (n % 30) AS messages,
    5000 + 1500 * (n % 30) AS given, IIF(n % 30 = 0, 500, 3500 + 1500 * (n % 30)) AS hits
FROM ids AS own;

INSERT INTO attempts (seq, id, step, provider, model, on_account, state, purpose, owner, lease_until,
    created_at, sent_at, ended_at, code, reason, receipt)
SELECT n + 1, attempt, step, 'official', model, 0, IIF(lost, 'unknown', 'accepted'),
    IIF(again, 'resend', 'answer'), 'bench', at, at, at, at + 2, IIF(lost, 'outcome_unknown', NULL),
    IIF(lost, 'the reply was cut short', NULL), :receipt
FROM plan;

INSERT INTO steps (seq, id, client, session, provider, model, request_key, history, messages, catalogue,
    created_at, attempt, strikes, mark, delivered_at)
SELECT n + 1, step, 'owner', session, 'official', model, printf('1:%032x', n), printf('1:%032x', n), messages,
    :tools, at, attempt, lost, IIF(lost, NULL, printf('1:%032x', n)), IIF(lost, NULL, at + 2)
FROM plan WHERE n % 50 <> 7;

INSERT INTO ledger (attempt, at, slot, provider, model, client, session, turn, step, opens_step, opens_turn,
    messages, input_bound, output_bound, currency, prices, reserved, purpose, again, ended, usage_state,
    usage, calls, input_tokens, cache_hit_tokens, output_tokens, basis, cost_micro)
SELECT attempt, at, CAST(at / :slot AS INTEGER), 'official', model, 'owner', session,
    printf('2-%012x', n / 30), step, NOT again, n % 30 = 0, messages, 200000, 65536, 'CNY', :prices, 0,
    IIF(again, 'resend', 'answer'), again, 1, IIF(lost, 'missing', 'complete'),
    IIF(lost, NULL, json_object('input_tokens', given, 'cache_hit_tokens', hits, 'output_tokens', 500)),
    NOT lost, IIF(lost, NULL, given), IIF(lost, NULL, hits), IIF(lost, NULL, 500),
    IIF(lost, NULL, 'reported'), IIF(lost, 0, hits / 50 + given - hits + 2000 + n % 1000 * 10)
FROM plan;

INSERT INTO prefixes (seq, session, opened, aside, cause, kept, earlier, model, catalogue, trail)
SELECT MIN(n + 30, :count), session, n + 1, 0, 'shortened', 1, 60, model, :tools, printf('%0480d', 0)
FROM plan WHERE n % 30 = 0;

INSERT INTO sessions (session, task, side, launch, launched_at, created_at, title, folder, agent, final)
SELECT session, IIF(n % 500 = 400, (SELECT session FROM plan WHERE rowid = own.n - 99), session), 0, '',
    at, at, IIF(n % 500 = 400, NULL, 'Fix the login redirect, part ' || (n / 100)),
    '/srv/code/shop', 'codex', 1
FROM plan AS own WHERE n % 100 = 0 AND n <= :long;

INSERT INTO replays SELECT at, attempt FROM plan WHERE n % 200 = 1;

INSERT INTO bodies SELECT attempt, '', at, :raw, :reply FROM plan WHERE n >= :long AND NOT lost;

DROP TABLE ids;
DROP TABLE plan
"""


def fill(database, count, now):
    given = {
        "count": count,
        "long": count * 19 // 20,
        "start": now - 28 * DAY,
        "seconds": 28 * DAY - 60.0,
        "slot": totals.SLOT,
        "receipt": jsonio.dumps(RECEIPT),
        "tools": RECEIPT.catalogue,
        "prices": jsonio.dumps(PriceList(SETTINGS).prices("deepseek-flash", now)).decode(),
        "raw": jsonio.dumps({"raw": REPLY}),
        "reply": jsonio.dumps(REPLY),
    }
    for statement in ("PRAGMA cache_size = -400000", *FILL.split(";")):
        with database.transaction() as tx:
            tx.run(statement, given)
    with database.transaction() as tx:
        totals.fold(tx, now)
        breaks.note_misses(tx, count)
        for seconds in WINDOWS.values():
            meters.advance(tx, meters.Window(meters.PROVIDER, "official", "CNY", seconds), now)


def paths(tx):
    """The longest task is also the latest."""
    latest, middle, now = tx.one("SELECT id, seq / 2, created_at FROM attempts ORDER BY seq DESC LIMIT 1")
    usual = tx.value("SELECT id FROM attempts WHERE seq = ?", (middle,))
    stop = tx.value("SELECT id FROM attempts WHERE code IS NOT NULL ORDER BY seq LIMIT 1")
    days = f"since={day_of(now - 20 * DAY)}&until={day_of(now - 6 * DAY)}"
    model = "model=official/deepseek-v4-pro"
    views = {
        "overview": "overview",
        "open stops": "stops",
        "tasks": "tasks",
        "tasks, a search": "tasks?search=part+12",
        "tasks, a search for the first": "tasks?search=part+0",
        "tasks, by date": f"tasks?{days}",
        "tasks, by model": f"tasks?{model}",
        **{f"tasks, {outcome}": f"tasks?outcome={outcome}" for outcome in get_args(Outcome)},
        "tasks, all of those": f"tasks?search=login&{days}&{model}&outcome=recovered",
        "a task": f"task?id={usual}",
        "the longest task": f"task?id={latest}",
        "usage, today": "usage?days=1",
        **{f"usage, 30 days by {by}": f"usage?by={by}" for by in ("model", "provider", "task", "day")},
        "usage, a year": "usage?days=365",
        "usage by task as CSV": "usage.csv?by=task",
        "attempts": "attempts",
        "attempts, half-way back": f"attempts?before={middle}",
        "attempts that failed": "attempts?stops=true",
        "an attempt": f"attempt?id={latest}",
        "a way on": f"way/{stop}",
    }
    return {**{name: f"/dashboard/{path}" for name, path in views.items()}, "/metrics": "/metrics"}


@contextmanager
def serving(home):
    (home / "config.toml").write_text(CONFIG, encoding="utf-8")
    env = {"ONCEWAY_HOME": str(home), "ONCEWAY_ADMIN_TOKEN": TOKEN, "DEEPSEEK_API_KEY": "sk-unused"}
    command = [sys.executable, "-m", "onceway", "serve", "--port", "0"]
    with subprocess.Popen(
        command, env={**os.environ, **env}, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as bridge:
        try:
            yield re.search(r"(http://\S+)/v1", bridge.stdout.readline())[1], bridge.pid
        finally:
            bridge.terminate()


def cpu_seconds(pid):
    """Of the bridge, on Linux. On a busy machine it says what the time on an idle one would be."""
    if not (stat := Path(f"/proc/{pid}/stat")).exists():
        return float("nan")
    return sum(map(int, stat.read_text().rpartition(")")[2].split()[11:13])) / os.sysconf("SC_CLK_TCK")


def views(home, count):
    """For each, over HTTP from a real bridge: the seconds of its first answer, the median, and its CPU."""
    with closing(Database(home / "onceway.db")) as database:
        with database.transaction(write=False) as tx:
            filled = tx.one("SELECT 1 FROM totals LIMIT 1")
        if not filled:
            fill(database, count, time.time())
        with database.transaction() as tx:
            code, wanted = dashboard_sessions.new_link(tx, time.time()), paths(tx)
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with serving(home) as (origin, pid):
        key = re.search(r'name="key" content="(.+?)"', browser.open(f"{origin}/?link={code}").read().decode())
        browser.addheaders = [("x-onceway-key", key[1]), ("Authorization", f"Bearer {TOKEN}")]
        for name, path in wanted.items():
            times, cpu = [], cpu_seconds(pid)
            for _ in range(RUNS):
                began = time.perf_counter()
                browser.open(origin + path).read()
                times.append(time.perf_counter() - began)
            yield name, (times[0], statistics.median(times), (cpu_seconds(pid) - cpu) / RUNS)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--home", type=Path)
    options, slowest = parser.parse_args(), 0
    with tempfile.TemporaryDirectory() as scratch:
        (home := options.home or Path(scratch)).mkdir(exist_ok=True)
        print(f"{'':30}{'first time':>12}{'median':>12}{'CPU':>12}")
        for name, seconds in views(home, options.attempts):
            print(f"{name:30}" + "".join(f"{each * 1e3:9.0f} ms" for each in seconds), flush=True)
            slowest = max(slowest, *seconds[:2])
    return int(slowest > VIEW_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
