"""Finds where an envelope opens in prose, or reasoning closes, passing over whatever Markdown quotes.

The answer is the same however the text is cut into chunks: where the next characters could change it,
the finder waits for them.

Markup is only text within a code fence, inline code, a block quote or an indented code block, and so is an
opener that a sentence merely names. As in Markdown, an indented block cannot interrupt a paragraph, and in a
list item its four spaces count from the item's text.
"""

import re
from collections.abc import Callable
from functools import partial

from msgspec import Struct

from onceway._core import regex
from onceway._toolcalls import endings, reasoning, tokens
from onceway._toolcalls.markup import UNDECIDED, Markup, Offer
from onceway._toolcalls.markups import unsupported

_EVENT = regex.compile(f"\n|``*|{tokens.ANY_TAG}")
_MATTERS_IN_PROSE = regex.compile(
    rf"[\n`\\{re.escape(tokens.INITIALS)}](?:(?<=[\n`<])|[{re.escape(tokens.SECONDS)}]|\Z)"
)
_MATTERS_IN_QUOTE = regex.compile(r"[\n<]")
_DOUBT = regex.compile(f"[`~{re.escape(tokens.INITIALS)}]")
_LIST = r"(?:(?:[-*+]|\d{1,9}[.)])[ \t]{1,4}+){0,8}+"
_LINE = regex.compile(rf"([ \t]*+)({_LIST})(?:(\r?\n)|(>)|(`{{3,}}+|~{{3,}}+)([^\n]*+))?")
_UNFINISHED_LINE = regex.compile(rf"[ \t]*+{_LIST}(?:[-*+\r]|\d{{1,9}}[.)]?|``?|~~?|(?:```|~~~)[^\n]*+)?\Z")
# A model ends its reasoning or its prose with a token, and puts no line break between a fence and that.
_ENDS_PROSE = tokens.any_of((*reasoning.PAIRS.values(), *endings.OF_PROSE))
_FENCE_END = regex.compile(rf"\n([ \t]*+)(`{{3,}}+|~{{3,}}+)[ \t\r]*+(?=(\n)|{_ENDS_PROSE})")
_UNFINISHED_FENCE_END = regex.compile(r"\n[ \t]*+(?:[`~]++[ \t\r]*+(?:[<\[]\S{0,24}+)?)?\Z")
_INFO = regex.compile(r"[ \t]*+(\w++)[ \t\r]*+(?:\Z|[\[{])")
_AFTER_CALL = regex.compile(r"[ \t\r]*+(?:[\n<]|\Z)")
_SPAN_EVENT = regex.compile(r"``*|\n[ \t\r]*+\n")
_QUOTED_EVENT = regex.compile(f"``*|{reasoning.CLOSER.pattern}")
_SPACES = regex.compile(r"(?:[^\S\n]|\ufeff)*+")
_MOST_OPEN_SPANS = 16


class Opened(Struct, frozen=True):
    markup: Markup
    offset: int
    stray: int = 0  # the length of a run of backticks before the opener that nothing had closed


class Closed(Struct, frozen=True):
    """A closer of reasoning. It is `lone` if it is the first such tag, and no quote holds it."""

    offset: int
    end: int
    lone: bool


