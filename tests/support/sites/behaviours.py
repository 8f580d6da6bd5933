"""What a simulated site does with a generation. A text, or a callable from the generation to one of these,
is a behaviour too."""

import asyncio
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str = ""
    end: str = "stop"  # or "length", or "filter"
    piece: int = 16  # characters in a delta
    cut_at: float | None = None
    tool: str | None = None  # "code" or "search": one of the site's own, which runs before the text
    unknown: dict | None = None  # the fields of a frame of a new type, which comes before the ending
    late: str = ""  # more text, after the ending


@dataclass(frozen=True)
class Refuse:
    name: str


@dataclass
class Wire:
    """A response, ready to play. `end` is "clean", "cut", "open" (never ends) or "drop" (no byte)."""

    chunks: list
    status: int = 200
    content_type: str | None = None  # None: the site's own for a stream
    headers: dict = field(default_factory=dict)
    end: str = "clean"


@dataclass
class Held:
    behaviour: object
    after: int | None
    released: asyncio.Event = field(default_factory=asyncio.Event)
    reached: asyncio.Event = field(default_factory=asyncio.Event)

    def release(self):
        self.released.set()

    async def wait(self):
        self.reached.set()
        await self.released.wait()


def reply(text, reasoning="", *, end="stop", piece=16, **more):
    """With end="length" the site marks the text as cut, and with "filter" it takes it back."""
    return Reply(text, reasoning, end, piece, **more)


def refuse(name):
    """One of the site's REFUSALS."""
    return Refuse(name)


def full():
    """The site says that the conversation is full."""
    return Refuse("full")


def cut(behaviour="A reply that the stream did not carry to its end.", reasoning="", *, at=0.5):
    """The site finishes the reply and keeps it, but the stream breaks after this part of the text.

    With at=0 not a byte comes, so the reply's id is never told.
    """
    return replace(Reply(behaviour, reasoning) if isinstance(behaviour, str) else behaviour, cut_at=at)


def held(behaviour="A reply that took its time.", *, after=None):
    """The stream stops until `release()`: once it has told the reply's id, or after so many chunks.

    A negative number counts from the end.
    The site has the whole reply in its history by then. `reached` is an asyncio.Event.
    """
    return Held(behaviour, after)


def wire(*chunks, status=200, content_type=None, headers=None, end="clean"):
    """These very bytes."""
    return Wire(list(chunks), status, content_type, headers or {}, end)


def status(code, body=b"", headers=None):
    return Wire([body], code, "text/plain", headers or {})


def drop():
    return Wire([], end="drop")


def next_behaviour(script, default, generation, holds):
    """With functions called and holds opened. Also the innermost hold; each is added to `holds`."""
    behaviour, hold = script.popleft() if script else default, None
    while callable(behaviour) or isinstance(behaviour, Held):
        if isinstance(behaviour, Held):
            holds.append(hold := behaviour)
            behaviour = hold.behaviour
        else:
            behaviour = behaviour(generation)
    return behaviour, hold
