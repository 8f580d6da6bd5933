"""Watches a reply, from its first envelope on, for a model that has begun to loop. Memory is bounded.

Each stage takes text and returns None while it wants more, or else what is left for the next stage.
"""

from onceway._core import regex
from onceway._toolcalls import loops
from onceway._toolcalls.finder import Closed, Finder, Opened
from onceway._toolcalls.markup import Markup, Offer
from onceway._toolcalls.markups import kimi_k3
from onceway._toolcalls.reasoning import Lead
from onceway._toolcalls.tokens import ANY_CLOSER

_SLICE = 4096
_LONGEST_WAIT = 4096

_CLOSER = regex.compile(rf"\s*+(?:{ANY_CLOSER}|(```++|~~~++)(?=\s|(<)))")
_UNFINISHED_CLOSER = regex.compile(
    r"\s*+(<[^<>\n]{0,41}|<\|close\|>[a-z]{0,8}(?:<[^<>\n]{0,5})?|[`~]{1,32})?\Z"
)


class Watcher:
    """Follows a reply through its first envelope, and any prose and envelopes after it."""

    def __init__(self, markup: Markup, offer: Offer) -> None:
        self._markup, self._offer = markup, offer
        self._stage: loops.Watch | _Trail | Lead | Finder | None = markup.watch()

    def feed(self, text: str) -> None:
        for start in range(0, len(text), _SLICE):  # so that handing on what is left stays cheap
            rest: str | None = text[start : start + _SLICE]
            while rest is not None:
                rest = self._advance(rest)

    def _advance(self, text: str) -> str | None:
        stage = self._stage
        if stage is None:  # what followed an envelope stayed in doubt too long to keep
            return None
        if isinstance(stage, Finder):
            return self._prose(stage, text)
        if isinstance(stage, Lead):
            stage.feed(text, False)
            if stage.answer is not None:
                self._stage = Finder(self._offer, tagged=True, short_wait=_LONGEST_WAIT)
            return stage.answer
        rest = stage.feed(text)
        if rest is None:
            return None
        if not isinstance(stage, _Trail):
            self._stage = _Trail(owed=stage.owes_closer, fenced=bool(self._markup.fence))
        elif self._markup.only_calls:
            self._stage = self._markup.watch()
        else:
            self._stage = Finder(self._offer, after_envelope=True, short_wait=_LONGEST_WAIT)
        return rest

    def _prose(self, finder: Finder, text: str) -> str | None:
        match finder.feed(text):
            case Opened(markup):
                self._markup, self._stage = markup, markup.watch()
            case Closed():
                self._stage = Lead(None, kimi_k3.FRAME)
            case _:
                self._stage = finder if finder.waiting <= _LONGEST_WAIT else None
                return None
        return finder.rest


def is_loop(markup: Markup, text: str, offer: Offer) -> bool:
    """`text` is a reply from the opener of an envelope on."""
    try:
        Watcher(markup, offer).feed(text)
    except loops.Looping:
        return True
    return False


class _Trail:
    """Among the closers that follow an envelope."""

    def __init__(self, *, owed: bool, fenced: bool) -> None:
        self._extra = -owed
        self._fenced = fenced
        self._carry = ""

    def feed(self, text: str) -> str | None:
        text, at = self._carry + text, 0
        while (closer := _CLOSER.match(text, at)) and (self._fenced or not closer[1] or closer[2]):
            self._fenced = self._fenced and not closer[1]
            self._extra, at = loops.one_more(self._extra), closer.end()
        if not _UNFINISHED_CLOSER.match(text, at):
            return text[at:]
        self._carry = text[max(at, len(text) - loops.LONGEST_TAG) :]
        return None
