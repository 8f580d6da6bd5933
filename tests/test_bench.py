"""The benchmark keeps working. Its figures are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads Linux's CPU clocks")
def test_the_gateway_benchmark_runs():
    script = Path(__file__).parent.parent / "bench" / "gateways.py"
    printed = subprocess.run(
        [sys.executable, script, "--quick", "--only", "agent"], check=True, capture_output=True, text=True
    )
    assert "| agent | added latency, median |" in printed.stdout
