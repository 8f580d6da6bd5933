"""The corpus of replies, and the tools that they call. Its labels are model-labelled.

Cases are reconstructions with invented values. `origin` is "spec" (a maker's format), "prior" (the notes or
decoder of opencode-deepseek), "report" (a public bug report) or "derived". With `either`, a reject is right
too. `expect` may give the `text` to deliver, where that is not the whole reply, and the `reasoning`. Strings
that are `withheld` must not be in the client's text, even ahead of an error.
"""

import json
from pathlib import Path

from onceway._core.messages import Tool, ToolChoice

HERE = Path(__file__).parent


def lines(name):
    return [json.loads(line) for line in (HERE / name).read_bytes().splitlines()]


CASES = lines("cases.jsonl") + lines("more-cases.jsonl")
# As a Chat Completions request holds them, and as the judge takes them.
FUNCTIONS = {tool["function"]["name"]: tool for tool in json.loads((HERE / "tools.json").read_bytes())}
TOOLS = {name: Tool(**tool["function"]) for name, tool in FUNCTIONS.items()}


def choice_of(case):
    choice = case.get("tool_choice", "auto")
    return ToolChoice(choice) if isinstance(choice, str) else ToolChoice("named", choice["function"]["name"])


def typed(value):
    """Equal only for equal values of the same types, whatever the order of keys."""
    return json.dumps(value, sort_keys=True)
