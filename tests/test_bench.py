"""The benchmarks keep working, and their loads are what the manual says. No figure is judged here."""

import importlib
import itertools
import json
import re
import statistics
import subprocess
import sys
from pathlib import Path

import pytest

from onceway._wire import kept

BENCH = Path(__file__).parent.parent / "bench"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read Linux's CPU clocks")


def rows_of(script, *arguments):
    ran = subprocess.run(
        [sys.executable, BENCH / script, "--quick", *arguments], capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    return [line[2:-2].split(" | ") for line in ran.stdout.splitlines() if line.startswith("| ")]


@pytest.fixture
def loads(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return importlib.import_module("loads")


def sent_by(client, count):
    answers = [None, *(b'"id":"call_%d"' % number for number in range(count - 1))]
    return [client.send(answer)[1] for answer in answers]


def parts_of(body):
    request = json.loads(body)
    return [{json.dumps(each) for each in request[name]} for name in ("messages", "tools")]


def test_the_gateway_benchmark_runs():
    rows = rows_of("gateways.py", "--only", "agent", "fresh", "tiny-32", "footprint")
    assert {"agent", "fresh", "tiny-32", "start to first answer"} <= {row[0] for row in rows}


@pytest.mark.soak
def test_the_benchmark_of_wires_runs():
    names = {row[0] for row in rows_of("gateways.py", "--only", "wires")}
    assert {"agent, Messages to Chat", "agent, Gemini to Gemini"} <= names


@pytest.mark.soak
def test_the_scale_benchmark_runs():
    names = {row[0] for row in rows_of("scale.py")}
    assert {"ten times the request", "memory"} <= names
    assert any(re.fullmatch(r"2,0\d\d attempts stored", name) for name in names)


@pytest.mark.soak
def test_the_replica_benchmark_runs():
    assert "onceway, 3 replicas" in {row[0] for row in rows_of("replicas.py")}


@pytest.mark.soak
def test_the_benchmark_of_large_bodies_runs():
    assert "/v1/responses" in {row[0] for row in rows_of("large.py")}


@pytest.mark.soak
def test_the_fault_table_shows_no_broken_call_and_no_unbounded_resend():
    _, *rows = rows_of("gateways.py", "--only", "faults")
    direct, ours = ({row[0]: row[column] for row in rows} for column in (1, 2))
    assert direct["cut in a call, streamed"].startswith("1: **broken call**")
    assert not any("broken" in result for result in ours.values())
    beyond_three = {fault for fault, result in ours.items() if int(result.partition(":")[0]) > 3}
    assert beyond_three == {"503"}  # which says that nothing was generated
    assert ours["client leaves, resends"].startswith("1: whole reply")
    assert ours["gateway killed, resend"].startswith("2: whole reply")


def test_an_agent_repeats_its_own_task_and_no_other(loads):
    load = loads.Agent()
    *task, next_task = sent_by(load.client(0), loads.STEPS + 1)
    for before, after in itertools.pairwise(json.loads(body)["messages"] for body in task):
        assert after[:-2] == before
        assert not any(message in before for message in after[-2:])
    assert statistics.mean(map(len, task)) == pytest.approx(load.size, rel=0.03)
    assert len(json.loads(task[loads.STEPS // 2])["messages"]) == load.messages
    messages, tools = parts_of(task[-1])
    for other in (next_task, *sent_by(load.client(1), 1)):
        other_messages, other_tools = parts_of(other)
        assert [json.loads(each)["role"] for each in messages & other_messages] == ["system"]
        assert other_tools == tools


@pytest.mark.parametrize("wire", ["Messages", "Responses", "Gemini"])
def test_the_agent_load_says_the_same_on_every_wire(loads, monkeypatch, wire):
    def said(name):
        monkeypatch.setattr(loads, "NONCES", itertools.repeat(7))
        load = loads.Agent(form=importlib.import_module("forms").FORMS[name])
        request = kept.read(name.lower(), next(load.client(0))[1])
        calls = [(call.name, json.loads(call.arguments)) for each in request.messages for call in each.calls]
        return [(each.role, each.text) for each in request.messages], calls, request.tools

    assert said(wire) == said("Chat")


def test_the_fresh_load_repeats_no_message_and_no_tool(loads):
    first, second = map(parts_of, sent_by(loads.Agent(repeats=False).client(0), 2))
    assert [len(part) for part in first] == [120, 30]
    assert [one & other for one, other in zip(first, second, strict=True)] == [set(), set()]
