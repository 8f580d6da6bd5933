"""onceway beside other gateways, on loopback, in one run. Linux only. `scripts/bench` installs the peers.

Every gateway forwards to bench/upstream.py, and bench/drive.py interleaves the requests. onceway runs
with its defaults: every commit is flushed to disk, and every call is validated.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent
TOKEN = "sk-bench-local"  # as drive.py sends it
LOADS = {"agent": (8, 20), "paced": (4, 3), "huge": (4, 5), "tiny": (8, 50)}  # rounds, and requests in each
LITELLM_OFFLINE = (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def started(command, port, folder, env=None):
    """Yields the process, once it has answered a request."""
    with (folder / f"{port}.log").open("w+") as log:
        env = {"PATH": os.environ["PATH"], "HOME": str(folder), **(env or {})}
        process = subprocess.Popen([*map(str, command)], env=env, cwd=folder, stdout=log, stderr=log)
        try:
            while not answers(port):
                if process.poll() is not None:
                    log.seek(0)
                    sys.exit(f"{command[0]} did not start:\n{log.read()}")
                time.sleep(0.02)
            yield process
        finally:
            process.terminate()
            process.wait()


def answers(port):
    body = json.dumps({"model": "mock", "messages": [{"role": "user", "content": "hi"}]}).encode()
    headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/chat/completions", body, headers)
    try:
        return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request).status == 200
    except OSError:
        return False


def onceway(port, base_url, folder):
    table = f'[providers.mock]\nkind = "openai"\nbase_url = "{base_url}"\nmodels = ["mock"]\n'
    (folder / "config.toml").write_text(table)
    env = {"ONCEWAY_HOME": str(folder), "ONCEWAY_API_TOKEN": TOKEN}
    return started([sys.executable, "-m", "onceway", "serve", "--port", port], port, folder, env)


def litellm(program, port, base_url, folder):
    model = {"model": "openai/mock", "api_base": base_url, "api_key": "x"}
    config = {
        "model_list": [{"model_name": "mock", "litellm_params": model}],
        "general_settings": {"master_key": TOKEN},
    }
    (folder / "litellm.yaml").write_text(json.dumps(config))
    env = {"LITELLM_TELEMETRY_DISABLED": "true"} | {
        f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_OFFLINE
    }
    return started(
        [program, "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", port], port, folder, env
    )


def drive(load, upstream, targets):
    rounds, count = LOADS[load]
    options = ["--load", load, "--rounds", rounds, "--n", count, "--upstream", upstream]
    command = [sys.executable, HERE / "drive.py", *options, f"direct={upstream}", *targets]
    lines = subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return [json.loads(line) for line in lines[1:]]


def report(load, results):
    ours = results[0]
    print(f"\n{load}: {ours['bytes']:,} bytes, {ours['n']} requests, load average {ours['loadavg']}")
    print(f"{'':10}{'added p50, ms':>15}{'ratio':>8}{'CPU, ms':>10}{'ratio':>8}{'RSS, MB':>10}")
    for each in results:
        latency, cpu = (each[key] / ours[key] for key in ("add_p50", "cpu_ms"))
        print(
            f"{each['name']:10}{each['add_p50']:15.2f}{latency:8.1f}{each['cpu_ms']:10.2f}{cpu:8.1f}{each['rss_mb']:10}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--litellm", type=Path, help="LiteLLM's program; without it, onceway runs alone")
    parser.add_argument("--load", choices=LOADS, action="append", help="by default, all")
    options = parser.parse_args()
    with ExitStack() as stack:
        # Beside the checkout, since a temporary folder may be in memory, where a flush costs nothing.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=HERE, prefix=".run-"))).absolute()
        upstream = free_port()
        stack.enter_context(
            started([sys.executable, HERE.absolute() / "upstream.py", upstream], upstream, folder)
        )
        gateways = {"onceway": onceway}
        if options.litellm:
            gateways["litellm"] = lambda *where: litellm(options.litellm.absolute(), *where)
        targets = []
        for name, start in gateways.items():
            port, began = free_port(), time.perf_counter()
            process = stack.enter_context(start(port, f"http://127.0.0.1:{upstream}/v1", folder))
            print(f"{name}: first answer {time.perf_counter() - began:.2f} s after starting")
            targets.append(f"{name}={port}:{process.pid}")
        for load in options.load or LOADS:
            report(load, drive(load, upstream, targets))


if __name__ == "__main__":
    main()
