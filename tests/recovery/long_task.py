"""A task of many tool steps, on a provider that meets some of them with a fault."""

import asyncio
import itertools
import re
from collections import Counter
from dataclasses import dataclass

from tests.support.connected import is_step
from tests.support.upstream import SSE, Plan, chunk, cut, drop, early_end, event, held, say, status

DONE = "Every step is done."
_COMMAND = re.compile(r"echo (\d+) >> ran\.txt")
_SEEN = 0.2  # seconds in which the client gets what the provider has written so far


@dataclass(frozen=True)
class Step:
    number: int
    call: tuple

    @property
    def text(self):
        return f"Step {self.number} is next."

    @property
    def reasoning(self):
        return f"On to {self.number}."

    def reply(self, how=say, **changes):
        return how(**{"text": self.text, "calls": [self.call], "reasoning": self.reasoning} | changes)

    def begun(self, *more, **options):
        """A stream with the reasoning and half of the text, and then these events."""
        deltas = ({"role": "assistant", "reasoning_content": self.reasoning}, {"content": self.text[:6]})
        return Plan([*map(chunk, deltas), *more], SSE, pause=_SEEN / 2, **options)


@dataclass(frozen=True)
class Fault:
    state: str  # of its attempt in the journal
    play: object  # from a Step to the provider's behaviour
    kills: bool = False  # the bridge, once that behaviour is held


_ERROR = event({"error": {"message": "The engine fell over.", "type": "server_error"}})
_COMMENT = b": thinking\n\n"
SLIP = "a schema slip"
FAULTS = {
    "500": Fault("unknown", lambda step: status(500)),
    "502": Fault("unknown", lambda step: status(502)),
    "429": Fault("refused", lambda step: status(429)),
    "503": Fault("refused", lambda step: status(503)),
    "529": Fault("refused", lambda step: status(529)),
    "a drop before the first byte": Fault("unknown", lambda step: drop()),
    "a drop in text": Fault("unknown", lambda step: step.begun(_COMMENT, end="cut")),
    "a drop in a call": Fault("unknown", lambda step: step.reply(cut)),
    "an error event": Fault("rejected", lambda step: step.begun(_ERROR)),
    "silence in text": Fault("unknown", lambda step: held(step.begun(), after=2)),
    "broken arguments": Fault(
        "rejected", lambda step: step.reply(calls=[(step.call[0], "{oops")], reasoning="")
    ),
    SLIP: Fault("accepted", lambda step: step.reply(calls=[(step.call[0], {"wrong": True})])),
    "a kill in text": Fault("unknown", lambda step: held(step.begun(), after=2), kills=True),
}
RARER_FAULTS = {
    "408": Fault("unknown", lambda step: status(408)),
    "a clean end with no finish": Fault("unknown", lambda step: step.reply(early_end)),
    "silence before the first byte": Fault("unknown", lambda step: held(drop())),
    "a kill before the first byte": Fault("unknown", lambda step: held(drop()), kills=True),
}


class LongTask:
    """The model goes by the history alone, so a reply that is lost or doubled on the way shows."""

    def __init__(self, world, upstream, agent, *, steps, every, faults):
        self.world, self.upstream, self.agent, self.steps, self.faults = world, upstream, agent, steps, faults
        self.planned = dict(zip(range(every, steps + 1, every), itertools.cycle(faults)))
        self.sends, self.titles, self._history = Counter(), 0, []
        self._kills = []
        upstream.default = self._answer

    async def run(self, patience):
        run = await self.agent.run("Do every step.", patience=patience)
        await asyncio.gather(*self._kills)
        return run

    @property
    def ran(self):
        return list(map(int, (self.agent.workspace / "ran.txt").read_text().split()))

    @property
    def said(self):
        """The reasoning and the text of each reply.

        Of one that it dropped, OpenCode keeps a message with neither text nor calls, as it does direct.
        """
        replies = [each for each in self._history if each["content"] or each.get("tool_calls")]
        return [(each.get("reasoning_content"), each["content"]) for each in replies]

    def step(self, number):
        return Step(number, self.agent.shell(f"echo {number} >> ran.txt"))

    def _answer(self, body):
        self.upstream.requests.clear()  # a thousand whole histories would fill the memory
        self.upstream.bodies.clear()
        if not is_step(body):
            self.titles += 1
            return say("A long task")
        self._history = [message for message in body["messages"] if message["role"] == "assistant"]
        calls = (call for message in reversed(self._history) for call in message.get("tool_calls", ()))
        ran = (_COMMAND.search(call["function"]["arguments"]) for call in calls)
        number = next((int(found[1]) for found in ran if found), 0) + 1
        self.sends[number] += 1
        if number > self.steps:
            return say(DONE)
        if number not in self.planned or self.sends[number] > 1:
            return self.step(number).reply()
        fault = self.faults[self.planned[number]]
        behaviour = fault.play(self.step(number))
        if fault.kills:
            self._kills.append(asyncio.create_task(self._kill(behaviour)))
        return behaviour

    async def _kill(self, behaviour):
        await behaviour.reached.wait()
        await asyncio.sleep(_SEEN)
        await self.world.kill_and_restart()
