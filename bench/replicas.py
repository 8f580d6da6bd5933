"""Replicas on one PostgreSQL server that is some way off, all on this machine. It prints Markdown tables.

It exits 1 if a cap is not exact, or if three replicas serve under three times the requests of --against's.
"""

import argparse
import asyncio
import json
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path

import drive
import servers
import uvloop
from distance import Distance
from loads import Tiny
from streams import USAGE
from tables import figure, show, verdict

sys.path.append(str(servers.HERE.parent))
from tests.support.postgres import Postgres

GAIN = 3
CLIENTS = 12  # for each replica
FITS = 25  # requests, under the tight cap
# A request costs exactly its worst case: one unit of money.
PRICED = 'prices = [{ model = "mock", input = "0", output = "5000" }]\n'
LOADS = {"no cap": PRICED, "under a cap": PRICED + 'budget = { cost_per_day = "1000000" }\n'}
TIGHT = (
    PRICED + f'max_wait = 0\nbudget = {{ cost_per_day = "{FITS + 3}.5" }}\n'
)  # each replica's start is a request


class Group:
    def __init__(self, mock, bridges):
        self.mock, self.bridges = mock, bridges

    def ask(self, seconds, at_most=sys.maxsize):
        """The answers by their status, and the rate of the good ones. Each is a generation at the mock."""
        before, began = self.mock.posts(), time.perf_counter()
        statuses = uvloop.run(self._ask(began + seconds, iter(range(at_most))))
        rate = statuses[200] / (time.perf_counter() - began)
        if (posts := self.mock.posts() - before) != statuses[200]:
            sys.exit(f"{posts} POSTs were made for the answers {dict(statuses)}.")
        return statuses, rate

    async def _ask(self, until, left):
        statuses = Counter()

        async def client(bridge):
            loop, requests = asyncio.get_running_loop(), Tiny().client(0)
            transport, line = await loop.create_connection(drive.Line, "127.0.0.1", bridge.port)
            while time.perf_counter() < until and next(left, None) is not None:
                body = json.dumps(json.loads(next(requests)[1]) | {"max_tokens": USAGE["completion_tokens"]})
                statuses[(await line.post(drive.request(bridge, body.encode())))[1]] += 1
            transport.close()

        await asyncio.gather(*map(client, self.bridges * CLIENTS))
        return statuses


@contextmanager
def group(mock, folder, postgres, distance, python, settings, count):
    with postgres.database() as url, ExitStack() as stack:
        env = {"ONCEWAY_DATABASE_URL": url.replace(str(postgres.port), str(distance.port))}
        home, program = folder / url.rpartition("/")[2], (python, "-m", "onceway")
        bridges = (
            servers.onceway(mock, home / str(n), program, settings=settings, env=env) for n in range(count)
        )
        yield Group(mock, [stack.enter_context(each) for each in bridges])


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--against", type=Path, help="the Python of another release, to measure beside")
    parser.add_argument("--milliseconds", type=float, default=2, help="to the database and back")
    parser.add_argument("--seconds", type=float, default=5, help="for each figure")
    parser.add_argument("--quick", action="store_true", help="only to see that it works")
    return parser.parse_args()


def main():
    options, ours = read_options(), Path(sys.executable)
    builds = {"onceway": ours} | ({"the other": options.against.absolute()} if options.against else {})
    rates = {}
    with servers.scratch() as folder, servers.Mock(folder) as mock, Postgres(flushing=True) as postgres:
        print(servers.machine())
        stage = mock, folder, postgres, Distance(postgres.port, options.milliseconds)
        for load, settings in LOADS.items():
            for name, python in builds.items():
                with group(*stage, python, settings, 3) as three:
                    three.ask(0.5)
                    for count in (1, 3):
                        statuses, rate = Group(mock, three.bridges[:count]).ask(
                            0.2 if options.quick else options.seconds
                        )
                        if set(statuses) != {200}:
                            sys.exit(f"{name} answered {dict(statuses)}.")
                        rates.setdefault(f"{name}, {count} replica{'s' * (count > 1)}", {})[load] = rate
        with group(*stage, ours, TIGHT, 3) as three:
            served = three.ask(60, 4 * FITS)[0][200]
    rows = [[name, *(figure(rate) for rate in found.values())] for name, found in rates.items()]
    gains = [
        rates["onceway, 3 replicas"][load] / rates["the other, 3 replicas"][load]
        for load in LOADS
        if options.against
    ]
    if gains:
        rows.append(
            [
                f"three against three, at least {GAIN}x",
                *(f"**{gain:.1f}x** {verdict(gain >= GAIN)}" for gain in gains),
            ]
        )
    show(["Requests a second", *LOADS], rows)
    print(f"A cap with room for {FITS} of {4 * FITS} racing requests served {served}.")
    print(f"The machine's load average was {os.getloadavg()[0]:.1f}.")
    return 0 if served == FITS and all(gain >= GAIN for gain in gains) else 1


if __name__ == "__main__":
    sys.exit(main())
