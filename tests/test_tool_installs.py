"""Installed by `uv tool` or `pipx`, from a wheel or a git URL, everything that onceway ships is found."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from aiohttp import ClientSession, CookieJar

from tests.clients.launching import configured, finished
from tests.clients.test_launch_tasks import DONE, TASK, User, step
from tests.support.collector import Collector
from tests.support.needs import need
from tests.support.process import ServedWorld
from tests.support.upstream import Upstream
from tests.support.world import openai

pytestmark = pytest.mark.soak

ROOT = Path(__file__).parent.parent
PLUGIN = ROOT / "examples" / "provider-plugin"


class Tool:
    def __init__(self, name, root):
        self.name, self.root, self.onceway = name, root, root / "tools-bin" / "onceway"
        need(shutil.which(name), name)
        places = {
            "UV_TOOL_DIR": "my tools",
            "PIPX_HOME": "pipx",
            "PIPX_MAN_DIR": "man",
            "XDG_DATA_HOME": "data",
        }
        places |= dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), "tools-bin")
        self.env = os.environ | {variable: str(root / place) for variable, place in places.items()}
        self.env |= {"UV_PYTHON": sys.executable, "PIPX_DEFAULT_PYTHON": sys.executable}
        self.env |= {"PIPX_DEFAULT_BACKEND": "pip", "UV_PYTHON_DOWNLOADS": "never"}

    async def run(self, *command, env=None):
        code, out, err = await finished(command, env or self.env, self.root, seconds=900)
        assert code == 0, (command, out, err)
        return out

    async def install(self, source):
        """With one extra, and a plug-in."""
        if source == "wheel":
            await self.run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", self.root, ROOT)
            wanted = f"{next(self.root.glob('*.whl'))}[postgres]"
        else:
            wanted = f"onceway[postgres] @ git+{need((ROOT / '.git').exists() and ROOT, 'a clone').as_uri()}"
        if self.name == "uv":
            await self.run("uv", "tool", "install", wanted, "--with", PLUGIN)
        else:
            await self.run("pipx", "install", wanted)
            await self.run("pipx", "inject", "onceway", PLUGIN)


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("name", ["uv", "pipx"])
async def test_it_adds_an_extra_as_told_launches_agents_and_finds_its_files(tmp_path, upstream, name, source):
    tool, upstream.default = Tool(name, tmp_path), step
    await tool.install(source)
    async with Collector() as collector, Upstream() as theirs:
        ours = configured(tmp_path, openai(upstream)) | collector.env
        env = {"HOME": str(tmp_path), "PATH": os.defpath, **ours}
        checks = await tool.run(tool.onceway, "doctor", env=env)
        (advice,) = re.findall(r"extra `otel`\. Run `(.*?)`", " ".join(checks.split()))
        assert advice.startswith("uv tool install" if name == "uv" else "pipx install")
        await tool.run(*shlex.split(advice))
        (python,) = tmp_path.glob("*/**/onceway/bin/python")
        await tool.run(python, "-c", "import psycopg, onceway_lines, opentelemetry.sdk")

        for client in ("claude", "harness"):
            (root := tmp_path / client).mkdir()
            user = User(client, root, theirs)
            command = (tool.onceway, "launch", client, "--", *user.headless())
            code, out, err = await finished(command, user.env | ours, user.workspace, TASK)
            assert (code, DONE in out) == (0, True), err
        assert {each.said.get("onceway.agent") for each in collector.steps} >= {"claude-code"}

    del env["OTEL_EXPORTER_OTLP_ENDPOINT"]
    unit = await tool.run(tool.onceway, "service", "install", "--dry-run", "--manager", "systemd", env=env)
    (line,) = re.findall(r"^ExecStart=(.*)", unit, re.MULTILINE)
    *program, serve = shlex.split(line)
    assert (Path(program[0]), serve) == (python, "serve")

    world = ServedWorld(tmp_path / "home", env=ours | {"OTEL_SDK_DISABLED": "true"})
    world.program = program
    async with world:
        await tool.run(tool.onceway, "userscript", "--output", tmp_path / "scripts", env=env)
        assert list((tmp_path / "scripts").glob("*.user.js"))
        link = re.search(r"http://\S+", await tool.run(tool.onceway, "dashboard", "--no-open", env=env))[0]
        async with ClientSession(cookie_jar=CookieJar(unsafe=True)) as browser, browser.get(link) as page:
            assert (page.status, "<html" in await page.text()) == (200, True)
        tasks = json.loads(await tool.run(tool.onceway, "tasks", "--json", env=env))
        assert [each["title"] for each in tasks] == [TASK, TASK]
