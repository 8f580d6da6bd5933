"""Drive a site's adapter without the engine."""

from contextlib import asynccontextmanager
from dataclasses import dataclass

import msgspec
from hypothesis import strategies as st

from onceway._app import kinds
from onceway._core.events import Finished, Located, Lost, Refused, Retracted
from onceway._core.messages import Text
from onceway._core.options import of_terms
from onceway._core.prompts import Prompt
from onceway._providers.protocol import Context
from onceway._providers.sites.adapter import as_sent
from tests.support.clock import FakeClock
from tests.support.messages import message_of

NAME = "mine"
ANY_JSON = st.recursive(
    st.sampled_from([None, True, 0, -1, 1.5, "", "a", "RESPONSE", "answer", "assistant"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["p", "o", "v", "type", "content", "response", "delta"]), inner, max_size=3
        )
    ),
    max_leaves=5,
)


class FakeGate:
    """`calls` has each thing that was asked of it, with the number of requests that the site had by then."""

    def __init__(self, site=None, stop_at=None, stop=None):
        self.calls, self.recorded, self.body = [], b"", None
        self._site, self._stop_at, self._stop = site, stop_at, stop

    async def spend(self, call):
        if len(self.calls) == self._stop_at:
            raise self._stop
        self.calls.append((call, len(self._site.requests) if self._site else None))

    async def send(self, body, notes=()):
        await self.spend("send")
        self.body = body

    def record(self, data):
        self.recorded += data


@dataclass
class Turn:
    """One generation's events. `outcome` is the Raw, the Refused or the Lost."""

    prompt: Prompt | None
    events: list
    outcome: object
    gate: FakeGate | None = None

    @property
    def cursor(self):
        return next((each.cursor for each in reversed(self.events) if isinstance(each, Located)), None)

    @property
    def standing(self):
        """The text that a listener holds at the end."""
        text = ""
        for each in self.events:
            text = "" if isinstance(each, Retracted) else text + each.text if isinstance(each, Text) else text
        return text

    @property
    def sent(self):
        return msgspec.structs.replace(as_sent(self.prompt, self.prompt.cursor), located=self.cursor)


def outcome_of(events):
    assert [each for each in events if isinstance(each, Finished | Refused)] == list(events[-1:]) != []
    return events[-1].raw if isinstance(events[-1], Finished) else events[-1]


def parse(reader, *chunks):
    events = []
    try:
        for chunk in chunks:
            for each in reader.feed(chunk):
                events.append(each)
        for each in reader.close():
            events.append(each)
    except Lost as lost:
        return Turn(None, events, lost)
    return Turn(None, events, outcome_of(events))


def read_both_ways(new_reader, data):
    """Whole and byte by byte, which must come to the same."""
    whole, bytewise = parse(new_reader(), data), parse(new_reader(), *(bytes([byte]) for byte in data))
    assert repr(whole) == repr(bytewise)
    return whole


class Driver:
    def __init__(self, provider, site, clock):
        self.provider, self.site, self.clock = provider, site, clock

    def prompt(self, text="Hello", cursor=None, model=None, tools=False, **options):
        message = message_of("user", (text,))
        return Prompt(
            model=model or self.site.model,
            messages=(message,),
            cursor=cursor,
            options=of_terms(options),
            tools_in_text=tools,
        )

    async def ask(self, *arguments, gate=None, **options):
        prompt, gate, events = self.prompt(*arguments, **options), gate or FakeGate(self.site), []
        try:
            async for each in self.provider.generate(prompt, gate):
                events.append(each)
        except Lost as lost:
            return Turn(prompt, events, lost, gate)
        return Turn(prompt, events, outcome_of(events), gate)


def configure(home, site, more=""):
    table = f'[providers.{NAME}]\nkind = "{site.kind}"\nbase_url = "{site.origin}"\n{more}\n'
    (home / "config.toml").write_text(table)
    return home


def settings_of(kind, **table):
    return msgspec.convert({"kind": kind, **table}, kinds.settings_of(kind))


@asynccontextmanager
async def driving(site, home, clock=None, **table):
    context = Context(name=NAME, home=home, env={}, clock=clock or FakeClock())
    provider = kinds.build(settings_of(site.kind, **{"base_url": site.origin, **table}), context)
    await provider.start()
    try:
        yield Driver(provider, site, context.clock)
    finally:
        await provider.close()
