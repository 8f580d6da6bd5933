"""Finds where an envelope opens in prose, passing over whatever Markdown quotes.

The answer is the same however the text is cut into chunks: where the next characters could change it,
the finder waits for them.
"""

import re
from collections.abc import Callable

from msgspec import Struct

from onceway._toolcalls import markups
from onceway._toolcalls.markup import Markup

_OPENINGS = [(markup, opening) for markup in markups.ALL for opening in markup.openings]
OPENERS = {
    opener: [(markup, candidate) for markup, candidate in _OPENINGS if opener in candidate.openers]
    for _, opening in _OPENINGS
    for opener in opening.openers
}
CLOSERS = sorted({closer for markup in markups.ALL for closer in markup.closers})
ANY_CLOSER = "|".join([*map(re.escape, CLOSERS), r"[}\]]"])
FENCES = {markup.fence: markup for markup in markups.ALL if markup.fence}
PARTIAL_OPENERS = frozenset(opener[:length] for opener in OPENERS for length in range(1, len(opener)))
_LONGEST_OPENER = max(map(len, OPENERS))

_EVENT = re.compile("|".join(["\n", "``*", *map(re.escape, [*OPENERS, *CLOSERS])]))
_NOT_PLAIN = re.compile(f"[\n`{re.escape(''.join(sorted({opener[0] for opener in OPENERS})))}]")
_LIST = r"(?:(?:[-*+]|\d{1,9}[.)])[ \t]{1,4}+){0,8}+"
_LINE = re.compile(rf"([ \t]*+)({_LIST})(?:(\r?\n)|(>)|(`{{3,}}+|~{{3,}}+)([^\n]*+))?")
_UNFINISHED_LINE = re.compile(rf"[ \t]*+{_LIST}(?:[-*+\r]|\d{{1,9}}[.)]?|``?|~~?|(?:```|~~~)[^\n]*+)?\Z")
_FENCE_END = re.compile(r"\n([ \t]*+)(`{3,}+|~{3,}+)[ \t\r]*+(?=\n)")
_UNFINISHED_FENCE_END = re.compile(r"\n[ \t]*+[`~]*+[ \t\r]*+\Z")
_INFO = re.compile(r"[ \t]*+(\w++)[ \t\r]*+(?:\Z|[\[{])")
# One word and one tag: as far as a markup may look to tell a call from a mention.
_UNDECIDED = re.compile(r"\s*+[\w.:/-]*+>?\s*+(?:<[^<>\n]{0,40}+>?|\[\w{0,10}+\]?)?\s*+\Z")
_AFTER_CALL = re.compile(r"[ \t\r]*+(?:[\n<]|\Z)")
_SPAN_EVENT = re.compile(r"``*|\n[ \t\r]*+\n")
_LEADING = re.compile(r"[\s\ufeff]*+")
_MOST_OPEN_SPANS = 16


class Opened(Struct, frozen=True):
    markup: Markup
    offset: int
    rest: str  # the text from the opener on, as far as it has come
    loose: int | None  # where a call ends before it that nothing opened
    stray: int  # the length of a run of backticks before the opener that nothing had closed


