"""A capture as text. A line is a comment, a heading, a call, or, indented, a line of that call's body."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._operator.captures.shapes import Shaper
from onceway._providers import recording
from onceway._providers.protocol import Provider
from onceway._providers.sites.adapter import Adapter

_TITLE = "# A capture by `onceway probe`. Each string-N stands for a value that was left out."
_HEADING = re.compile(r"([a-z][a-z -]*): (.*)")
_CALL = re.compile(r"> (\S+) (\S+) (\d{3}|-)(?: generation (\{.*\}))?")
_INDENT = "  "


class Generation(Struct, frozen=True, omit_defaults=True):
    """What a parser must know of the request."""

    model: str
    prompt: str = ""  # its digest
    conversation: str | None = None


class Call(Struct, frozen=True):
    method: str
    path: str
    status: int | None
    lines: list[str] = field(default_factory=list)
    generation: Generation | None = None


def private_to(provider: Provider) -> list[str]:
    return [*provider.secrets(), *(provider.identity() if isinstance(provider, Adapter) else ())]


def shaped(calls: Sequence[recording.Call], shaper: Shaper) -> list[Call]:
    for call in calls:
        shaper.learn(bytes(call.body))
    return [
        Call(each.method, shaper.path(each.path), each.status, shaper.lines(bytes(each.body)))
        for each in calls
    ]


def write(headings: Mapping[str, str], calls: Sequence[Call]) -> str:
    lines = [_TITLE, *(f"{name}: {value}" for name, value in headings.items())]
    for call in calls:
        about = f" generation {jsonio.dumps(call.generation).decode()}" if call.generation else ""
        lines.append(f"> {call.method} {call.path} {call.status or '-'}{about}")
        lines += [line and _INDENT + line for line in call.lines]
    return "\n".join(lines) + "\n"


def read(text: str) -> tuple[dict[str, str], list[Call]]:
    headings: dict[str, str] = {}
    calls: list[Call] = []
    for number, line in enumerate(map(str.rstrip, text.removesuffix("\n").split("\n")), 1):
        if calls and (not line or line.startswith(_INDENT)):
            calls[-1].lines.append(line.removeprefix(_INDENT))
        elif call := _call(line):
            calls.append(call)
        elif heading := _HEADING.fullmatch(line):
            headings[heading[1]] = heading[2]
        elif line and not line.startswith(("#", "```")):
            raise Problem(f"Line {number} is not as `onceway probe --capture` writes it.")
    return headings, calls


def _call(line: str) -> Call | None:
    if not (found := _CALL.fullmatch(line)):
        return None
    try:
        generation = jsonio.load(found[4], Generation) if found[4] else None
    except ValueError:
        return None
    return Call(found[1], found[2], None if found[3] == "-" else int(found[3]), generation=generation)
