"""What the benchmarks send: clients that make one request after another, never the same twice."""

import itertools
import json
import random
import time
from dataclasses import dataclass
from functools import cached_property

from forms import CHAT, Chat, encode
from upstream import SCRIPTS

STEPS = 20  # in a task
CODE = "def return self import value error path config result async await class None if else for in request"
WORDS = [*CODE.split(), '{"key":', "1}", "\n", "\n", "\t", "test", "assert", "raise", "data", "naïve", "→"]
NONCES = itertools.count(time.time_ns())


def unique(template):
    return template.replace(b"NONCE", b"%x" % next(NONCES))


def text(length, seed):
    return " ".join(random.Random(seed).choices(WORDS, k=int(length / 5.4)))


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


@dataclass
class Agent:
    """Coding agents. Each step sends the one before it, with the reply and a new result added.

    A task begins with a history that nobody has sent before, and shares only the system prompt and the tools
    with other tasks. `size` and `messages` are those of its middle step.
    """

    size: int = 245_000
    messages: int = 120
    tools: int = 30
    script: str = "ok"  # the mock's reply
    repeats: bool = True  # or else every request is a task's first, with a prompt and tools of its own
    form: Chat = CHAT  # the texts are the same on every wire, and `size` is Chat's
    model: str = "mock"

    streamed = True

    def client(self, number):
        """Yields each request's session and body, and is sent its reply. Clients are out of step."""
        steps = STEPS - number % STEPS if self.repeats else 1
        while True:
            session, history = unique(b"task-NONCE"), unique(self._opening)
            for later in self._later_turns[:steps]:
                answer = yield session, self.form.as_sent(history) + unique(self._ending)
                history += self.form.echo(unique(later), answer)
            steps = STEPS if self.repeats else 1

    @cached_property
    def _variety(self):
        return "" if self.repeats else " NONCE"

    @cached_property
    def _turn_size(self):
        fixed = CHAT.opening(*self._prompt) + CHAT.ending(self._system, self._tools)
        return (self.size - len(fixed)) / (self.messages / 2 - 1)

    @cached_property
    def _system(self):
        return self._variety + text(self.size / 40, "system")

    @cached_property
    def _tools(self):
        return [tool(number, self._variety) for number in range(self.tools)]

    @cached_property
    def _prompt(self):
        return self.model, self._system, f"NONCE @@{self.script}:load@@ Make the tests pass."

    @cached_property
    def _opening(self):
        turns = []
        for number in range(self.messages // 2 - 1 - (STEPS // 2 if self.repeats else 0)):
            arguments = json.dumps({"path": f"NONCE/{number}.py", "content": text(100, number)})
            said, name = f"NONCE {text(150, -number)}", f"tool_{number % self.tools}"
            turns.append(self._turn(f"old {number}", said, f"NONCE-{number}", name, arguments))
        return b"".join([self.form.opening(*self._prompt), *turns])

    @cached_property
    def _later_turns(self):
        reply = SCRIPTS[self.script].reply
        return [
            self._turn(f"new {step}", reply.text, "CALL", "tool_0", reply.calls[0]) for step in range(STEPS)
        ]

    @cached_property
    def _ending(self):
        return self.form.ending(self._system, self._tools)

    def _turn(self, seed, *reply):
        room = self._turn_size - len(unique(CHAT.turn(*reply, "NONCE")))
        return self.form.turn(*reply, f"NONCE {text(room, seed)}")


class Tiny:
    """One short question, without a session."""

    script, streamed, form, model = "tiny", False, CHAT, "mock"

    def client(self, _):
        template = encode({"model": "mock", "messages": [{"role": "user", "content": "hi NONCE"}]})
        while True:
            yield None, unique(template)
