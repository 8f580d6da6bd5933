"""The script and the record that both stand-ins keep. The behaviours of the sites are theirs too."""

import tempfile
import time
from collections import deque
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

from tests.support.sites.base import ANSWER, Generation
from tests.support.sites.behaviours import Reply, next_behaviour


@dataclass(frozen=True)
class OwnTool:
    pass


@dataclass(frozen=True)
class Lines:
    events: tuple
    exit: int | None
    stderr: str
    log: str


def own_tool():
    """The model calls one of the program's own tools."""
    return OwnTool()


def lines(*events, exit=0, stderr="", log=""):
    """`agy` writes these events (or very bytes) and exits. With exit=None it stays."""
    return Lines(events, exit, stderr, log)


class Scripted:
    """`violations` lists what a sound adapter never causes."""

    kind = "gemini-cli"
    model: str

    def __init__(self, clock=None):
        self.now = clock.now if clock else time.time
        self.generations, self.chats, self.violations = [], [], []
        self.default = ANSWER
        self._script, self._holds = deque(), []

    async def __aenter__(self):
        async with AsyncExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            await self._start(stack)
            stack.callback(lambda: [hold.release() for hold in self._holds])
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *error):
        await self._stack.aclose()

    def script(self, *behaviours):
        """For the next generations, in order. After them, `default` holds."""
        self._script.extend(behaviours)

    def _generate(self, chat, prompt, model):
        """The behaviour for a prompt, and the hold on it, if any."""
        before = chat.generations[-1] if chat.generations else None
        generation = Generation(
            conversation=chat.id,
            parent=before and before.id,
            id=str(len(self.generations) + 1),
            prompt=prompt,
            model=model,
            thinking=False,
            search=False,
            account=chat.account,
            at=self.now(),
            before=before,
        )
        self.generations.append(generation)
        behaviour, hold = next_behaviour(self._script, self.default, generation, self._holds)
        if isinstance(behaviour, str):
            behaviour = Reply(behaviour)
        if isinstance(behaviour, Reply):
            generation.reply = behaviour
            chat.generations.append(generation)
        return behaviour, hold