class Finder:
    """`feed` and `finish` return the envelope, once. Until then, the text before `safe` is prose."""

    def __init__(self, *, after_envelope: bool = False, short_wait: int = 256) -> None:
        self.safe = 0
        self.loose: int | None = None  # in a text given whole, the end of a call that nothing opened
        self._state: Callable[[], bool] = self._prose if after_envelope else self._start
        self._text = ""
        self._base = 0  # where _text lies in the reply
        self._at = 0
        self._queued: list[str] = []
        self._queued_length = 0
        self._short_wait = short_wait
        self._final = False
        self._quoted = False  # whether what is left to scan is sure not to begin an envelope
        self._opened: Opened | None = None
        self._line_start = -1  # where this line's first character that is not a space lies
        self._in_paragraph = after_envelope  # if so, an indented line goes on with it, and is not code
        self._margins: list[int] = []  # the columns at which the text of the open list items begins
        self._fence = ""
        self._fence_indent = 0
        self._spans: list[int] = []  # lengths of the runs of backticks that may have begun inline code
        self._span_start = 0
        self._plain = after_envelope

    def feed(self, chunk: str) -> Opened | None:
        if self._plain and not _NOT_PLAIN.search(chunk) and not chunk.endswith("\\"):
            self._base += len(chunk)
            self.safe = self._base
            return None
        self._queued.append(chunk)
        self._queued_length += len(chunk)
        # A long wait is looked at again only when it has grown by a share, which keeps the work linear.
        if len(self._text) > self._short_wait and self._queued_length * 8 < len(self._text):
            return None
        return self._scan()

    @property
    def waiting(self) -> int:
        """How many characters are held until more text decides what they are."""
        return len(self._text) + self._queued_length

    def finish(self, chunk: str = "") -> Opened | None:
        self._final = True
        self._queued.append(chunk)
        return self._scan()

    def _scan(self) -> Opened | None:
        self._text += "".join(self._queued)
        self._queued.clear()
        self._queued_length = 0
        self._quoted = False
        while self._state():
            pass
        if self._opened:
            self.safe = self._opened.offset
            return self._opened
        self._base += self._at
        self._text, self._at = self._text[self._at :], 0
        self._plain = not self._text and self._state == self._prose
        doubt = None if self._quoted else _NOT_PLAIN.search(self._text.replace("\n", " ").replace("~", "`"))
        self.safe = max(self.safe, self._base + (doubt.start() if doubt else len(self._text)))
        return None

    # Each state scans on from _at, and returns whether there is more to do.

    def _start(self) -> bool:
        leading = _LEADING.match(self._text)
        first = leading.end() if leading else 0
        if self._text.startswith("<think>", first):
            return self._go(self._think, first)
        if not self._final and "<think>".startswith(self._text[first : first + 7]):
            return False
        return self._go(self._line, int(self._text.startswith("\ufeff")))

    def _think(self) -> bool:
        end = self._text.find("</think>", self._at)
        if end >= 0:
            return self._go(self._line, end + len("</think>"))
        return self._wait(max(self._at, len(self._text) - len("</think>")), quoted=True)

    def _line(self) -> bool:
        text, at = self._text, self._at
        line = _LINE.match(text, at)
        if not line or (not self._final and _UNFINISHED_LINE.match(text, at)):
            return False
        indent, bullets, blank, quote, fence, info = line.groups()
        indented = not blank and self._is_code(indent, bullets)
        fenced = fence and not (fence[0] == "`" and "`" in info)
        if blank or quote or bullets or indented or fenced:
            self._spans.clear()
        self._in_paragraph = not (blank or quote or indented or fenced or text.startswith("#", line.end(2)))
        if blank:
            return self._go(self._line, line.end())
        if quote or indented:
            return self._go(self._rest_of_line, line.end(2))
        if fenced:
            named = None if bullets else _INFO.match(info)
            if named and named[1] in FENCES:
                return self._open(FENCES[named[1]], line.start(5))
            self._fence, self._fence_indent = fence, len((indent + bullets).expandtabs(4))
            return self._go(self._in_fence, line.end())
        self._line_start = self._base + line.end(1)
        return self._go(self._prose, line.end(2))

    def _is_code(self, indent: str, bullets: str) -> bool:
        """Whether a line is in an indented code block. Keeps track of the list items that it lies in."""
        if self._in_paragraph and not bullets:
            return False
        width, margins = len(indent.expandtabs(4)), self._margins
        while margins and margins[-1] > width:
            margins.pop()
        if not self._in_paragraph and width >= (margins[-1] if margins else 0) + 4:
            return True
        if bullets:
            margins.append(len((indent + bullets).expandtabs(4)))
        return False

    def _rest_of_line(self) -> bool:
        end = self._text.find("\n", self._at)
        return self._go(self._line, end + 1) if end >= 0 else self._wait(len(self._text))

    def _in_fence(self) -> bool:
        text = self._text
        for closer in _FENCE_END.finditer(text, self._at):
            if closer[2].startswith(self._fence) and len(closer[1].expandtabs(4)) < self._fence_indent + 4:
                return self._go(self._rest_of_line, closer.end())
        last = text.rfind("\n", self._at)
        unfinished = last >= 0 and _UNFINISHED_FENCE_END.match(text, last)
        return self._wait(last if unfinished else len(text), quoted=True)

    def _prose(self) -> bool:
        text = self._text
        event = _EVENT.search(text, self._at)
        if not event:
            return self._wait(self._partial_opener())
        if event[0] == "\n":
            return self._go(self._line, event.end())
        if event[0][0] != "`":
            return self._opener(event) if event[0] in OPENERS else self._closer(event)
        escaped = event.start() > self._at and text[event.start() - 1] == "\\"
        if event.end() == len(text) and not self._final:
            return self._wait(event.start() - escaped, quoted=True)
        self._backticks(len(event[0]) - (escaped and not self._spans), event.end())
        return self._go(self._prose, event.end())

    def _partial_opener(self) -> int:
        """Where the end of the text could be the start of an opener or an escape, or else its end."""
        text = self._text
        for start in _NOT_PLAIN.finditer(text, max(self._at, len(text) - _LONGEST_OPENER)):
            if text[start.start() :] in PARTIAL_OPENERS:
                return start.start()
        return max(self._at, len(text) - text.endswith("\\"))

    def _backticks(self, length: int, end: int) -> None:
        if length in self._spans:
            del self._spans[self._spans.index(length) :]
        elif length and len(self._spans) < _MOST_OPEN_SPANS:
            self._spans.append(length)
            self._span_start = self._base + end

    def _closer(self, event: re.Match[str]) -> bool:
        start, end = event.span()
        after_markup = self._base + start == self._line_start or self._text.endswith(("}", ">"), 0, start)
        if after_markup and not self._spans and _AFTER_CALL.match(self._text, end):
            self.loose = self._base + start
        return self._go(self._prose, end)

    def _opener(self, event: re.Match[str]) -> bool:
        text, (start, end) = self._text, event.span()
        starts_line = self._base + start == self._line_start
        candidates = [pair for pair in OPENERS[event[0]] if starts_line or not pair[1].starts_line]
        if candidates and not self._final and _UNDECIDED.match(text, end):
            return self._wait(start)
        for markup, opening in candidates:
            if opening.then.match(text, end):
                return self._unless_inline(markup, start, starts_line=starts_line)
        return self._go(self._prose, end)

    def _unless_inline(self, markup: Markup, start: int, *, starts_line: bool) -> bool:
        """Opens the envelope, unless backticks before it are closed within the paragraph."""
        text, spans = self._text, self._spans
        # A backtick left open on an earlier line is a slip, and the next one may well be within a value.
        slip = starts_line and max(spans, default=0) < 3 and self._base + start - self._span_start > 2
        if not spans or slip:
            return self._open(markup, start)
        for event in _SPAN_EVENT.finditer(text, start):
            if event[0][0] == "\n":
                return self._open(markup, start)
            if len(event[0]) in spans and (self._final or event.end() < len(text)):
                self._backticks(len(event[0]), event.end())
                return self._go(self._prose, event.end())
        return self._open(markup, start) if self._final else self._wait(start)

    def _go(self, state: Callable[[], bool], at: int) -> bool:
        self._state, self._at = state, at
        return True

    def _wait(self, at: int, *, quoted: bool = False) -> bool:
        self._at, self._quoted = at, quoted
        return False

    def _open(self, markup: Markup, at: int) -> bool:
        self._opened = Opened(
            markup, self._base + at, self._text[at:], self.loose, self._spans[-1] if self._spans else 0
        )
        return False
