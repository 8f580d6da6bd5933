"""A bridge in miniature round the planner: a store of accepted steps, and a site with message trees."""

import itertools
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import structs

from onceway._conversations import (
    Draft,
    Extend,
    Known,
    Link,
    NeedsArchive,
    Open,
    Rebuild,
    Site,
    link_after,
    marks,
    plan,
    rebuild_text,
)
from onceway._core import jsonio, keys, wording
from onceway._core.messages import Call, Message, Request, Tool
from onceway._core.replies import Reply
from tests.support.messages import message_of

READ = Tool("read", "Reads a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
BASH = Tool("bash", "Runs a command.", {"type": "object", "properties": {"command": {"type": "string"}}})
ARCHIVE = "/archives/history.json"


def system(text):
    return message_of("system", (text,))


def user(text):
    return message_of("user", (text,))


def assistant(text="", *calls):
    return message_of("assistant", (text,) if text else (), calls)


def result(call, text):
    return message_of("tool", (text,), call_id=call.id)


def request(*messages, tools=(READ,), **fields):
    return Request(model="m", messages=messages, tools=tools, **fields)


def site(**changes):
    return structs.replace(Site("ann", "m", True, "dsml", 128 * 1024, 1_000_000), **changes)


@dataclass(eq=False, repr=False)
class Generation:
    conversation: str
    message: str
    parent: "Generation | None"
    prompt: str
    reply: Message
    session: str | None
    link: Link | None = None  # None: the reply was rejected or lost
    delivered: bool = False
    later: list = field(default_factory=list)  # the generations that followed it in its conversation

    @cached_property
    def mark(self):
        return keys.mark(self.reply)

    def thread(self):
        """What the model could see when it gave this reply, oldest first."""
        return [*(self.parent.thread() if self.parent else ()), self]


class World:
    def __init__(self, **settings):
        self.site = site(**settings)
        self.generations = []
        self.full = set()
        self.steps_per_mark = None
        self._ids = itertools.count()

    @property
    def last(self):
        return self.generations[-1]

    def call(self, name="read", arguments=None):
        number = next(self._ids)
        return Call(f"call_{number}", name, arguments or f'{{"path": "file{number}"}}')

    def plan(self, asked):
        known = []
        for mark in dict.fromkeys(marks(asked)):
            steps = [self._known(g, mark, asked) for g in self.generations if g.link and g.mark == mark]
            known += steps[-self.steps_per_mark :] if self.steps_per_mark else steps
        planned = plan(asked, known, self.site)
        assert planned == plan(asked, known[::-1], self.site)
        assert wording.is_neutral(planned.why)
        return planned

    def answer(self, asked, reply, *, accepted=True, delivered=True, planned=None):
        """Run one step as the engine does, and return its plan."""
        planned = planned or self.plan(asked)
        assert isinstance(planned, Open | Extend | Rebuild), planned
        text = self._text(asked, planned)
        parent = self._parent(planned.link) if isinstance(planned, Extend) else None
        conversation = parent.conversation if parent else f"chat{next(self._ids)}"
        new = Generation(conversation, f"m{next(self._ids)}", parent, text, reply, asked.session)
        if accepted:
            draft = jsonio.load(jsonio.dumps(link_after(asked, planned, self.site, text)), Draft)
            given = Reply.of(
                finish="tool_calls" if reply.calls else "stop", text=reply.text, calls=reply.calls
            )
            new.link = jsonio.load(jsonio.dumps(draft.close(conversation, new.message, given)), Link)
            new.delivered = delivered
        for earlier in self.generations:
            if earlier.conversation == conversation:
                earlier.later.append(new)
        self.generations.append(new)
        return planned

    def work(self, history, steps, text="result {}".format, **fields):
        """The history after `steps` more calls and their results."""
        history = list(history)
        for _ in range(steps):
            call = self.call()
            self.answer(request(*history, **fields), assistant("", call))
            history += [assistant("", call), result(call, text(call.id))]
        return history

    def chat(self, history, *texts, **fields):
        """The history after the replies and user messages that `texts` give in turn."""
        history = list(history)
        for reply, said in zip(texts[::2], texts[1::2], strict=True):
            self.answer(request(*history, **fields), assistant(reply))
            history += [assistant(reply), user(said)]
        return history

    def _text(self, asked, planned):
        if not isinstance(planned, Rebuild):
            return planned.text
        text = rebuild_text(asked, self.site, None)
        return rebuild_text(asked, self.site, ARCHIVE) if isinstance(text, NeedsArchive) else text

    def _parent(self, link):
        within = [g for g in self.generations if g.conversation == link.conversation]
        return next(g for g in within if g.message == link.message) if self.site.branches else within[-1]

    def _known(self, step, mark, asked):
        return Known(
            step.link,
            mark,
            delivered=step.delivered,
            superseded=bool(step.later),
            superseded_by_delivered=any(later.delivered for later in step.later),
            full=step.conversation in self.full,
            same_session=asked.session is not None and step.session == asked.session,
        )
