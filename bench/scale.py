"""onceway against itself as the work grows, on loopback, in one run. It prints Markdown tables. Linux only.

It exits 1 if a cost grows faster than the work, or if memory is not flat.
"""

import argparse
import secrets
import sqlite3
import sys
from contextlib import closing

import drive
import servers
from loads import STEPS, Agent
from tables import figure, show, verdict

from onceway._core.ids import new_id

NOISE, FLAT = 1.25, 1.1
USUAL, FRESH = Agent(), Agent(repeats=False)
TENFOLD = {
    "ten times the request": (USUAL, Agent(USUAL.size * 10, USUAL.messages * 10)),
    "the same, and nothing repeats": (FRESH, Agent(FRESH.size * 10, FRESH.messages * 10, repeats=False)),
    "ten times the reply": (USUAL, Agent(script="long")),
}
SMALL = {"size": 20_000, "messages": 24, "tools": 3, "script": "short"}
AT_ONCE, BATCH, READINGS = 32, 1000, 5

# A copy's keys begin differently, in their own alphabet, so that the copies spread over every index.
ID, HASH = "letters || substr({0}, 9)", "substr({0}, 1, 2) || digits || substr({0}, 11)"
COPIED = {
    "steps": {"id": ID, "attempt": ID, "session": ID, "request_key": HASH, "history": HASH, "mark": HASH},
    "attempts": {"id": ID, "step": ID},
    "bodies": {"attempt": ID},
    "ledger": {"attempt": ID, "step": ID, "session": ID, "turn": HASH, "folded": "1"},
    "prefixes": {"session": ID},
}


def growth(mock, name, limit, cases, quick):
    """A row for the second case's costs against the first's, and whether they keep to the limit."""
    direct = {f"{key} direct": drive.Case(mock, mock, case.load) for key, case in cases.items()}
    found = drive.compare(cases | direct, *((1, 2) if quick else (8, 10)))
    added = [found[key].median_ms - found[f"{key} direct"].median_ms for key in cases]
    cpu = [found[key].cpu_ms for key in cases]
    met = all(large <= small * limit for small, large in (added, cpu))
    cells = [
        f"{figure(small)} to {figure(large, 'ms')}: **{large / small:.2f}x**" for small, large in (added, cpu)
    ]
    return [name, *cells, f"{limit}x {verdict(met)}"], met


def sizes(mock, folder, options):
    with servers.onceway(mock, folder / "sizes") as bridge:
        for name, (small, large) in TENFOLD.items():
            cases = {"small": drive.Case(mock, bridge, small), "large": drive.Case(mock, bridge, large)}
            yield growth(mock, name, 10, cases, options.quick)


def stored(mock, folder, options):
    wanted = 2000 if options.quick else options.attempts
    with servers.onceway(mock, folder / "full") as bridge:
        drive.Case(mock, bridge, Agent(**SMALL)).batch(STEPS)
    count = multiply(folder / "full" / "onceway.db", wanted)
    with servers.onceway(mock, folder / "empty") as empty, servers.onceway(mock, folder / "full") as full:
        cases = {"empty": drive.Case(mock, empty, USUAL), "full": drive.Case(mock, full, USUAL)}
        yield growth(mock, f"{count:,} attempts stored", NOISE, cases, options.quick)


def multiply(path, wanted):
    """Copies what a real bridge stored, until there are so many attempts. Returns their number."""
    with closing(sqlite3.connect(path)) as store:
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -1000000")
        (real,) = store.execute("SELECT COUNT(*) FROM attempts").fetchone()
        store.execute("CREATE TEMP TABLE copies (letters, digits)")
        copies = {}
        while real * (1 + len(copies)) < wanted:
            copies[new_id()[:8]] = secrets.token_hex(4)
        store.executemany("INSERT INTO copies VALUES (?, ?)", copies.items())
        for table, changed in COPIED.items():
            names = [name for _, name, *_ in store.execute(f"PRAGMA table_info({table})") if name != "seq"]
            values = ", ".join(changed.get(name, "{0}").format(name) for name in names)
            store.execute(f"CREATE TEMP TABLE real_{table} AS SELECT * FROM {table}")
            copying = f"SELECT {values} FROM copies CROSS JOIN real_{table}"
            store.execute(f"INSERT INTO {table} ({', '.join(names)}) {copying}")
        store.commit()
        return store.execute("SELECT COUNT(*) FROM attempts").fetchone()[0]


def memory(mock, folder, options):
    """Every second batch repeats nothing, so whatever is cached must also be let go."""
    batch, batches = (AT_ONCE, 1) if options.quick else (BATCH, max(1, options.requests // BATCH // READINGS))
    readings = {}
    with servers.onceway(mock, folder / "memory") as bridge:
        cases = [drive.Case(mock, bridge, Agent(**SMALL, repeats=each), AT_ONCE) for each in (True, False)]
        for number in range(1, READINGS * batches + 1):
            cases[number % 2].batch(batch)
            if number % batches == 0:
                readings[number * batch] = bridge.memory_mb()
    first, *_, last = readings.values()
    met = last <= first * FLAT
    cells = [*(figure(each, "MB") for each in readings.values()), f"**{last / first:.2f}x**"]
    header = ["Requests", *(f"{count:,}" for count in readings), "Growth", "Limit"]
    show(header, [["memory", *cells, f"{FLAT}x {verdict(met)}"]])
    return met


COSTS = {"sizes": sizes, "stored": stored}
PARTS = [*COSTS, "memory"]


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--attempts", type=int, default=1_000_000, help="to store")
    parser.add_argument("--requests", type=int, default=100_000, help="to watch the memory over")
    parser.add_argument("--quick", action="store_true", help="only to see that it works: always exits 0")
    return parser.parse_args()


def main():
    options = read_options()
    with servers.scratch() as folder, servers.Mock(folder) as mock:
        print(servers.machine())
        found = [row for name in COSTS if name in options.only for row in COSTS[name](mock, folder, options)]
        if found:
            show(["Work", "Added latency, median", "CPU for a request", "Limit"], [row for row, _ in found])
        flat = "memory" not in options.only or memory(mock, folder, options)
    return 0 if options.quick or (flat and all(met for _, met in found)) else 1


if __name__ == "__main__":
    sys.exit(main())
