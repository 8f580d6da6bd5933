"""Someone who follows a page from top to bottom, on a machine whose every provider is a simulator.

A quick reader runs plain `onceway` commands and the bridge in this process, and any other line in Bash.
"""

import ast
import asyncio
import doctest
import inspect
import io
import json
import os
import re
import shlex
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import tomlkit
from dotenv import dotenv_values
from ruamel.yaml import YAML

from onceway._app.context import Context
from onceway._clients.programs import PROGRAMS
from onceway._providers.services.table import SERVICES
from onceway._system.clock import SystemClock
from onceway._system.home import Home
from tests.manual.pages import ROOT
from tests.support.apis import KEY
from tests.support.cli import cli
from tests.support.clock import FakeClock
from tests.support.world import API_TOKEN, World

# All that is not run as it is written. Installing is for tests/test_install.py, and CI runs the scripts.
NOT_RUN = re.compile(r"(uv tool|pipx|pip) install |scripts/")
REWRITTEN = {
    r"^onceway (login \w+)": r"onceway \1 --token-stdin",  # nobody is there to sign in at a window
    r"^onceway dashboard\s*(#.*)?$": "onceway dashboard --print",
    r"^onceway init\b": "onceway init --port 0 --ollama-port 0 --llamacpp-port 0",  # this machine's own ports
    r"--host 0\.0\.0\.0": "--host 127.0.0.1",
}
# These only name a version and succeed. The real agents are in tests/clients, and in this folder's soaks.
STAND_INS = {each.command: each.tested for each in PROGRAMS.values()} | {"systemctl": "", "launchctl": ""}

