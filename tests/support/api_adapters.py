"""Drive a provider's adapter without the engine."""

from contextlib import asynccontextmanager
from pathlib import Path

import msgspec

from onceway._core.events import Finished, Refused
from onceway._core.messages import Tool
from onceway._core.options import of_terms
from onceway._core.prompts import Prompt
from onceway._providers.api.deepseek import DeepSeekSender
from onceway._providers.api.endpoint import Endpoint
from onceway._providers.protocol import Context
from onceway._wire import chat
from tests.support.clock import FakeClock
from tests.support.messages import message_of

READ = Tool("read", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})


class FakeGate:
    def __init__(self, stop=None):
        self.sent, self.notes, self.recorded = [], [], b""
        self._stop = stop

    async def spend(self, call):
        raise AssertionError("an API has no counted side calls")

    async def send(self, body, notes=()):
        if self._stop:
            raise self._stop
        self.sent.append(body)
        self.notes += notes

    def record(self, data):
        self.recorded += data


def user(text="Hello"):
    return message_of("user", (text,))


def prompt(*messages, model="m1", **fields):
    options = of_terms(fields.pop("options", {}))
    return Prompt(model=model, messages=messages or (user(),), options=options, **fields)


@asynccontextmanager
async def started(module, env=None, clock=None, **settings):
    context = Context(name="work", home=Path("home"), env=env or {}, clock=clock or FakeClock())
    provider = module.build(msgspec.convert({"kind": "openai", **settings}, module.Settings), context)
    try:
        await provider.start()
        yield provider
    finally:
        await provider.close()


async def events_of(provider, asked=None, gate=None):
    events = [event async for event in provider.generate(asked or prompt(), gate or FakeGate())]
    assert [event for event in events if isinstance(event, Finished | Refused)] == events[-1:]
    return events


async def outcome(provider, asked=None, gate=None):
    """The Raw reply, or the Refused."""
    last = (await events_of(provider, asked, gate))[-1]
    return last.raw if isinstance(last, Finished) else last


def for_deepseek(asked):
    """What DeepSeek's API would be sent."""
    context = Context(name="official", home=Path(), env={}, clock=FakeClock())
    endpoint = Endpoint(context, chat.API, "", key_env=None, headers={}, proxy=None)
    return DeepSeekSender(endpoint, "", "", context.name, lenient=True).compose(asked)
