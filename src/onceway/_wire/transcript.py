"""Gather a history that comes in items or blocks into whole messages, as Chat Completions has them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from onceway._core import limits
from onceway._core.messages import Attachment, Call, Message
from onceway._core.wording import figure
from onceway._wire import history
from onceway._wire.fields import Place, invalid

Part = str | Attachment

_SHOWN_BELOW = "[The {kind} follows the results.]"
_FROM_A_RESULT = "From the result of call {call}:"


@dataclass
class _Turn:
    """One reply. A stream may have gone back and forth between its reasoning and its text."""

    place: Place
    text: list[str] = field(default_factory=list)
    reasoning: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    # What others said after its first call.
    notices: list[tuple[Message, Place]] = field(default_factory=list)
    thought_last: bool = False
    gap: str = ""  # what parts its next text from the text so far


class Transcript:
    """`notes` gathers whatever is dropped or rewritten."""

    def __init__(self, notes: set[str]) -> None:
        self.notes = notes
        self._messages: list[Message] = []
        self._places: list[Place] = []
        self._opening: list[Part] = []  # the system prompt
        self._turn: _Turn | None = None
        self._attached: list[Part] = []  # of the results in hand

    def say(self, role: Literal["system", "user"], parts: Sequence[Part], place: Place) -> None:
        if parts and self._turn and self._turn.calls:  # more calls of that batch may follow
            self._turn.notices.append((Message(role, tuple(parts)), place))
            return
        self._settle()
        if role == "system" and not self._messages:  # many chat templates take only one
            self._opening += [part for part in parts if part]
        elif parts:
            self._add(Message(role, tuple(parts)), place)
        else:
            self.drop("a message that has no content")

    def next_message(self) -> None:
        """The assistant's text goes on in a new paragraph, unless it was only reasoning that broke it off."""
        if (turn := self._turn) and turn.text and not turn.thought_last:
            turn.gap = "\n\n"

    def text(self, text: str, place: Place) -> None:
        turn = self._reply(place)
        if text:
            turn.text += [turn.gap, text]
            turn.gap, turn.thought_last = "", False

    def reasoning(self, text: str, place: Place) -> None:
        turn = self._reply(place)
        turn.reasoning.append(text)
        turn.thought_last = True

    def call(self, call: Call, place: Place) -> None:
        turn = self._turn or self._reply(place)
        if not turn.calls:
            turn.place = place
        turn.calls.append(call)

    def result(self, call: str, parts: Sequence[Part], place: Place) -> None:
        """Providers take attachments only from the user, so those of a result follow the batch."""
        self._end_turn()
        if attached := [part for part in parts if not isinstance(part, str)]:
            self._attached += [_FROM_A_RESULT.format(call=call), *attached]
            self.notes.add("moved a tool result's attachments to a user message after the results")
        said = [part if isinstance(part, str) else _SHOWN_BELOW.format(kind=part.kind) for part in parts]
        self._add(Message("tool", tuple(said), call_id=call), place)

    def drop(self, what: str) -> None:
        self.notes.add(f"dropped {what}")

    def messages(self, place: Place) -> tuple[Message, ...]:
        """Raises Stop for a history that is empty, or whose calls and results do not match."""
        self._settle()
        if not self._messages and not self._opening:
            raise invalid(place, "must hold at least one message")
        if len(self._messages) > limits.MESSAGES:
            raise invalid(
                place, f"has more messages than the bridge takes, which is {figure(limits.MESSAGES)}"
            )
        opening = [Message("system", tuple(self._opening))] if self._opening else []
        return (*opening, *history.paired(self._messages, self.notes, self._places))

    def _reply(self, place: Place) -> _Turn:
        if self._turn is None or self._turn.notices:
            self._settle()
            self._turn = _Turn(place)
        return self._turn

    def _settle(self) -> None:
        self._end_turn()
        if self._attached:
            self._add(Message("user", tuple(self._attached)), ())
            self._attached = []

    def _end_turn(self) -> None:
        turn, self._turn = self._turn, None
        if turn is None:
            return
        text, reasoning = "".join(turn.text), "".join(turn.reasoning) if turn.reasoning else None
        if text.strip() or turn.calls:
            self._add(Message("assistant", (text,) if text else (), tuple(turn.calls), reasoning), turn.place)
        else:  # what a client kept of a stream that stopped: no reply is blank
            self.drop("an assistant message that has neither text nor calls")
        for notice in turn.notices:
            self._add(*notice)

    def _add(self, message: Message, place: Place) -> None:
        self._messages.append(message)
        self._places.append(place)


def image(url: str, detail: object = None) -> Attachment:
    """Chat Completions knows only these two levels of detail, besides its default."""
    level = {"detail": detail} if detail in ("low", "high") else {}
    return Attachment("image", {"type": "image_url", "image_url": {"url": url, **level}})


def file(**given: str | None) -> Attachment:
    return Attachment("file", {"type": "file", "file": {name: each for name, each in given.items() if each}})
