"""The part of a reply's text that may go to the client while the rest is still to come."""

from collections.abc import Callable

from onceway._toolcalls import bare_json
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.finder import Finder
from onceway._toolcalls.watch import Looping, Watcher

__all__ = ["LiveText", "Looping"]

# An envelope is watched chunk by chunk at first, and then in batches, which costs far less.
_EAGER = 8192
_BATCH = 768


class LiveText:
    """Whatever `feed` has returned is a prefix of the text of the reply, if the judge accepts it."""

    def __init__(self, catalogue: Catalogue, *, decode: bool) -> None:
        self._catalogue = catalogue
        self._finder = Finder() if decode else None
        self._watch: Callable[[str], None] | None = None
        self._held: list[str] = []
        self._length = 0  # of the prose so far; or, in an envelope, of what the watcher has yet to see
        self._released = 0
        self._next_look = 0
        self._watched = 0

    def feed(self, chunk: str) -> str:
        """The text that may go out now. Raises Looping if the stream should be cut."""
        if self._watch:
            self._held.append(chunk)
            self._length += len(chunk)
            if self._length >= self._next_look:
                self._hand_over(self._watch)
            return ""
        if self._finder:
            return self._prose(self._finder, chunk)
        if self._released:
            return chunk
        self._held.append(chunk)
        return self._release(sum(map(len, self._held))) if chunk.strip() else ""

    def _prose(self, finder: Finder, chunk: str) -> str:
        opened = finder.feed(chunk)
        caught_up = self._released == self._length > 0
        self._length += len(chunk)
        if caught_up and finder.safe == self._length:
            self._released = self._length
            return chunk
        self._held.append(chunk)
        text = self._release(finder.safe) if finder.safe > self._released and self._begun(finder) else ""
        if opened:
            self._watch = Watcher(opened).feed
            self._held, self._length = [opened.rest], len(opened.rest)
            self._hand_over(self._watch)
        return text

    def _begun(self, finder: Finder) -> bool:
        """Whether the reply is sure to begin with prose: not with blanks alone, nor a bare fence of calls."""
        if self._released:
            return True
        if self._length < self._next_look:
            return False
        text = "".join(self._held)
        self._held = [text]
        self._next_look = self._length + self._length // 8 if self._length > _BATCH else 0
        if not text[: finder.safe].strip():
            return False
        return not (self._catalogue.tools and bare_json.may_become_calls(text, self._catalogue))

    def _release(self, end: int) -> str:
        held, length = "".join(self._held), end - self._released
        self._held = [held[length:]]
        self._released = end
        return held[:length]

    def _hand_over(self, watch: Callable[[str], None]) -> None:
        text = "".join(self._held)
        self._held.clear()
        self._length = 0
        self._watched += len(text)
        self._next_look = _BATCH if self._watched > _EAGER else 0
        watch(text)
