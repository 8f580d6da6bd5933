"""The ledger with a million attempts in the last month, against an empty one.

    python bench/ledger.py [--attempts N] [--home DIR]

The attempts are booked by the engine's own calls, which takes a few minutes. With --home the store is kept,
and a later run uses it again. It exits 1 if a report passes 2 s or a budget check has grown with the store.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from decimal import Decimal
from pathlib import Path

from onceway._core.clock import DAY
from onceway._core.ids import new_id
from onceway._core.replies import RawReply, Usage
from onceway._ledger import caps
from onceway._ledger.ledger import Entry, Ledger, delivered_calls, settle
from onceway._pricing.caps import Worst
from onceway._pricing.settings import Budget
from onceway._providers.deepseek_api import Settings
from onceway._store.database import Database
from onceway._store.meters import Session

PROVIDER = "deepseek-api"
SETTINGS = Settings(kind=PROVIDER)
STEPS_IN_TURN, TURNS_IN_SESSION = 30, 5
WIDE = Decimal(1_000_000)
CAPS = Budget(cost_per_day=WIDE, cost_per_month=WIDE, cost_per_session=WIDE, generations_per_session=10**9)
REPORT_SECONDS, NOISE = 2, 1.25
ROUNDS, CALLS = 21, 512


def book(tx, ledger, number, now, chance):
    turn, step = divmod(number, STEPS_IN_TURN)
    entry = Entry(
        attempt=new_id(),
        provider=PROVIDER,
        model="deepseek-v4-pro" if turn % 7 == 0 else "deepseek-flash",
        client="owner",
        session=f"session-{turn // TURNS_IN_SESSION}",
        turn=f"2-{turn * 2654435761 % 2**48:012x}",
        step=new_id(),
        messages=2 + 2 * step,
        input_bound=200_000,
        body=b'{"messages": []}',
        thinking=None,
    )
    ledger.reserve(tx, entry, now)
    if chance.random() < 0.99:  # the rest stay unknown
        given = chance.randrange(5_000, 50_000)
        usage = Usage(given, given * 9 // 10, chance.randrange(100, 2_000), 80)
        settle(tx, entry.attempt, RawReply.of(finish="tool_calls", usage=usage, model=entry.model))
        delivered_calls(tx, entry.attempt, 1)


def fill(database, count, now):
    ledger, chance = Ledger(PROVIDER, SETTINGS, Budget), random.Random(0)
    for first in range(0, count, 20_000):
        with database.transaction() as tx:
            for number in range(first, min(first + 20_000, count)):
                book(tx, ledger, number, now - 28 * DAY * (1 - number / count), chance)


def checks(tx, _, now):
    for _ in range(CALLS):
        caps.check(tx, Session(PROVIDER, "bench", "session-0"), CAPS, Worst(10**9, "CNY"), now)


def bookings(tx, ledger, now):
    chance = random.Random(0)
    for number in range(CALLS):
        book(tx, ledger, number, now, chance)


def microseconds(databases, work, now):
    """The median for one call on each store, from rounds that take turns and are then undone."""
    times = [[] for _ in databases]
    for _ in range(ROUNDS):
        for database, found in zip(databases, times, strict=True):
            with database.transaction() as tx:
                ledger = Ledger(PROVIDER, SETTINGS, lambda: CAPS)
                tx.run("SAVEPOINT round")
                book(tx, ledger, 0, now, random.Random(0))
                began = time.process_time()
                work(tx, ledger, now)
                found.append((time.process_time() - began) / CALLS * 1e6)
                tx.run("ROLLBACK TO round")
    return [statistics.median(found) for found in times]


def seconds(home, *arguments):
    """The best of three runs of the whole command, start-up included."""
    command = [sys.executable, "-c", "from onceway._cli.main import main; main()", *arguments]
    times = []
    for _ in range(3):
        began = time.perf_counter()
        subprocess.run(
            command, env={**os.environ, "ONCEWAY_HOME": str(home)}, check=True, capture_output=True
        )
        times.append(time.perf_counter() - began)
    return min(times)


def measure(empty, full, count):
    now, passed = time.time(), True
    with closing(Database(empty / "onceway.db")) as few, closing(Database(full / "onceway.db")) as many:
        with many.transaction(write=False) as tx:
            present = tx.value("SELECT COUNT(*) FROM ledger")
        if not present:
            fill(many, count, now)
        print(f"{'':32}{'empty':>10}{present or count:>12,}{'ratio':>8}")
        for label, work in (("check of four caps", checks), ("check, book and settle", bookings)):
            small, large = microseconds((few, many), work, now)
            print(f"{label:32}{small:7.0f} us{large:9.0f} us{large / small:8.2f}")
            passed &= work is not checks or large / small <= NOISE
    for arguments in (
        *(f"--by {by}" for by in ("day", "model", "session", "turn")),
        "--by turn --csv",
        "--by turn --json",
    ):
        small, large = (seconds(home, "usage", *arguments.split()) for home in (empty, full))
        print(f"{'usage ' + arguments:32}{small:8.2f} s{large:10.2f} s{large / small:8.2f}")
        passed &= large <= REPORT_SECONDS
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--attempts", type=int, default=1_000_000)
    parser.add_argument("--home", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as empty, tempfile.TemporaryDirectory() as scratch:
        full = options.home or Path(scratch)
        full.mkdir(exist_ok=True)
        return 0 if measure(Path(empty), full, options.attempts) else 1


if __name__ == "__main__":
    sys.exit(main())
