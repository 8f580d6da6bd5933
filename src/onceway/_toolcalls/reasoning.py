"""Reasoning that a model writes into its text, between tags.

A call within it is a draft, and is never released. A block at the start of a reply streams as reasoning. If
the first tag is a closer, the template put the opener in the prompt: all before it is reasoning, which stays
in the text since a stream has sent it already, and any drafts there must be well formed and be followed by
calls of the answer's own. Any other closer after an envelope rejects the reply. Elsewhere a tag is prose.
"""

import re

from onceway._core import regex

PAIRS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",
    "<|channel>thought": "<channel|>",
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",
}
TAGS = (*PAIRS, *PAIRS.values())
CLOSER = regex.compile("|".join(map(re.escape, PAIRS.values())))
BLANKS = regex.compile(r"[\s\ufeff]*+")

_LONGEST_TAG = 32


def before_partial(text: str, at: int, tags: tuple[str, ...]) -> int:
    """Where, from `at` on, the end of the text could be the start of one of the tags. Else its end."""
    start = max(at, len(text) - _LONGEST_TAG)
    while (start := text.find(tags[0][0], start)) >= 0:
        if any(tag.startswith(text[start:]) for tag in tags):
            return start
        start += 1
    return len(text)


class Thoughts:
    """Gathers blocks of reasoning, without the blanks at their ends, and with a blank line between."""

    def __init__(self) -> None:
        self.ready: list[str] = []
        self._gap: list[str] = []  # goes out only if more reasoning follows
        self._in_block = False

    def add(self, text: str) -> None:
        if not self._in_block:
            text = text.lstrip()
        if words := text.rstrip():
            self.ready += [*self._gap, words]
            self._gap, self._in_block = [], True
        if len(words) < len(text):
            self._gap.append(text[len(words) :])

    def end_block(self) -> None:
        if self._in_block:
            self._gap, self._in_block = ["\n\n"], False

    def take(self) -> str:
        text = "".join(self.ready)
        self.ready.clear()
        return text


class Lead:
    """What stands before an answer: blocks of reasoning, and a `frame`, which is a tag to be dropped.

    The blocks go to `thoughts`. Without that, they stay in the text. With neither, only blanks stand there.
    """

    def __init__(self, thoughts: Thoughts | None, frame: str | None) -> None:
        self.answer: str | None = None  # once it has begun: as much as has come, with the blanks before it
        self.length = 0  # of all that came before the answer
        self.reasoned = False
        self.trims = False  # the blanks before the answer are next to a tag, and are dropped with it
        self._thoughts, self._frame = thoughts, frame
        self._openers = (*PAIRS, frame) if frame else tuple(PAIRS) if thoughts else ()
        self._closer = ""
        self._blanks: list[str] = []
        self._carry = ""
        self._kept: list[str] = []

    def feed(self, chunk: str, final: bool) -> str:
        """The text that stays."""
        text, at = self._carry + chunk, 0
        self.length += len(chunk)
        more = True
        while more:
            at, more = self._within(text, at, final) if self._closer else self._between(text, at, final)
        self._carry = text[at:]
        kept = "".join(self._kept)
        self._kept.clear()
        return kept

    def _between(self, text: str, at: int, final: bool) -> tuple[int, bool]:
        blanks = BLANKS.match(text, at)
        first = blanks.end() if blanks else at
        self._blanks.append(text[at:first])
        start = text[first : first + _LONGEST_TAG]
        if start.startswith(self._openers):
            opener = next(opener for opener in self._openers if start.startswith(opener))
            self._open(opener)
            return first + len(opener), True
        if not final and (not start or any(opener.startswith(start) for opener in self._openers)):
            return first, False
        self.answer = "".join([*self._blanks, text[first:]])
        self.length -= len(self.answer)
        return len(text), False

    def _open(self, opener: str) -> None:
        if opener == self._frame:
            self.trims = False
        else:
            self._closer, self.reasoned, self.trims = PAIRS[opener], True, self._thoughts is not None
            if not self._thoughts:
                self._kept += [*self._blanks, opener]
        self._blanks.clear()

    def _within(self, text: str, at: int, final: bool) -> tuple[int, bool]:
        closer = self._closer
        end = text.find(closer, at)
        if end < 0:
            end, closer = len(text) if final else before_partial(text, at, (closer,)), ""
        if self._thoughts:
            self._thoughts.add(text[at:end])
        else:
            self._kept.append(text[at:end] + closer)
        if not (closer or final):
            return end, False
        self._closer = ""
        if self._thoughts:
            self._thoughts.end_block()
        return end + len(closer), True
