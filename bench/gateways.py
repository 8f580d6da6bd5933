"""onceway beside other gateways, on loopback, in one run. It prints Markdown tables. Linux only.

`scripts/bench` installs the peers and runs this; `scripts/bench scale` runs bench/scale.py instead.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path

import faults
import servers
import speed
import targets
import wires

PARTS = [*speed.PLANS, "wires", "footprint", "faults"]
PEERS = {"smg": servers.smg, "litellm": servers.litellm, "portkey": servers.portkey, "nginx": servers.nginx}


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS, help="these loads or tables")
    parser.add_argument("--alone", action="store_true", help="onceway without its peers")
    parser.add_argument("--without", choices=PEERS, nargs="+", default=[], help="leave these peers out")
    parser.add_argument("--quick", action="store_true", help="one short round: rough figures")
    parser.add_argument("--smg", type=Path, metavar="VENV", help="where SMG is installed")
    parser.add_argument("--litellm", type=Path, metavar="VENV", help="where LiteLLM is installed")
    parser.add_argument("--portkey", type=Path, metavar="DIR", help="where Portkey is installed")
    parser.add_argument("--nginx", type=Path, metavar="PATH", help="nginx's program")
    parser.add_argument("--other", type=Path, metavar="VENV", help="where another onceway is installed")
    return parser.parse_args()


def chosen(options, mock, folder):
    yield servers.onceway(mock, folder / "onceway")
    if options.other:
        other = servers.onceway(mock, folder / "other", [options.other.absolute() / "bin/onceway"])
        other.name = targets.OTHER
        yield other
    for name, peer in PEERS.items():
        if (install := getattr(options, name)) and not options.alone and name not in options.without:
            yield peer(mock, folder, install)


def main():
    options = read_options()
    with servers.scratch() as folder, servers.Mock(folder) as mock, ExitStack() as stack:
        gateways = [stack.enter_context(each) for each in chosen(options, mock, folder)]
        print(servers.machine())
        found = {}
        if names := [name for name in speed.PLANS if name in options.only]:
            found |= speed.show_loads(mock, gateways, names, options.quick)
        if "wires" in options.only:
            found |= wires.measure(mock, folder, options.quick)
        if "footprint" in options.only:
            found |= speed.show_footprint(gateways, options.quick)
        targets.show_targets(found)
        if "faults" in options.only:
            # After the first faults, SMG's circuit breaker would answer in the place of each later one.
            faults.show_faults(mock, [each for each in gateways if each.name != "SMG"])


if __name__ == "__main__":
    main()
