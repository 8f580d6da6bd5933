"""The CPU time of a bridge as it is, and without each thing in `_app/tuning.py`."""

import argparse
import inspect
import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

import drive
import servers
from speed import PLANS
from tables import figure, show

from onceway._app import tuning

LOADS = ("agent", "agent-32", "fresh", "huge")
STARTS = 5
PROGRAM = "from onceway._app import tuning\n{}\nfrom onceway._cli.main import main\nmain()"


def variants():
    names = [name for name, _ in inspect.getmembers(tuning, inspect.isfunction)]
    return {"as it is": "", **{f"without `{name}`": f"tuning.{name} = lambda: None" for name in names}}


def start_ms(bridge):
    bridge.restart()
    return bridge.cpu_ms()


def faults(case, count):
    before = case.server.page_faults()
    case.batch(count)
    return f"{(case.server.page_faults() - before) / count:.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PLANS, default=LOADS)
    with servers.scratch() as folder, servers.Mock(folder) as mock, ExitStack() as stack:
        bridges = {
            name: stack.enter_context(
                servers.onceway(
                    mock, folder / str(number), [Path(sys.executable), "-c", PROGRAM.format(code)]
                )
            )
            for number, (name, code) in enumerate(variants().items())
        }
        starts = zip(*([start_ms(each) for each in bridges.values()] for _ in range(STARTS)), strict=True)
        rows = [["start", "CPU", *(figure(statistics.median(own), "ms") for own in starts)]]
        for load in parser.parse_args().only:
            plan = PLANS[load]
            cases = {name: drive.Case(mock, each, plan.load, plan.at_once) for name, each in bridges.items()}
            found = drive.compare(cases, plan.rounds, plan.count)
            rows.append([load, "CPU for a request", *(figure(each.cpu_ms, "ms") for each in found.values())])
            rows.append([load, "page faults for one", *(faults(each, plan.count) for each in cases.values())])
    print(servers.machine())
    show(["Load", "Measure", *bridges], rows)


if __name__ == "__main__":
    main()
