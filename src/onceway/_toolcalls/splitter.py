"""Splits a reply, as it comes, into its reasoning, its prose, and the envelope that ends the prose.

A whole reply takes the same path as one chunk, so a stream and the verdict on it cannot disagree.
"""

import re
from collections.abc import Callable

from msgspec import Struct

from onceway._core import regex
from onceway._toolcalls import reasoning
from onceway._toolcalls.channels import Channels
from onceway._toolcalls.finder import Closed, Finder, Opened
from onceway._toolcalls.markup import Offer
from onceway._toolcalls.markups import harmony, kimi_k3
from onceway._toolcalls.reasoning import Lead, Thoughts

_NOTHING = regex.compile(r"\A(?!)")


class Reading(Struct, frozen=True, kw_only=True):
    """What to look for in a reply's text."""

    calls: bool = True
    reasoning: bool = True  # else a leading block stays in the text, where it still quotes what it holds
    offer: Offer = Offer()


class Splitter:
    """`feed` returns prose. Once `opened` is set, or that of `channels`, it has nothing more to say."""

    def __init__(self, reading: Reading, *, closed: bool = False) -> None:
        """`closed` says that the text follows a lone closer."""
        self.thoughts = Thoughts()
        self.channels: Channels | None = None
        self.opened: Opened | None = None  # its offset counts from the start of the answer
        self.answer = ""  # as much as had come when it began
        self.reasoned = False
        # While this is set, a chunk in which it finds nothing is prose, and may be given to `skip` instead.
        self.matters: re.Pattern[str] | None = None
        self._reading = reading
        self._closed = closed
        self._start = 0  # where the answer begins, with harmony's bodies joined
        self._harmony_start = 0
        self._length = 0  # of the answer so far
        self.feed: Callable[[str, bool], str]
        self._state: Callable[[str, bool], str]
        self._restart()

    def skip(self, length: int, ending: str) -> None:
        self._released = self._length = self._length + length
        self.finder.skip(length, ending)

    def locate(self, offset: int) -> int:
        """Where a place in the answer lies in the reply."""
        offset += self._start
        return self.in_reply(self.channels.locate(offset - self._harmony_start)) if self.channels else offset

    def in_reply(self, offset: int) -> int:
        """Where a place among harmony's messages lies in the reply."""
        return self._harmony_start + offset

    def _restart(self) -> None:
        reading = self._reading
        self.finder = Finder(reading.offer, tagged=self._closed)
        self._lead = Lead(
            self.thoughts if reading.reasoning else None, kimi_k3.FRAME if reading.calls else None
        )
        self._held: list[str] = []
        self._length = self._released = 0
        self._first = 0  # where its first character that is not a blank lies
        self._enter(self._before_answer)

    def _enter(self, state: Callable[[str, bool], str]) -> None:
        self._state = state
        self.feed = self._in_messages if self.channels else state

    def _in_messages(self, chunk: str, final: bool) -> str:
        assert self.channels
        text = self.channels.feed(chunk, final)
        return self._state(text, final or self.channels.opened is not None)

    def _before_answer(self, chunk: str, final: bool) -> str:
        lead = self._lead
        kept = lead.feed(chunk, final)
        if (answer := lead.answer) is None:
            return kept
        self._start += lead.length
        self.answer, self.reasoned = answer, self.reasoned or lead.reasoned
        blanks = reasoning.BLANKS.match(answer)
        self._first = blanks.end() if blanks else 0
        if self._reading.calls:
            self._enter(self._prose)
            return kept + self._prose(answer, final)
        self._enter(_unchanged)
        self.matters = _NOTHING
        return kept + (answer[self._first :] if lead.trims else answer)

    def _prose(self, chunk: str, final: bool) -> str:
        finder = self.finder
        found = finder.finish(chunk) if final else finder.feed(chunk)
        caught_up = self._released == self._length > 0
        self._length += len(chunk)
        if caught_up and finder.safe == self._length and not found:
            self._released, self.matters = self._length, None if self.channels else finder.matters
            return chunk
        self.matters = None
        self._held.append(chunk)
        # Blanks alone are no prose, if an envelope follows them.
        begun = finder.safe > self._first or (final and not found)
        text = self._release(finder.safe) if begun and finder.safe > self._released else ""
        return text + self._after(found, final) if found else text

    def _release(self, end: int) -> str:
        held, length = "".join(self._held), end - self._released
        text = held[self._first if self._lead.trims and not self._released else 0 : length]
        self._held, self._released = [held[length:]], end
        return text

    def _after(self, found: Opened | Closed, final: bool) -> str:
        finder = self.finder
        if isinstance(found, Closed):
            self._closed = self.reasoned = True
            self._start += finder.safe
            self._restart()
            return self._state(finder.rest, final)
        if found.markup is harmony.MARKUP and found.offset == self._first and not self.channels:
            self.channels = Channels(self.thoughts)
            self._harmony_start = self._start = self._start + found.offset
            self._restart()
            return self.feed(finder.rest, final)
        self.opened = found
        return ""


def _unchanged(chunk: str, _final: bool) -> str:
    return chunk
