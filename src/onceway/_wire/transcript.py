"""Gather a history that comes in items or blocks into whole messages: one for each reply and each result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Literal, NamedTuple

from msgspec import structs

from onceway._core import limits
from onceway._core.errors import Stop
from onceway._core.messages import (
    BRIDGE,
    Attachment,
    Call,
    Content,
    Echo,
    Message,
    Native,
    Opaque,
    Part,
    Reasoning,
    Result,
    Span,
    Text,
)
from onceway._core.wording import figure
from onceway._wire.checkpoints import State
from onceway._wire.fields import Place, invalid
from onceway._wire.history import InTurn, Paired

_SHOWN_BELOW = "[The {kind} follows the results.]"
_FROM_A_RESULT = "From the result of call {call}:"


class Turn:
    """The parts of one reply, whether a client sends it back or a provider gives it."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.has_text = self.has_calls = False
        self.gap = ""  # what parts its next text from the text so far
        self._thought_last = False

    def next_message(self) -> None:
        """The text goes on in a new paragraph, unless it was only reasoning that broke it off."""
        if self.has_text and not self._thought_last:
            self.gap = "\n\n"

    def add(self, part: Part) -> None:
        self.parts.append(
            Text(part.text, part.native, part.text and self.gap) if type(part) is Text else part
        )
        self.note(part)

    def note(self, part: Part) -> None:
        if type(part) is Text and part.text:
            self.has_text, self.gap, self._thought_last = True, "", False
        self._thought_last |= type(part) is Reasoning
        self.has_calls |= type(part) is Call


class _Read(NamedTuple):
    span: Span
    place: Place


@dataclass
class _Reply:
    place: Place
    start: int
    end: int
    turn: Turn = field(default_factory=Turn)
    notices: list[_Read] = field(default_factory=list)  # what others said after its first call


class Transcript(State):
    """Set `entry` to the place of each entry in the client's history, and tell it what that holds.

    `notes` gathers whatever converting drops or rewrites, and `obstacle` is the first thing that it cannot.
    """

    def __init__(self, echo: Echo = Echo.EXACT) -> None:
        self.notes: set[str] = set()
        self.obstacle: Stop | None = None
        self.entry = -1
        self.pairs_loosely = False  # its own provider takes late results, and knows calls that we do not
        self.spare: list[int] = []  # entries that are no message, and hold reasoning that the bridge wrote
        self.has_our_own = False
        self._echo = echo
        self._spans: list[Span] = []
        self._places: list[Place] = []
        self._in_turn = InTurn()
        self._opening: list[Content] = []  # the system prompt
        self._opening_end = 0
        self._system: Span | None = None  # that as a message, once another has followed
        self._reply: _Reply | None = None
        self._attached: list[Content] = []  # of the results in hand
        self._attached_from = self._attached_to = 0

    @property
    def settled(self) -> bool:
        return self._reply is None

    def say(self, role: Literal["system", "user"], parts: Sequence[Content], place: Place) -> None:
        if parts and self._reply and self._reply.turn.has_calls:  # more calls of that batch may follow
            self._reply.notices.append(self._here(Message(role, tuple(parts)), place))
            return
        self._settle()
        if role == "system" and not self._spans:  # many chat templates take only one
            self._opening += [part for part in parts if type(part) is not Text or part.text]
            self._opening_end = self.entry + 1
        elif parts:
            self._append(*self._here(Message(role, tuple(parts)), place))
        else:
            self.drop("a message that has no content")

    def next_message(self) -> None:
        if self._reply:
            self._reply.turn.next_message()

    def add(self, part: Text | Reasoning | Call | Opaque, place: Place) -> None:
        """To the assistant's reply."""
        reply = self._reply
        if reply is None or (reply.notices and type(part) not in (Call, Opaque)):
            self._settle()
            reply = self._reply = _Reply(place, self.entry, self.entry)
        if type(part) is Call and not reply.turn.has_calls:
            reply.place = place
        reply.turn.add(part)
        reply.end = self.entry + 1

    def result(self, result: Result, place: Place) -> None:
        """Most providers take attachments only from the user, so those of a result follow the batch."""
        self._end_reply()
        if attached := [part for part in result.content if type(part) is Attachment]:
            self._attached_from = self._attached_from if self._attached else self.entry
            self._attached_to = self.entry + 1
            self._attached += [Text(_FROM_A_RESULT.format(call=result.call)), *attached]
            self.notes.add("moved a tool result's attachments to a user message after the results")
            said = [
                Text(_SHOWN_BELOW.format(kind=e.kind)) if type(e) is Attachment else e for e in result.content
            ]
            result = structs.replace(result, content=tuple(said), native=None)
        self._append(*self._here(Message("tool", (result,)), place))

    def drop(self, what: str) -> None:
        self.notes.add(f"dropped {what}")

    def bar(self, place: Place, complaint: str) -> None:
        """Only a provider of the client's own wire can take what is there."""
        self.obstacle = self.obstacle or invalid(place, complaint)

    def unknown(self, native: Native, place: Place, complaint: str) -> Attachment:
        self.bar(place, complaint)
        return Attachment("file", native.data, native)

    def finish(self, place: Place) -> tuple[list[Span], list[Message], Paired]:
        """The messages as they were read, with and without their spans. Raises Stop for too many."""
        self._settle()
        spans, places = self._spans, self._places
        if len(spans) > limits.MESSAGES:
            raise invalid(
                place, f"has more messages than the bridge takes, which is {figure(limits.MESSAGES)}"
            )
        if system := self._system if spans else self._system_prompt():
            spans, places = [system, *spans], [place, *places]
        elif not spans:
            self.bar(place, "must hold at least one message")
        messages = list(map(itemgetter(0), spans))
        paired = Paired(messages, self._in_turn.count + bool(system), places)
        if self.pairs_loosely and paired.fault:
            self.obstacle = self.obstacle or paired.fault
            paired.messages, paired.fault, paired.notes = tuple(messages), None, set()
        self.notes |= paired.notes
        return spans, messages, paired

    def _here(self, message: Message, place: Place) -> _Read:
        return _Read((message, self.entry, self.entry + 1), place)

    def _append(self, span: Span, place: Place) -> None:
        if not self._spans:
            self._system = self._system_prompt()
        self._spans.append(span)
        self._places.append(place)
        self._in_turn.add(message := span[0])
        for part in message.parts:
            if part.native and part.native.issuer == BRIDGE:
                self.has_our_own = True

    def _system_prompt(self) -> Span | None:
        return (Message("system", tuple(self._opening)), 0, self._opening_end) if self._opening else None

    def _settle(self) -> None:
        self._end_reply()
        if self._attached:
            said = Message("user", tuple(self._attached))
            self._append((said, self._attached_from, self._attached_to), ())
            self._attached = []

    def _end_reply(self) -> None:
        reply, self._reply = self._reply, None
        if reply is None:
            return
        message = Message(
            "assistant", tuple(reply.turn.parts), echo=self._echo if reply.turn.has_calls else Echo.EXACT
        )
        if reply.turn.has_calls or message.text.strip():
            self._append((message, reply.start, reply.end), reply.place)
        elif any(type(part) is not Opaque for part in message.parts):
            # What a client kept of a stream that stopped.
            self.drop("an assistant message that has neither text nor calls")
            if any(part.native and part.native.issuer == BRIDGE for part in message.parts):
                self.spare += range(reply.start, reply.end)
        for notice in reply.notices:
            self._append(*notice)