class Finder:
    """`feed` and `finish` return what they find, once. Until then, the text before `safe` is prose.

    Before any envelope, only a lone closer is found. After one, any is that is not inline code.
    """

    def __init__(
        self, offer: Offer, *, after_envelope: bool = False, tagged: bool = False, short_wait: int = 256
    ) -> None:
        self.safe = 0
        self.loose: int | None = None  # in a text given whole, the end of a call that nothing opened
        self.tagged = tagged  # a reasoning tag has been seen
        self._offer = offer
        self._after_envelope = after_envelope
        self._state: Callable[[], bool] = self._prose if after_envelope else self._start
        self._text = ""
        self._base = 0  # where _text lies in the reply
        self._before = ""  # it ends with the character before _text
        self._at = 0
        self._queued: list[str] = []
        self._queued_length = 0
        self._short_wait = short_wait
        self._final = False
        self._fresh = not after_envelope  # nothing but blanks has been passed
        self._quoted = False  # whether what is left to scan is sure not to begin an envelope
        self._found: Opened | Closed | None = None
        self._line_start = -1  # where this line's first character that is not a space lies
        self._in_paragraph = after_envelope  # if so, an indented line goes on with it, and is not code
        self._margins: list[int] = []  # the columns at which the text of the open list items begins
        self._fence = ""
        self._fence_indent = 0
        self._spans: list[int] = []  # lengths of the runs of backticks that may have begun inline code
        self._span_start = 0
        self._span_end = 0  # where the inline code ends that was last seen to hold a reasoning tag
        # If nothing is held, a chunk in which this finds nothing is prose, and may be given to `skip`.
        self.matters: re.Pattern[str] | None = None

    def feed(self, chunk: str) -> Opened | Closed | None:
        if len(self._text) <= self._short_wait:
            self._text += chunk
            return self._scan()
        # A long wait is looked at again only when it has grown by a share, which keeps the work linear.
        self._queued.append(chunk)
        self._queued_length += len(chunk)
        if self._queued_length * 8 < len(self._text):
            return None
        self._take_queued()
        return self._scan()

    def skip(self, length: int, ending: str) -> None:
        """Passes over text in which nothing matters. `ending` is the last of it."""
        self.safe = self._base = self._base + length
        self._before = ending

    def finish(self, chunk: str = "") -> Opened | Closed | None:
        self._queued.append(chunk)
        self._take_queued()
        return self.search(self._text, 0)

    def search(self, text: str, at: int) -> Opened | Closed | None:
        """In a text that is given whole, from `at` on."""
        self._text, self._at, self._final = text, at, True
        return self._scan()

    @property
    def waiting(self) -> int:
        """How many characters are held until more text decides what they are."""
        return len(self._text) + self._queued_length

    @property
    def rest(self) -> str:
        """Once something is found, the text from `safe` on, as far as it has come."""
        return self._text[self.safe - self._base :]

    def _take_queued(self) -> None:
        self._text += "".join(self._queued)
        self._queued.clear()
        self._queued_length = 0

    def _scan(self) -> Opened | Closed | None:
        self._quoted, self.matters = False, None
        while self._state():
            pass
        text, at, found = self._text, self._at, self._found
        if found:
            self.safe = found.offset if isinstance(found, Opened) else found.end
        elif self._final:
            self.safe = self._base + len(text)
        else:
            self._base += at
            self._before = text[at - 1] if at else self._before
            self._text, self._at = (text := text[at:]), 0
            if self._fresh:
                return None
            if text:
                doubt = None if self._quoted else _DOUBT.search(text)
                self.safe = max(self.safe, self._base + (doubt.start() if doubt else len(text)))
            else:
                self.safe = self._base
                if self._state != self._line:
                    self.matters = _MATTERS_IN_PROSE if self._state == self._prose else _MATTERS_IN_QUOTE
        return found

    # Each state scans on from _at, and returns whether there is more to do.

    def _start(self) -> bool:
        return bool(self._text) and self._go(self._line, int(self._text.startswith("\ufeff")))

    def _line(self) -> bool:
        text, at = self._text, self._at
        if text[at : at + 1].isalpha() and not self._fresh:  # as most lines begin
            if not self._in_paragraph:
                self._in_paragraph = True
                self._margins.clear()
            return self._go(self._prose, at)
        line = (self._final or not _UNFINISHED_LINE.match(text, at)) and _LINE.match(text, at)
        if not line:
            return False
        indent, bullets, blank, quote, fence, info = line.groups()
        if self._fresh and not blank and not self._is_code(indent, "") and self._starts_answer(line.end(1)):
            return False
        indented = not blank and self._is_code(indent, bullets)
        fenced = fence and not (fence[0] == "`" and "`" in info)
        if blank or quote or bullets or indented or fenced:
            self._spans.clear()
        self._in_paragraph = not (blank or quote or indented or fenced or text.startswith("#", line.end(2)))
        if blank:
            return self._go(self._line, line.end())
        if quote or indented:
            self._fresh = False
            return self._go(self._rest_of_line, line.end(2))
        if fenced:
            named = None if bullets else _INFO.match(info)
            if named and named[1] in tokens.FENCES:
                return self._open(tokens.FENCES[named[1]], line.start(5))
            self._fence, self._fence_indent = fence, len((indent + bullets).expandtabs(4))
            return self._go(self._in_fence, line.end(5))
        self._line_start = self._base + line.end(1)
        return self._go(self._prose, line.end(2))

    def _starts_answer(self, at: int) -> bool:
        """Whether an envelope that can only start the answer opens on this line, or may yet."""
        text, spaces = self._text, _SPACES.match(self._text, at)
        at = spaces.end() if spaces else at
        if text[at : at + 1] in ("", "\n"):
            return at == len(text)
        for markup, starts in tokens.STARTS:
            opens = starts(text, at, self._offer, self._final)
            if opens:
                self._open(markup, at)
            if opens is not False:
                return True
        self._fresh = False
        return False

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
        text = self._text
        end = text.find("\n", self._at)
        if self._after_envelope and self._final and self._closes_on_line(end if end >= 0 else len(text)):
            return False
        return self._go(self._line, end + 1) if end >= 0 else self._wait(len(text))

    def _closes_on_line(self, end: int) -> bool:
        """Finds a closer of reasoning on a quoted line, unless it is inline code."""
        span, closer = "", None
        for event in _QUOTED_EVENT.finditer(self._text, self._at, end):
            if event[0] == span:
                span, closer = "", None
            elif event[0][0] == "`":
                span = span or event[0]
            else:
                closer = closer or event
                if not span:
                    break
        if closer:
            self._close(closer, lone=False)
        return closer is not None

    def _in_fence(self) -> bool:
        text = self._text
        closer = _FENCE_END.search(text, self._at)
        while closer and not self._ends_fence(closer):
            closer = _FENCE_END.search(text, closer.end())
        if self._after_envelope and self._final:
            quoted = reasoning.CLOSER.search(text, self._at, closer.start() if closer else len(text))
            if quoted:
                return self._close(quoted, lone=False)
        if closer:
            return self._go(self._rest_of_line if closer[3] else self._prose, closer.end())
        last = text.rfind("\n", self._at)
        unfinished = last >= 0 and _UNFINISHED_FENCE_END.match(text, last)
        return self._wait(last if unfinished else len(text), quoted=True)

    def _ends_fence(self, closer: re.Match[str]) -> bool:
        return closer[2].startswith(self._fence) and len(closer[1].expandtabs(4)) < self._fence_indent + 4

    def _prose(self) -> bool:
        text = self._text
        event = _EVENT.search(text, self._at)
        if not event:
            start = tokens.before_partial(text, self._at)
            self._at = max(self._at, len(text) - text.endswith("\\")) if start is None else start
            return False
        if event[0] == "\n":
            return self._go(self._line, event.end())
        if event[0][0] != "`":
            return self._tag(event)
        escaped = event.start() > self._at and text[event.start() - 1] == "\\"
        if event.end() == len(text) and not self._final:
            return self._wait(event.start() - escaped, quoted=True)
        self._backticks(len(event[0]) - (escaped and not self._spans), event.end())
        return self._go(self._prose, event.end())

    def _backticks(self, length: int, end: int) -> None:
        if length in self._spans:
            del self._spans[self._spans.index(length) :]
        elif length and len(self._spans) < _MOST_OPEN_SPANS:
            self._spans.append(length)
            self._span_start = self._base + end

    def _tag(self, event: re.Match[str]) -> bool:
        if event[0] in tokens.OPENERS:
            return self._opener(event)
        if event[0] in reasoning.TAGS:
            return self._reasoning_tag(event)
        return self._closer(event) if event[0] in tokens.CLOSERS else self._other_tag(event)

    def _closer(self, event: re.Match[str]) -> bool:
        start, end = event.span()
        after_markup = self._base + start == self._line_start or self._text.endswith(("}", ">"), 0, start)
        if after_markup and not self._spans and _AFTER_CALL.match(self._text, end):
            self.loose = self._base + start
        return self._go(self._prose, end)

    def _opener(self, event: re.Match[str]) -> bool:
        text, (start, end) = self._text, event.span()
        starts_line = self._base + start == self._line_start
        candidates = [pair for pair in tokens.OPENERS[event[0]] if starts_line or not pair[1].starts_line]
        if candidates and not self._final and UNDECIDED.match(text, end):
            return self._wait(start)
        for markup, opening in candidates:
            then = opening.then.match(text, end)
            if then and (then.lastgroup != "tool" or then["tool"] in self._offer.tools):
                return self._unless_inline(event, partial(self._open, markup, start))
        return self._go(self._prose, end)

    def _other_tag(self, event: re.Match[str]) -> bool:
        text, (start, end) = self._text, event.span()
        before = text[start - 1] if start else self._before[-1:]
        if before.isascii() and before.isalnum():  # as in vector<tool_call_t>
            return self._go(self._prose, end)
        if not self._final and UNDECIDED.match(text, end):
            return self._wait(start)
        if unsupported.OTHER_OPENS.match(text, end):
            return self._unless_inline(event, partial(self._open, unsupported.MARKUP, start))
        return self._go(self._prose, end)

    def _reasoning_tag(self, event: re.Match[str]) -> bool:
        opens = event[0] in reasoning.PAIRS
        if self.tagged and (opens or not self._after_envelope):
            return self._go(self._prose, event.end())
        act = (
            partial(self._pass_tag, event.end())
            if opens
            else partial(self._close, event, lone=not self.tagged)
        )
        return self._unless_inline(event, act)

    def _pass_tag(self, end: int) -> bool:
        self.tagged = True
        return self._go(self._prose, end)

    def _unless_inline(self, tag: re.Match[str], act: Callable[[], bool]) -> bool:
        """Acts on the tag, unless backticks before it are closed within the paragraph."""
        text, spans, start = self._text, self._spans, tag.start()
        place = self._base + start
        # A backtick left open on an earlier line is a slip, and the next one may well be within a value.
        slip = place == self._line_start and max(spans, default=0) < 3 and place - self._span_start > 2
        if not spans or slip:
            return act()
        if place < self._span_end and tag[0] in reasoning.TAGS:
            return self._go(self._prose, tag.end())
        for event in _SPAN_EVENT.finditer(text, start):
            if event[0][0] == "\n":
                return act()
            if len(event[0]) in spans and (self._final or event.end() < len(text)):
                if tag[0] in reasoning.TAGS:  # an opener that starts the next line may yet show a slip
                    self._span_end = self._base + event.start()
                    return self._go(self._prose, tag.end())
                self._backticks(len(event[0]), event.end())
                return self._go(self._prose, event.end())
        return act() if self._final else self._wait(start)

    def _go(self, state: Callable[[], bool], at: int) -> bool:
        self._state, self._at = state, at
        return True

    def _wait(self, at: int, *, quoted: bool = False) -> bool:
        self._at, self._quoted = at, quoted
        return False

    def _open(self, markup: Markup, at: int) -> bool:
        self._found = Opened(markup, self._base + at, self._spans[-1] if self._spans else 0)
        return False

    def _close(self, closer: re.Match[str], *, lone: bool) -> bool:
        self._found = Closed(self._base + closer.start(), self._base + closer.end(), lone)
        return False
