"""Each view of the dashboard, and /metrics, with a million attempts in the last month and with a thousand.

    python bench/dashboard.py [--attempts N] [--home DIR]

The ledger is booked by the engine's own calls, which takes a few minutes, and the journal is made to match.
With --home the store is kept, and a later run uses it again. It exits 1 if a view passes 1 s.
"""

import argparse
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import ledger

from onceway._core import jsonio, keys
from onceway._core.ids import new_id
from onceway._core.messages import Message, Request, Tool
from onceway._engine import prefixes
from onceway._engine.receipts import Receipt
from onceway._ledger.ledger import Ledger
from onceway._operator import dashboard_sessions
from onceway._store.database import Database
from onceway._toolcalls.judge import Contract

VIEW_SECONDS, RUNS, FEW = 1, 5, 1000
LONG_SHARE = 20  # one attempt in this many belongs to one task, which spans the month
TOKEN = "admin-token-for-the-benchmark"
CONFIG = f'[providers.{ledger.PROVIDER}]\nkind = "deepseek-api"\nbase_url = "http://127.0.0.1:9"\n'
RECEIPT = Receipt(
    dialect="chat",
    fields={"model": "deepseek-flash", "messages": "<list of 30>", "tools": "<list of 25>", "stream": True},
    request_hash=keys.digest(b"request"),
    settings=jsonio.loads(jsonio.dumps(ledger.SETTINGS)),
    contract=Contract(),
    catalogue=keys.digest(b"tools"),
    mode="native",
    streamed=True,
    sent_hash=keys.digest(b"sent"),
    sent_bytes=100_000,
    notes=(),
)
# From the ledger's rows: one in a hundred is unknown, and the cache prefix breaks at each turn.
JOURNAL = (
    "INSERT INTO steps (seq, id, client, session, provider, model, request_key, history, messages, catalogue,"
    " created_at, attempt, delivered_at) SELECT seq, step, client, session, provider, model, step, step,"
    " messages, '', at, attempt, CASE WHEN ended THEN at + 5 END FROM ledger WHERE {}",
    "INSERT INTO attempts (seq, id, step, provider, model, on_account, state, purpose, owner, lease_until,"
    " created_at, sent_at, ended_at, code, reason, receipt) SELECT seq, attempt, step, provider, model, 0,"
    " IIF(ended, 'accepted', 'unknown'), 'answer', 'bench', at, at, at, at + 5,"
    " IIF(ended, NULL, 'outcome_unknown'), IIF(ended, NULL, 'the reply was cut short'), :receipt"
    " FROM ledger WHERE {}",
    "INSERT INTO prefixes SELECT seq, session, seq, 0, 'shortened', 1, 60, model, '', :trail"
    " FROM ledger WHERE messages = 2 AND {}",
)


def fill(database, count, now):
    long = count // LONG_SHARE
    ledger.fill(database, count - long, now - 600)
    booker, chance = Ledger(ledger.PROVIDER, ledger.SETTINGS, ledger.Budget), random.Random(1)
    with database.transaction() as tx:
        for number in range(long):
            ledger.book(tx, booker, number % ledger.STEPS_IN_TURN, now - 600 + 300 * number / long, chance)
    given = {"receipt": jsonio.dumps(RECEIPT), "trail": "0" * 480}
    for first in range(0, count, 50_000):
        with database.transaction() as tx:
            for statement in JOURNAL:
                tx.run(statement.format(f"seq > {first} AND seq <= {first + 50_000}"), given)


def paths(tx):
    """The longest task is also the latest."""
    attempt, middle = tx.one("SELECT id, seq / 2 FROM attempts ORDER BY seq DESC LIMIT 1")
    stop = tx.value("SELECT id FROM attempts WHERE code IS NOT NULL ORDER BY seq LIMIT 1")
    views = {
        "overview": "overview",
        "attempts": "attempts",
        "attempts, half-way back": f"attempts?before={middle}",
        "stops": "attempts?stops=true",
        "tasks": "tasks",
        "the longest task": f"task?id={attempt}",
        "a receipt": f"attempt?id={stop}",
        "a way on": f"way/{stop}",
        "usage, 30 days": "usage",
        "usage, 90 days": "usage?days=90",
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
            yield re.search(r"(http://\S+)/v1", bridge.stdout.readline())[1]
        finally:
            bridge.terminate()


def views(home, count):
    """For each, over HTTP from a real bridge: the seconds of its first answer, and the median."""
    with closing(Database(home / "onceway.db")) as database:
        with database.transaction(write=False) as tx:
            filled = tx.one("SELECT 1 FROM attempts LIMIT 1")
        if not filled:
            fill(database, count, time.time())
        with database.transaction() as tx:
            code, wanted = dashboard_sessions.new_link(tx, time.time()), paths(tx)
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
    )
    with serving(home) as origin:
        key = re.search(r'name="key" content="(.+?)"', browser.open(f"{origin}/?link={code}").read().decode())
        browser.addheaders = [("x-onceway-key", key[1]), ("Authorization", f"Bearer {TOKEN}")]
        found = {}
        for name, path in wanted.items():
            times = []
            for _ in range(RUNS):
                began = time.perf_counter()
                browser.open(origin + path).read()
                times.append(time.perf_counter() - began)
            found[name] = times[0], statistics.median(times)
        return found


def noting(home, messages=120, rounds=500):
    """The microseconds that watching the cache prefix adds to a step, on this store. It is all undone."""
    history = [Message.of("assistant" if number % 2 else "user", str(number)) for number in range(messages)]
    times = []
    with closing(Database(home / "onceway.db")) as database, database.transaction() as tx:
        tx.run("SAVEPOINT noting")
        for _ in range(rounds):
            session = new_id()
            for length in (messages - 2, messages):
                request = Request(model="m", messages=tuple(history[:length]), tools=(Tool("read"),))
                named = SimpleNamespace(name="p", id="m", key="tools")
                job = SimpleNamespace(session=session, request=request, trail=keys.trail(request.messages))
                job.route = job.model = job.toolset = named
                blank = dict.fromkeys(
                    ("client", "provider", "model", "request_key", "history", "catalogue"), ""
                )
                tx.insert(
                    "steps",
                    id=(step := new_id()),
                    session=session,
                    attempt="",
                    messages=0,
                    created_at=0,
                    **blank,
                )
                began = time.perf_counter()
                prefixes.note(tx, job, step)
                took = time.perf_counter() - began
            times.append(took)
        tx.run("ROLLBACK TO noting")
    return statistics.median(times) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--home", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as scratch:
        full = options.home or Path(scratch)
        full.mkdir(exist_ok=True)
        few, many = views(Path(small), FEW), views(full, options.attempts)
        print(f"{'':26}{FEW:>10,}{options.attempts:>12,}{'ratio':>8}{'first time':>12}")
        for name, (first, usual) in many.items():
            base = few[name][1]
            print(
                f"{name:26}{base * 1e3:7.0f} ms{usual * 1e3:9.0f} ms{usual / base:8.1f}{first * 1e3:9.0f} ms"
            )
        base, usual = noting(Path(small)), noting(full)
        print(f"{'a step of 120 messages':26}{base:7.0f} us{usual:9.0f} us{usual / base:8.1f}")
    return int(any(max(times) > VIEW_SECONDS for times in many.values()))


if __name__ == "__main__":
    sys.exit(main())
