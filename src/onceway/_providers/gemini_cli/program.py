"""What the adapter asks of each of the two programs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from onceway._core.errors import Problem
from onceway._providers.gemini_cli.child import Child
from onceway._providers.gemini_cli.reader import Ending, Reader
from onceway._providers.sites.refusals import Refusal

INSTRUCTIONS = (
    "You have no built-in tools, so never make a native function call. Follow the instructions in the "
    "messages. Where they describe tools, write the calls as text, in the form that they give.\n"
)


@dataclass(frozen=True, kw_only=True)
class Run:
    slug: str
    conversation: str | None  # None opens one
    work: Path
    scratch: Path
    env: Mapping[str, str]
    seconds: float  # the bridge ends it before this
    plain: bool  # with only the flags that it cannot do without


class UnknownFlag(Exception):
    """The program left at its start, having been given no prompt. It may take a plain run."""


@dataclass(frozen=True)
class Launch:
    arguments: Sequence[str]
    env: Mapping[str, str]
    files: Mapping[Path, str]


@dataclass(frozen=True)
class Message:
    data: bytes
    last: bool  # the input ends with it
    notes: Sequence[str] = ()


class Program(Protocol):
    def launch(self, run: Run) -> Launch: ...

    async def open(self, child: Child, run: Run) -> str:
        """The conversation that the program is ready in. May raise Refusal, Problem or UnknownFlag."""

    def message(self, conversation: str, text: str) -> Message: ...

    def reader(self, slug: str, conversation: str | None, *, first: bool) -> Reader: ...

    def ending(self, child: Child, run: Run) -> Ending:
        """What the program, now gone, left outside its output."""


def forgotten() -> Refusal:
    return Refusal("chat_missing", "the program no longer has it")


def quit_early(program: str, child: Child) -> Problem:
    status = "" if child.status is None else f" with status {child.status}"
    return Problem(f"{program} ended{status} before it was ready: run `{program}` by hand to see why")
