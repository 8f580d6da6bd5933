"""What the benchmarks send. Each request holds NONCE once, which the driver replaces so that none repeats."""

import json
import random

TOOLS = 30
CODE = "def return self import value error path config result async await class None if else for in request"
WORDS = [*CODE.split(), '{"key":', "1}", "\n", "\n", "\t", "test", "assert", "raise", "data", "naïve", "→"]


def tool(number, variety=""):
    edit = {"old": {"type": "string"}, "new": {"type": "string"}}
    properties = {
        "path": {"type": "string", "minLength": 1, "description": f"File path for tool {number}{variety}"},
        "content": {"type": "string", "description": "New text"},
        "mode": {"type": "string", "enum": ["read", "write", "append"]},
        "limit": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]},
        "edits": {"type": "array", "items": {"type": "object", "required": [*edit], "properties": edit}},
    }
    function = {
        "name": f"tool_{number}",
        "description": f"Tool {number}. " + "Reads or edits a file in the workspace. " * 16,
        "parameters": {
            "type": "object",
            "additionalProperties": False,
            "required": ["path", "content"],
            "properties": properties,
        },
    }
    return {"type": "function", "function": function}


def history(size, count):
    """A system prompt and turns of one call each, which with the tools come to about `size` bytes."""
    chance, turns = random.Random(1), (count - 2) // 2

    def text(length):
        return " ".join(chance.choices(WORDS, k=length // 6))

    messages = [{"role": "system", "content": text(6000)}]
    for turn in range(turns):
        arguments = json.dumps({"path": f"f{turn}.py", "content": text(100)})
        function = {"name": f"tool_{turn % TOOLS}", "arguments": arguments}
        call = {"id": f"h{turn}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": text(150), "tool_calls": [call]})
        result = text(int(((size - 45_000) / turns - 480) * 1.1))
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return messages


def agent(size=250_000, count=120, mode="ok"):
    """A coding agent's step. `mode` names one of the mock's replies."""
    return {
        "model": "mock",
        "messages": [*history(size, count), {"role": "user", "content": f"@@{mode}:load@@ go on NONCE"}],
        "tools": [tool(number) for number in range(TOOLS)],
        "stream": True,
        "stream_options": {"include_usage": True},
    }


def tiny():
    return {"model": "mock", "messages": [{"role": "user", "content": "hi NONCE"}]}
