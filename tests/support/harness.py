"""The real DeepSeek Harness, headless, in a home of its own."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.needs import need

# Title requests, telemetry, and the tools that reach the internet.
OFF = ("session-title-llm", "session-telemetry-otel", "tool-web")
_UNPACKED = tempfile.TemporaryDirectory(prefix="onceway-harness-")  # else it puts 80 MB into each home


def find_dsh():
    need(sys.platform != "linux" or shutil.which("bwrap"), "bubblewrap")
    beside_python = str(Path(sys.executable).parent)
    return need(
        shutil.which("dsh", path=beside_python) or shutil.which("dsh"), "deepseek-harness-runtime-bin"
    )


def rows_by_hand(base_url, model, *, window=131_072):
    """What the manual tells a user to write, for one who does without `onceway setup`."""
    provider = {
        "api": "openai-completions",
        "baseURL": base_url,
        "apiKeyEnv": "ONCEWAY_TOKEN",
        "cacheRetention": "long",
        "retryPolicy": {"mode": "normal", "maxRetries": 0},
        "streamIdleTimeoutMs": 900_000,
        "models": [{"id": model, "contextWindow": window, "maxTokens": 4096}],
    }
    return [
        {"id": "llm-pi-ai", "config": {"providers": {"onceway": provider}}},
        {"id": "agent-default-model", "config": {"provider": "onceway", "model": model}},
    ]


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def stop(self):
        """The bridge's message, if one ended the run."""
        found = re.search(r'"message":\s*("(?:[^"\\]|\\.)*")', self.err)
        return json.loads(found[1]) if found else None


class Harness:
    """Each `run` after the first goes on in the same session."""

    def __init__(self, root, rows=(), *, token=None):
        self.dsh, self.root, self.rows, self.session = find_dsh(), root, list(rows), None
        self.workspace, self.home = root / "workspace", root / "dsh"
        for folder in (self.workspace, root / "user", root / "tmp"):
            folder.mkdir(parents=True, exist_ok=True)
        self.opened, openers = root / "opened", root / "openers"  # links go there, and to no browser
        openers.mkdir(exist_ok=True)
        for name in ("open", "xdg-open"):
            (openers / name).write_text(f'#!/bin/sh\necho "$1" >> {shlex.quote(str(self.opened))}\n')
            (openers / name).chmod(0o700)
        self.env = {
            "PATH": f"{openers}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(root / "user"),
            "TMPDIR": str(root / "tmp"),
            "DSH_HOME": str(self.home),
            "PKG_NATIVE_CACHE_PATH": _UNPACKED.name,
            "DSH_TELEMETRY_DISABLED": "1",
            **({"ONCEWAY_TOKEN": token} if token else {}),
        }

    async def run(self, prompt, *, off=OFF, patience=240):
        patch = self.root / "test.patch.yml"
        patch.write_text(json.dumps([*self.rows, *({"id": row, "disabled": True} for row in off)]))
        resume = ["--session-id", self.session] if self.session else []
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), asyncio.subprocess.PIPE)
        process = await asyncio.create_subprocess_exec(
            *(self.dsh, "--profile", "headless", "--patch", patch, "--json", *resume, "-"),
            cwd=self.workspace,
            env=self.env,
            start_new_session=True,
            **pipes,
        )
        try:
            out, err = await asyncio.wait_for(process.communicate(prompt.encode()), patience)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if not self.session and out.startswith(b"{"):
            self.session = json.loads(out.splitlines()[0]).get("sessionId")
        return Run(process.returncode, out.decode(), err.decode())
