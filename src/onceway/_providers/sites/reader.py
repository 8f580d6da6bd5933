"""What the sites' stream parsers share. No I/O, and the same events however the bytes are split."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any

from onceway._core import limits
from onceway._core.events import TOO_LARGE, Event, Finished, Located, Lost, Refused, Retracted
from onceway._core.messages import Reasoning, Text
from onceway._core.prompts import Cursor
from onceway._core.replies import RawReply, Usage
from onceway._providers import http
from onceway._providers.sites import unknown_frames
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.refusals import Recognise, unknown_shape
from onceway._wire.flow import rejoin

NOT_OURS = "the site's answer was not a new reply to this prompt"

# Each rewrite costs the whole text, so this bound keeps a stream's cost linear.
_REWRITTEN = 64 * limits.REPLY_BYTES
_PART = 256  # what walking one part of a reply costs, in characters copied
_SKIPPED_NAMES = 16


class Answer:
    """A reply's text and reasoning, and the events that keep a listener up to date with them."""

    def __init__(self, own_tools: OwnTools | None = None) -> None:
        self.used_tool = False  # the site ran one of its own
        self.misused_tool: str | None = None  # why the reply cannot stand, for what the site ran
        self._own_tools = own_tools or OwnTools()
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._rewritten = 0
        self._sealed: str | None = None
        self._skipped: dict[str, None] = {}

    @property
    def text(self) -> str:
        return "".join(self._text)

    def add(self, piece: str, *, reasoning: bool = False) -> Iterator[Event]:
        if piece:
            (self._reasoning if reasoning else self._text).append(piece)
            yield Reasoning(piece) if reasoning else Text(piece)

    def rewrite(self, text: str, reasoning: str | None = None, *, parts: int = 0) -> Iterator[Event]:
        """The site gave the whole again. Only what is new is announced, so a repeat is no loop."""
        old_text, old_reasoning = self.text, "".join(self._reasoning)
        reasoning = old_reasoning if reasoning is None else reasoning
        self._rewritten += len(text) + len(reasoning) + _PART * parts
        if self._rewritten > _REWRITTEN:
            raise Lost(TOO_LARGE)
        self._text, self._reasoning = [text], [reasoning]
        if reasoning != old_reasoning and reasoning.startswith(old_reasoning):
            yield Reasoning(reasoning[len(old_reasoning) :])
        if not text.startswith(old_text):
            old_text = ""
            yield Retracted()
        if text != old_text:
            yield Text(text[len(old_text) :])

    def seal(self) -> None:
        """The site has said that the text is complete. If it then changes, nobody knows where it ends."""
        if self._sealed is None:
            self._sealed = self.text

    def ran(self, tool: str) -> None:
        """The site ran a tool of its own."""
        self.used_tool = True
        if not (self.misused_tool or self._own_tools.allow(tool)):
            self.misused_tool = f"the site ran its own tool {tool}, which nobody asked for"

    def skip(self, frame: Any, name: str | None = None) -> None:
        """Note a frame of an unknown type. Raises Lost if it may hold text or an error."""
        name = name or (next(iter(frame), "") if isinstance(frame, dict) else "")
        # The second look costs the whole text, but only a frame that is as long can pass it.
        if not (
            unknown_frames.says_nothing(name, frame) or unknown_frames.says_nothing(name, frame, self.text)
        ):
            raise unknown_shape("a frame of an unknown kind that may hold text or an error")
        self.note_skipped(name)

    def note_skipped(self, name: str) -> None:
        if len(self._skipped) < _SKIPPED_NAMES:
            self._skipped[unknown_frames.shown(name)] = None

    def end(self, finish: str, model: str | None = None, usage: Usage | None = None) -> Iterator[Event]:
        """A site's normal end, once its whole body has been read."""
        if self.misused_tool:
            yield from self.withdrawn("site_tool", self.misused_tool, model)
        elif self._sealed is not None and rejoin([self._sealed]) != rejoin(self._text):
            raise unknown_shape("text after the ending")
        else:
            yield self.finished(finish, model, usage)

    def refused(self, refusal: Refused) -> Iterator[Event]:
        yield from self.rewrite("")
        yield refusal

    def withdrawn(self, finish: str, detail: str = "", model: str | None = None) -> Iterator[Event]:
        """An abnormal end, which keeps nothing of what was said."""
        yield from self.rewrite("")
        yield Finished(RawReply.of(finish=finish, detail=detail, model=model))

    def of_other_model(self, model: str | None, asked_for: str, advice: str = "") -> Iterator[Event]:
        """A reply from a model that nobody asked for is never passed off as that of the one asked."""
        detail = f"the site answered with its model {model} in place of {asked_for}{advice}"
        return self.withdrawn("other_model", detail, model)

    def finished(self, finish: str, model: str | None = None, usage: Usage | None = None) -> Finished:
        text, reasoning = rejoin(self._text), rejoin(self._reasoning)
        skipped = tuple(self._skipped)
        return Finished(
            RawReply.of(
                finish=finish, text=text, reasoning=reasoning, model=model, usage=usage, skipped=skipped
            )
        )


class Reader(ABC):
    """Feed it a response's body, then close it. It yields one Finished or Refused, or raises Lost.

    A reply finishes normally only on `close`, since whatever follows the site's ending still counts.
    """

    def __init__(self, recognise: Recognise, own_tools: OwnTools | None) -> None:
        self.done = False
        self.answer = Answer(own_tools)
        self._recognise = recognise
        self._size = 0
        self._head = b""
        self._is_stream: bool | None = None
        self._cursor: Cursor | None = None

    @property
    @abstractmethod
    def ending(self) -> bool:
        """The site has said that the reply is over, so silence from here on ends it."""

    @abstractmethod
    def _feed(self, chunk: bytes) -> Iterator[Event]: ...

    @abstractmethod
    def _close(self) -> Iterator[Event]: ...

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if self.done:
            return
        taken = chunk[: limits.REPLY_BYTES - self._size]
        self._size += len(taken)
        self._head += taken[: http.ERROR_BODY_BYTES - len(self._head)]
        too_large = len(taken) < len(chunk)
        if self._is_stream is None and (taken := taken.lstrip()):
            self._is_stream = taken[:1] not in b"{[<"  # a refusal comes as JSON or as a page
        if self._is_stream:
            yield from self._until_done(self._feed(taken))
        if too_large and not self.done:
            raise Lost(TOO_LARGE)

    def close(self) -> Iterator[Event]:
        if self.done:
            return
        if not self._located_reply and (refusal := self._recognise_head()):
            self.done = True
            yield refusal
        elif self._is_stream is False:
            raise unknown_shape("a document in place of a stream")
        else:
            yield from self._until_done(self._close())

    def read(self, body: bytes) -> list[Event]:
        return [*self.feed(body), *self.close()]

    def _locate(self, cursor: Cursor) -> Iterator[Event]:
        if cursor != self._cursor:
            self._cursor = cursor
            yield Located(cursor)

    @property
    def _located_reply(self) -> bool:
        return self._cursor is not None and self._cursor.message is not None

    def _recognise_head(self) -> Refused | None:
        return None if self.answer.text else self._recognise(self._head, 200)

    def _until_done(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            self.done = isinstance(event, Finished | Refused)
            yield event
            if self.done:
                return
