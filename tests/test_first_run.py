"""From an empty home to a finished task in five commands, of which test_install.py covers the first."""

import asyncio
import json
import re
import shlex
import sys
from pathlib import Path

from onceway._system.home import Home
from tests.support.clock import until
from tests.support.harness import Harness
from tests.support.upstream import say


async def test_init_serve_setup_and_a_task(tmp_path, upstream):
    harness, home = Harness(tmp_path), tmp_path / "my home"
    env = harness.env | {"ONCEWAY_HOME": str(home), "HF_HUB_OFFLINE": "1"}
    del env["DSH_HOME"]  # a newcomer has not set it
    (its_folder := Path(env["HOME"]) / ".dsh").mkdir()
    off = ("session-telemetry-otel", "session-title-llm")  # a title request would take a reply of the script
    (its_folder / "cordis.patch.yml").write_text(json.dumps([{"id": row, "disabled": True} for row in off]))
    programs = {"onceway": Path(sys.executable).with_name("onceway"), "dsh": harness.dsh}

    def start(line):
        words = shlex.split(line)
        given = dict([words.pop(0).split("=", 1)]) if "=" in words[0] else {}
        program, *words = words
        pipes = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.PIPE}
        return asyncio.create_subprocess_exec(
            programs[program], *words, env=env | given, cwd=harness.workspace, **pipes
        )

    async def run(line):
        process = await start(line)
        out = (await process.communicate())[0].decode()
        assert process.returncode == 0, out
        return out

    upstream.script(
        say(calls=[("write", {"file_path": "hello.txt", "content": "Hello.\n"})]), say("All done.")
    )
    # The flags only keep `init` away from the machine's own ports.
    await run(f"onceway init --port 0 --ollama-port {upstream.port} --llamacpp-port 0")
    bridge = await start("onceway serve")
    try:
        await until(Home(home).address, patience=60)
        next_steps = await run("onceway setup harness --profile headless")
        assert "All done." in await run(re.search(r"run `(.*dsh .*)`", next_steps)[1])
        findings = json.loads(await run("onceway doctor --json"))["findings"]
    finally:
        bridge.terminate()
        await bridge.communicate()
    assert ((harness.workspace / "hello.txt").read_text(), upstream.generations) == ("Hello.\n", 2)
    assert {each["check"]: each["status"] for each in findings}["harness headless"] == "ok"
