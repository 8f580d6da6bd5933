"""Gather a history that comes in items or blocks into whole messages: one for each reply and each result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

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
from onceway._wire.fields import Place, invalid
from onceway._wire.history import Paired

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


@dataclass
class _Read:
    message: Message
    place: Place
    start: int
    end: int


@dataclass
class _Reply:
    place: Place
    start: int
    end: int
    turn: Turn = field(default_factory=Turn)
    notices: list[_Read] = field(default_factory=list)  # what others said after its first call


class Transcript:
    """Set `entry` to the place of each entry in the client's history, and tell it what that holds.

    `notes` gathers whatever converting drops or rewrites, and `obstacle` is the first thing that it cannot.
    """

    def __init__(self, notes: set[str]) -> None:
        self.notes = notes
        self.obstacle: Stop | None = None
        self.entry = -1
        self.pairs_loosely = False  # its own provider takes late results, and knows calls that we do not
        self.spare: list[int] = []  # entries that are no message, and hold reasoning that the bridge wrote
        self._read: list[_Read] = []
        self._opening: list[Content] = []  # the system prompt
        self._opening_end = 0
        self._reply: _Reply | None = None
        self._attached: list[Content] = []  # of the results in hand
        self._attached_from = self._attached_to = 0

    def say(self, role: Literal["system", "user"], parts: Sequence[Content], place: Place) -> None:
        if parts and self._reply and self._reply.turn.has_calls:  # more calls of that batch may follow
            self._reply.notices.append(self._here(Message(role, tuple(parts)), place))
            return
        self._settle()
        if role == "system" and not self._read:  # many chat templates take only one
            self._opening += [part for part in parts if type(part) is not Text or part.text]
            self._opening_end = self.entry + 1
        elif parts:
            self._read.append(self._here(Message(role, tuple(parts)), place))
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
        self._read.append(self._here(Message("tool", (result,)), place))

    def drop(self, what: str) -> None:
        self.notes.add(f"dropped {what}")

    def bar(self, place: Place, complaint: str) -> None:
        """Only a provider of the client's own wire can take what is there."""
        self.obstacle = self.obstacle or invalid(place, complaint)

    def unknown(self, native: Native, place: Place, complaint: str) -> Attachment:
        self.bar(place, complaint)
        return Attachment("file", native.data, native)

    def finish(self, place: Place, *, echo: Echo = Echo.EXACT) -> tuple[list[Span], Paired]:
        """Raises Stop for a history that is too long."""
        self._settle()
        read = self._read
        if len(read) > limits.MESSAGES:
            raise invalid(
                place, f"has more messages than the bridge takes, which is {figure(limits.MESSAGES)}"
            )
        if self._opening:
            read.insert(0, _Read(Message("system", tuple(self._opening)), place, 0, self._opening_end))
        elif not read:
            self.bar(place, "must hold at least one message")
        for each in read:
            if echo and each.message.calls:
                each.message = structs.replace(each.message, echo=echo)
        paired = Paired([each.message for each in read], [each.place for each in read])
        if self.pairs_loosely and paired.fault:
            self.obstacle = self.obstacle or paired.fault
            paired.messages, paired.fault, paired.notes = tuple([each.message for each in read]), None, set()
        self.notes |= paired.notes
        return [(each.message, each.start, each.end) for each in read], paired

    def _here(self, message: Message, place: Place) -> _Read:
        return _Read(message, place, self.entry, self.entry + 1)

    def _settle(self) -> None:
        self._end_reply()
        if self._attached:
            said = Message("user", tuple(self._attached))
            self._read.append(_Read(said, (), self._attached_from, self._attached_to))
            self._attached = []

    def _end_reply(self) -> None:
        reply, self._reply = self._reply, None
        if reply is None:
            return
        message = Message("assistant", tuple(reply.turn.parts))
        if reply.turn.has_calls or message.text.strip():
            self._read.append(_Read(message, reply.place, reply.start, reply.end))
        elif any(type(part) is not Opaque for part in message.parts):
            # What a client kept of a stream that stopped.
            self.drop("an assistant message that has neither text nor calls")
            if any(part.native and part.native.issuer == BRIDGE for part in message.parts):
                self.spare += range(reply.start, reply.end)
        self._read += reply.notices
