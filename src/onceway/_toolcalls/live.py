"""The part of a reply's text that may go to the client while the rest is still to come."""

import re

from onceway._toolcalls import endings
from onceway._toolcalls.loops import Looping
from onceway._toolcalls.markup import Markup
from onceway._toolcalls.splitter import Reading, Splitter
from onceway._toolcalls.watch import Watcher

__all__ = ["LiveText", "Looping"]

# An envelope is watched chunk by chunk at first, and then in batches, which costs far less.
_EAGER = 8192
_BATCH = 768


class LiveText:
    """If the judge accepts the reply, its text and its reasoning begin with what this has returned."""

    def __init__(self, reading: Reading) -> None:
        self._offer = reading.offer
        self._decodes = reading.calls
        self._splitter = Splitter(reading)
        self._thoughts = self._splitter.thoughts
        self._ending = ""  # prose that may turn out to be a token that ends it
        self._matters: re.Pattern[str] | None = None  # most chunks hold nothing that does, and pass at once
        self._passed = 0
        self._last = ""
        self._watcher: Watcher | None = None
        self._held: list[str] = []  # what the watcher has yet to see
        self._length = 0
        self._next_look = 0
        self._watched = 0

    def feed(self, chunk: str) -> str:
        """The text that may go out now. Raises Looping if the stream should be cut."""
        if self._matters and not self._matters.search(chunk):
            self._passed += len(chunk)
            self._last = chunk or self._last
            return chunk
        splitter = self._splitter
        if self._watcher:
            if splitter.channels and splitter.opened:
                chunk = splitter.channels.feed(chunk)
            self._held.append(chunk)
            self._length += len(chunk)
            if self._length >= self._next_look:
                self._hand_over(self._watcher)
            return ""
        if self._passed:
            splitter.skip(self._passed, self._last)
            self._passed = 0
        text = splitter.feed(chunk, False)
        if self._ending or ("<" in text and self._decodes and ("<|" in text or text[-1] == "<")):
            text = self._ending + text
            end = endings.certain(text)
            text, self._ending = text[:end], text[end:]
        self._matters = None if self._ending else splitter.matters
        if splitter.opened:
            self._watch(splitter.opened.markup, splitter.finder.rest)
        elif splitter.channels and splitter.channels.opened:
            self._watch(splitter.channels.opened.markup, splitter.channels.rest)
        return text

    def reasoning(self) -> str:
        """The reasoning that was split off since the last call. It goes before the text just returned."""
        return self._thoughts.take() if self._thoughts.ready else ""

    def _watch(self, markup: Markup, rest: str) -> None:
        self._watcher, self._held = Watcher(markup, self._offer), [rest]
        self._hand_over(self._watcher)

    def _hand_over(self, watcher: Watcher) -> None:
        text = "".join(self._held)
        self._held.clear()
        self._length = 0
        self._watched += len(text)
        self._next_look = _BATCH if self._watched > _EAGER else 0
        watcher.feed(text)