_NEEDS_A_PROCESS = re.compile(r"onceway launch|.*[|<>;`]|.*\$\(")
_VARYING = {r"\b[b-df-hj-np-tv-z]{14}\b": "ID", r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d": "TIME", r"\s+": " "}


class Reader:
    """`simulators` has one for each kind or service that needs its own, and the rest under None."""

    def __init__(self, root, simulators):
        self.simulators = simulators
        self.home, self.folder, self.programs = root / "home", root / "work", root / "programs"
        for folder in (self.home, self.folder, self.programs, root / "user"):
            folder.mkdir(mode=0o700)
        (self.folder / "examples").symlink_to(ROOT / "examples")
        for name, version in STAND_INS.items():
            (self.programs / name).write_text(f"#!/bin/sh\necho {version}\n")
            (self.programs / name).chmod(0o755)
        self.env = {
            "PATH": os.pathsep.join(
                map(str, (self.programs, Path(sys.executable).parent, os.environ["PATH"]))
            ),
            "HOME": str(root / "user"),
            "ONCEWAY_HOME": str(self.home),
            "ONCEWAY_API_TOKEN": API_TOKEN,
            "PROVIDER_MIN_INTERVAL": "0",
            "HF_HUB_OFFLINE": "1",
        }
        self.clock, self.quick = SystemClock(), True
        self.placeholders = {"sk-...": KEY}  # what a page leaves for its reader to fill in
        self._serving, self._session = AsyncExitStack(), {}

    async def follow(self, block):
        match block.language:
            case "sh" | "console":
                for line, shown in block.commands():
                    printed = await self.type(line)
                    assert shown is None or matches(shown, printed), f"{line} printed:\n{printed}"
            case "toml":
                self.configure(tomlkit.parse(block.text).unwrap())
            case "python":
                await self._run_python(block.text)
            case "pycon":
                examples = doctest.DocTestParser().get_doctest(block.text, self._session, "manual", None, 0)
                assert doctest.DocTestRunner().run(examples, clear_globs=False).failed == 0
                self._session = examples.globs
            case "ini":
                assert all(dotenv_values(stream=io.StringIO(block.text)).values())
            case "json":
                json.loads(block.text)
            case "yaml":
                YAML().load(block.text)
            case other:
                assert other == "text", f"nothing runs a block of {other!r}"

    async def type(self, line):
        """Returns what it printed. It must succeed."""
        if NOT_RUN.match(line):
            assert not line.startswith("scripts/") or os.access(ROOT / line.split()[0], os.X_OK), line
            return ""
        for pattern, replacement in REWRITTEN.items():
            line = re.sub(pattern, replacement, line)
        line = self._filled_in(line)
        if line.startswith("onceway serve"):
            return await self._serve(line)
        if "--back" in line:  # the page says to stop it first
            await self.stop_serving()
        async with AsyncExitStack() as stack:
            if self.quick and line.startswith("onceway launch") and not Home(self.home).address():
                await stack.enter_async_context(self._bridge_here())
            plain = self.quick and line.startswith("onceway ") and not _NEEDS_A_PROCESS.match(line)
            status, printed = await (self._here(line) if plain else self._in_bash(line))
        assert status == 0, f"{line} failed:\n{printed}"
        self.configure({})
        return printed

    def configure(self, tables):
        """Adds to the config, points each provider at its simulator, and enters any key that it needs."""
        path = self.home / "config.toml"
        config = _merged(tomlkit.parse(path.read_text()).unwrap() if path.exists() else {}, tables)
        if not config:
            return
        for table in config.get("providers", {}).values():
            self._simulate(table)
        path.write_text(text := tomlkit.dumps(config | {"port": 0}))
        context = Context(self.env, self.clock)
        named = [getattr(each, "api_key_env", None) for each in context.config.providers.values()]
        for name in {*filter(None, named), *re.findall(r"\$\{(\w+)\}", text)} - context.saved_env.keys():
            with (self.home / ".env").open("a") as file:
                file.write(f"{name}={KEY}\n")
            (self.home / ".env").chmod(0o600)

    def use_real(self, name, program):
        (self.programs / name).unlink()
        (self.programs / name).symlink_to(program)

    async def stop_serving(self):
        await self._serving.aclose()

    def _simulate(self, table):
        if table.get("kind") in ("local", "gemini-cli"):  # they have no address
            return
        simulator = self.simulators.get(table.get("service") or table.get("kind"), self.simulators[None])
        table["base_url"] = simulator.origin if table.get("kind", "").endswith("-web") else simulator.base_url
        if service := SERVICES.get(table.get("service")):
            table.setdefault("models", [service.default_model or "m1"])

    def _filled_in(self, text):
        for placeholder, value in self.placeholders.items():
            text = text.replace(placeholder, value)
        return text

    async def _here(self, line):
        words = [word.replace("~/", f"{self.env['HOME']}/") for word in shlex.split(line, comments=True)[1:]]
        stdin = self._answer(line) if words[0] == "login" else _Agreeing()
        # No bridge ever answers to the stand-in for a service manager.
        clock = FakeClock(hurry=True) if words[0] == "service" else self.clock
        result = await cli(*words, home=self.home, env=self.env, clock=clock, stdin=stdin, merged=True)
        return result.code, result.out

    async def _in_bash(self, line):
        """The variables that it sets stay set."""
        saved = self.programs / "variables"
        shell = await self._start(f"set -eo pipefail\n{line}\nenv -0 > {shlex.quote(str(saved))}")
        printed = (await shell.communicate(self._answer(line).encode()))[0].decode()
        if shell.returncode == 0:
            self.env = dict(each.split("=", 1) for each in saved.read_text().split("\0") if each)
        return shell.returncode, printed

    async def _serve(self, line):
        """As in another terminal."""
        if self.quick and line.partition("#")[0].split() == ["onceway", "serve"]:
            await self._serving.enter_async_context(self._bridge_here())
        else:
            server, printed = await self._start(f"exec {line}"), b""
            self._serving.push_async_callback(_stop, server)
            while b"is serving" not in printed:
                printed += (more := await server.stdout.readline())
                assert more, f"{line} failed:\n{printed.decode()}"
        self.placeholders["http://127.0.0.1:8000"] = Home(self.home).address()
        return ""

    def _bridge_here(self):
        world = World(self.home, clock=self.clock)
        world.env = self.env
        return world

    def _answer(self, line):
        """What the reader types when a command asks."""
        site = re.match(r"onceway login (\w+)", line)
        return self.simulators[f"{site[1]}-web"].token if site else "y\n"

    def _start(self, script):
        assert _stays_here(script, self.placeholders), script
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        return asyncio.create_subprocess_exec(
            "bash", "-c", script, env=self.env, cwd=self.folder, stderr=asyncio.subprocess.STDOUT, **pipes
        )

    async def _run_python(self, source):
        source = self._filled_in(source).replace('"..."', repr(API_TOKEN))
        assert _stays_here(source, self.placeholders), source
        code = compile(source, "<example>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if inspect.iscoroutine(running := await asyncio.to_thread(eval, code, {})):
            await running


class _Agreeing(io.StringIO):
    """Standard input, at which the reader says yes to every question."""

    def readline(self):
        print("y")
        return "y\n"


def matches(shown, printed):
    """Ids, times and spacing may differ, and an ellipsis stands for anything."""
    for pattern, fixed in _VARYING.items():
        shown, printed = (re.sub(pattern, fixed, each).strip() for each in (shown, printed))
    return re.fullmatch(".*".join(re.escape(part.strip()) for part in shown.split("…")), printed) is not None


async def _stop(server):
    if server.returncode is None:
        server.terminate()
    await server.communicate()


def _stays_here(text, placeholders):
    return set(re.findall(r"https?://[\w.:-]+", text)) <= set(placeholders.values())


def _merged(old, new):
    both = {key: _merged(old[key], value) for key, value in new.items() if isinstance(old.get(key), dict)}
    return old | new | both
