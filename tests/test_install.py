"""Installed away from the checkout, as a user would have it, the bridge serves a tool call."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.process import ServedWorld
from tests.support.upstream import A_CALL, say
from tests.support.world import ADMIN_TOKEN, TOOLS, openai

ROOT = Path(__file__).parent.parent


def run(*command, cwd=None):
    return subprocess.run([*map(str, command)], check=True, stdout=subprocess.PIPE, text=True, cwd=cwd).stdout


def install(folder, source):
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    python = folder / "venv" / "bin" / "python"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)
    target = (
        next(folder.glob("*.whl"))
        if source == "wheel"
        else f"git+{need((ROOT / '.git').exists() and ROOT, 'a clone').as_uri()}"
    )
    run(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--quiet",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
        target,
    )
    return python


@pytest.mark.parametrize("source", ["wheel", pytest.param("git", marks=pytest.mark.soak)])
async def test_the_base_install_serves_a_tool_call_and_has_no_model_runtime(tmp_path, upstream, source):
    python = await asyncio.to_thread(install, tmp_path, source)
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    assert not {"xllamacpp", "gguf", "numpy", "huggingface_hub", "playwright", "psycopg"} & {
        path.name for path in packages.iterdir()
    }
    shipped, written = (
        {path.relative_to(root) for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc"}
        for root in (packages / "onceway", ROOT / "src" / "onceway")
    )
    assert source == "git" or shipped == written

    upstream.script(say(calls=[A_CALL]))
    world = ServedWorld(tmp_path / "home", {"work": openai(upstream)})
    world.program = [python.with_name("onceway")]
    async with world:
        assert (await world.chat(tools=TOOLS)).calls == [A_CALL]
        assert (await world.call("GET", "/metrics", token=ADMIN_TOKEN)).status == 200
    env = {"ONCEWAY_HOME": str(world.home), "ONCEWAY_DATABASE_URL": "postgresql:///onceway"}
    refused = subprocess.run([*world.program, "status"], env=env, capture_output=True, text=True)
    assert "needs the extra `postgres`" in refused.stderr
    modules = [
        path.relative_to(packages).with_suffix("").parts for path in (packages / "onceway").rglob("*.py")
    ]
    extras = {"local", "postgres", "copy", "tracing"}
    base = [".".join(parts) for parts in modules if not {*extras, "__main__", "__init__"} & set(parts)]
    run(python, "-c", f"import {', '.join(base)}")
