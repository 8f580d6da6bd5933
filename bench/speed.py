"""Latency, CPU, throughput and footprint of each gateway, and onceway's lead beside its targets."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import drive
import loads
from tables import figure, show, verdict

ADDED, CPU, RATE = "added latency, median", "CPU for a request", "requests a second"
START_SECONDS, START_MB = 1, 80


class Plan(NamedTuple):
    request: Callable
    rounds: int
    count: int  # in each round
    at_once: int = 1


PLANS = {
    "agent": Plan(loads.agent, 8, 20),
    "paced": Plan(partial(loads.agent, mode="paced"), 6, 3),
    "agent-32": Plan(loads.agent, 3, 96, at_once=32),
    "huge": Plan(partial(loads.agent, 2_000_000, 400), 4, 5),
    "tiny": Plan(loads.tiny, 8, 50),
    "tiny-32": Plan(loads.tiny, 3, 320, at_once=32),
}
TARGETS = {
    ("agent", ADDED): {"LiteLLM": 20, "Portkey": 4},
    ("agent", CPU): {"LiteLLM": 18, "Portkey": 2},
    ("paced", CPU): {"LiteLLM": 4, "Portkey": 1.5},
    ("agent-32", RATE): {"LiteLLM": 20, "Portkey": 1.4},
}


def measure(mock, gateways, name, quick):
    """{(load, measure): {gateway: value}}"""
    request, rounds, count, at_once = PLANS[name]
    if quick:
        rounds, count = 1, at_once
    load = drive.Load(request())
    cases = {server.name: (server, load) for server in (mock, *gateways)}
    found = drive.compare(mock, cases, rounds, count, at_once)
    direct = found.pop(mock.name)
    if at_once > 1:
        return {(name, RATE): {who: each.per_second for who, each in found.items()}}
    return {
        (name, ADDED): {who: each.median_ms - direct.median_ms for who, each in found.items()},
        (name, CPU): {who: each.cpu_ms for who, each in found.items()},
    }


def cell(key, values, who):
    """A peer's figure comes with onceway's lead over it, which is below 1 where the peer is ahead."""
    ours, theirs, rate = values["onceway"], values[who], key[1] == RATE
    text = figure(theirs, "" if rate else "ms")
    if who == "onceway" or min(ours, theirs) <= 0:  # noise can exceed what a gateway adds
        return text
    lead = ours / theirs if rate else theirs / ours
    text += f": **{lead:.1f}x**"
    if target := TARGETS.get(key, {}).get(who):
        text += f", target {target}x {verdict(lead >= target)}"
    return text


def show_loads(mock, gateways, names, quick):
    found = {key: values for name in names for key, values in measure(mock, gateways, name, quick).items()}
    header = ["Load", "Measure", *(each.name for each in gateways)]
    for targeted in (True, False):
        rows = [
            [*key, *(cell(key, values, who) for who in values)]
            for key, values in found.items()
            if (key in TARGETS) == targeted
        ]
        if rows:
            show(header, rows)


def show_footprint(gateways):
    seconds = [figure(each.start_seconds, "s") for each in gateways]
    memory = [figure(each.start_mb, "MB") for each in gateways]
    seconds[0] += f", target {START_SECONDS} s {verdict(gateways[0].start_seconds <= START_SECONDS)}"
    memory[0] += f", target {START_MB} MB {verdict(gateways[0].start_mb <= START_MB)}"
    rows = [
        ["start to first answer", *seconds],
        ["memory then", *memory],
        ["memory at its peak", *(figure(each.memory_mb(peak=True), "MB") for each in gateways)],
    ]
    show(["Footprint", *(each.name for each in gateways)], rows)
