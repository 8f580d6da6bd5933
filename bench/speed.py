"""Latency, CPU, throughput and footprint of each gateway, and onceway's lead beside its targets."""

import statistics
from typing import NamedTuple

import drive
from loads import Agent, Tiny
from tables import figure, show, verdict
from targets import ADDED, CPU, MEMORY, RATE, START

START_SECONDS, START_MB, STARTS = 1, 80, 3


class Plan(NamedTuple):
    load: Agent | Tiny
    rounds: int
    count: int  # in each round
    at_once: int = 1


PLANS = {
    "agent": Plan(Agent(), 8, 20),
    "paced": Plan(Agent(script="paced"), 5, 4),
    "agent-32": Plan(Agent(), 3, 128, at_once=32),
    "fresh": Plan(Agent(repeats=False), 6, 10),
    "huge": Plan(Agent(2_000_000, 400), 4, 5),
    "tiny": Plan(Tiny(), 8, 50),
    "tiny-32": Plan(Tiny(), 3, 320, at_once=32),
}
TARGETS = {
    ("agent", ADDED): {"LiteLLM": 20, "Portkey": 4},
    ("agent", CPU): {"LiteLLM": 18, "Portkey": 2},
    ("paced", CPU): {"LiteLLM": 4, "Portkey": 1.5},
    ("agent-32", RATE): {"LiteLLM": 20, "Portkey": 1.4},
}


def measure(mock, gateways, name, quick):
    """{(load, measure): {gateway: value}}"""
    load, rounds, count, at_once = PLANS[name]
    if quick:
        rounds, count = 1, max(at_once, count // 2)
    cases = {server.name: drive.Case(mock, server, load, at_once) for server in (mock, *gateways)}
    found = drive.compare(cases, rounds, count)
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
    return found


def show_footprint(gateways, quick):
    """The peak is that of the loads so far. Then each starts again, by turns, with its bytecode cached."""
    peaks = [figure(each.memory_mb(peak=True), "MB") for each in gateways]
    rounds = [[each.restart() for each in gateways] for _ in range(1 if quick else STARTS)]
    starts = list(zip(*rounds, strict=True))
    seconds = [statistics.median(each.seconds for each in own) for own in starts]
    memory = [statistics.median(each.memory_mb for each in own) for own in starts]
    rows = [
        [START, *against(seconds, START_SECONDS, "s")],
        [MEMORY, *against(memory, START_MB, "MB")],
        ["memory at its peak, over all the loads", *peaks],
    ]
    names = [each.name for each in gateways]
    show(["Footprint", *names], rows)
    measures = {START: seconds, MEMORY: memory}
    return {("footprint", name): dict(zip(names, own, strict=True)) for name, own in measures.items()}


def against(values, target, unit):
    ours, *theirs = (figure(value, unit) for value in values)
    return [f"{ours}, target {target} {unit} {verdict(values[0] <= target)}", *theirs]
