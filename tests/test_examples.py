"""The manual's examples work: configs load, command lines parse, and Python runs."""

import ast
import asyncio
import functools
import inspect
import re
import shlex
import textwrap
from pathlib import Path

import pytest
from cyclopts import CycloptsError

from onceway._app import config
from onceway._cli.main import _parted, application
from onceway._core.errors import Problem
from tests.support.upstream import say
from tests.support.world import API_TOKEN

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
OPERATORS = {"|", "||", "&", "&&", ";", ">", ">>", "<", "(", ")"}
# A TOML block with one of these tables is a client's file, or this project's own.
NOT_A_CONFIG = re.compile(r"^\[(model_providers|project|tool)\b", re.MULTILINE)


def blocks(*languages):
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        for found in BLOCK.finditer(text):
            if found[1] in languages:
                line = text.count("\n", 0, found.start()) + 1
                yield pytest.param(textwrap.dedent(found[2]), id=f"{page.name}:{line}")


def commands_in(line):
    """The arguments of each `onceway` in a line of shell."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    commands = [[]]
    for word in lexer:
        if word in OPERATORS:
            commands.append([])
        elif commands[-1] or not re.match(r"\w+=", word):
            commands[-1].append(word)
    return [words[1:] for words in commands if words[:1] == ["onceway"]]


@functools.cache
def command_line():
    return application({})


def parse(line):
    """Runs nothing. Returns the last command's arguments, or None if the line has no `onceway`."""
    words = None
    for words in commands_in(line):
        _, bound, _ = command_line().meta.parse_args(_parted(words)[0], exit_on_error=False)
        if inner := bound.arguments.get("words"):
            command_line().parse_args(inner, exit_on_error=False)
    return words


@pytest.mark.parametrize("block", list(blocks("toml")))
def test_a_config_loads(block):
    if not NOT_A_CONFIG.search(block):
        config.parse(block, {}, Path("config.toml"))


@pytest.mark.parametrize("block", list(blocks("sh", "bash", "shell", "console", "powershell")))
def test_command_lines_parse(block):
    lines = block.replace("\\\n", " ").splitlines()
    if prompted := [line[2:] for line in lines if line.startswith("$ ")]:
        lines = prompted
    for line in lines:
        if "onceway " in line:
            parse(line)


@pytest.mark.parametrize("block", list(blocks("python")))
async def test_python_runs(block, new_world, upstream, monkeypatch):
    """On a test's bridge, with the models that the block names. The model calls its first function."""
    world = await new_world(models=sorted({"m1", *re.findall(r'model="([^"]+)"', block)}))
    for name, value in {"ONCEWAY_HOME": str(world.home), "no_proxy": "*", **world.env}.items():
        monkeypatch.setenv(name, value)
    block = block.replace("http://127.0.0.1:8000", world.origin).replace('"..."', repr(API_TOKEN))
    assert set(re.findall(r"https?://[\w.:]+", block)) <= {world.origin}
    for function, parameter in re.findall(r"^def (\w+)\((\w+): str\)", block, re.MULTILINE)[:1]:
        upstream.script(say(calls=[(function, {parameter: "wick"})]))
    code = compile(block, "<example>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    if inspect.iscoroutine(running := await asyncio.to_thread(eval, code, {})):
        await running
    assert upstream.generations
    assert "run_loop" not in block or upstream.requests[-1]["messages"][-1]["role"] == "tool"


@pytest.mark.parametrize(
    "line",
    ["onceway serv", "A=1 onceway serve --prot 1", "cat x | onceway show  # no id", "onceway setup vi"],
)
def test_a_wrong_command_line_would_be_caught(line):
    with pytest.raises(CycloptsError):
        parse(line)


def test_a_wrong_config_would_be_caught():
    with pytest.raises(Problem, match="prot"):
        test_a_config_loads("prot = 1")
