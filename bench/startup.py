"""How long onceway takes to start, beside a Python that does nothing.

    python bench/startup.py [--runs N]

Runs take turns, and the best of each is shown, since a busy machine only adds time. Bytecode is cached first,
as an installer does. It exits 1 if a case takes longer than its limit.
"""

import argparse
import http.client
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ONCEWAY = (sys.executable, "-m", "onceway")
BARE, HELP, SERVE = "python -c pass", "onceway --help", "serve, to its first answer"
LAUNCH, LINE = "launch, of an empty client", "onceway statusline"
LIMITS = {HELP: 0.3, SERVE: 1.0, LAUNCH: 1.0, LINE: 0.15}
# With its models named, the provider is never asked for anything.
CONFIG = 'port = 0\n[providers.work]\nkind = "openai"\nbase_url = "http://127.0.0.1:9/v1"\nmodels = ["m1"]\n'


def to_its_end(command, env):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run(command, env=env, check=True, **quiet)
    return time.perf_counter()


def to_first_answer(command, env):
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as bridge:
        try:
            connection = http.client.HTTPConnection(bridge.stdout.readline().split("/")[2])
            connection.request("GET", "/v1/models", headers={"Authorization": "Bearer bench"})
            assert b'"m1"' in connection.getresponse().read()
            connection.close()
            return time.perf_counter()
        finally:
            bridge.kill()


CASES = {
    BARE: (to_its_end, (sys.executable, "-c", "pass")),
    HELP: (to_its_end, (*ONCEWAY, "--help")),
    "onceway serve --help": (to_its_end, (*ONCEWAY, "serve", "--help")),
    "onceway status": (to_its_end, (*ONCEWAY, "status")),
    SERVE: (to_first_answer, (*ONCEWAY, "serve")),
    LINE: (to_its_end, (*ONCEWAY, "statusline")),
    LAUNCH: (to_its_end, (*ONCEWAY, "launch", "claude")),
}


def measure(case, env):
    """Seconds on the clock, and of CPU."""
    how, command = CASES[case]
    cpu, began = children_cpu(), time.perf_counter()
    return how(command, env) - began, children_cpu() - cpu


def children_cpu():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.toml").write_text(CONFIG)
        Path(folder, "claude").write_text("#!/bin/sh\n")
        Path(folder, "claude").chmod(0o755)
        env = {
            "PATH": os.pathsep.join((folder, os.environ["PATH"])),
            "HOME": folder,
            "ONCEWAY_HOME": folder,
            "ONCEWAY_API_TOKEN": "bench",
            "PYTHONPYCACHEPREFIX": str(Path(folder, "bytecode")),
        }
        _, *rounds = [{case: measure(case, env) for case in CASES} for _ in range(1 + runs)]
        time.sleep(1)  # the last launch's bridge is still closing its files
    best = {case: [min(each[case][part] for each in rounds) for part in (0, 1)] for case in CASES}
    print(f"{f'best of {runs}':<28}{'clock, s':>10}{'CPU, s':>9}{'CPU / bare':>12}")
    for case, (clock, cpu) in best.items():
        print(f"{case:<28}{clock:>10.3f}{cpu:>9.3f}{cpu / best[BARE][1]:>12.1f}")
    return int(any(best[case][0] > limit for case, limit in LIMITS.items()))


if __name__ == "__main__":
    sys.exit(main())
