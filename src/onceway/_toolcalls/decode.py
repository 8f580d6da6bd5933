"""Splits a whole reply into its reasoning, its prose and the calls of its one envelope.

Where a markup has one block for each call, blocks with only whitespace between them are one envelope. The
first envelope to open owns all that it holds, so a call quoted in another's arguments is data. A reply is
rejected wherever it has more than one reading:

- the output limit came after a call began, even a complete one, since more may have been coming;
- a value has no closer, or holds its own markup's parameter tags, so that it has no certain end;
- a parameter or a JSON key is repeated, and either could be meant;
- JSON is invalid, and any mending would be a guess at a value;
- the text after the envelope has more closers than openers, so the call may have ended within a value;
- the envelope is within a string of some JSON or code, and so is quoted;
- there is a second envelope, prose between blocks or part of a call outside, so later calls may rest on an
  invented result;
- an indented call stands directly above the envelope, and may belong to the batch.
"""

import re

from msgspec import Struct

from onceway._core import jsonio, regex
from onceway._toolcalls import endings, reasoning, tokens, watch
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import NO_END, TOO_DEEP, Fault
from onceway._toolcalls.finder import Closed, Finder, Opened
from onceway._toolcalls.markups import functiongemma, gemma4, kimi_k3, pythonic
from onceway._toolcalls.reader import Found, Reader
from onceway._toolcalls.splitter import Reading, Splitter

_TAG = regex.compile(tokens.ANY_AWAITED)
_STRAY_TAG = regex.compile(rf"\s*+(?:{tokens.ANY_CLOSER}|</?[|｜]++DSML|<(?:parameter=|arg_key>|arg_value>))")
_PARAGRAPH_END = regex.compile(r"\n[ \t\r]*+\n|\Z")
_DEEP_INDENT = regex.compile(r" {0,3}\t[ \t]*+| {4}[ \t]*+")
_STRINGS = pythonic.STRINGS | {
    delimiter: regex.compile(f".*?{re.escape(delimiter)}", re.DOTALL)
    for delimiter in (gemma4.DELIMITER, functiongemma.DELIMITER)
}
# A key, a bracket or an earlier item, and then a quote. In prose, a quote follows a word and a space.
_STRING_ARGUMENT = regex.compile(
    rf"""(?:["'>][ \t]{{0,8}}+[:,]|[=(\[]|:(?=<))\s{{0,64}}+({"|".join(map(re.escape, _STRINGS))})"""
)
_OUTSIDE = "part of a call stands outside the envelope"
_SECOND = "the reply holds a second envelope"
_MAY_BE_DRAFT = "reasoning closes after a call, which may be a draft"
_MOST_STRAY_BACKTICKS = 16  # before drafts: each costs a search to the end of its paragraph


class Decoded(Struct, frozen=True):
    text: str
    calls: list[Found]
    rules: tuple[str, ...]
    reasoning: str = ""  # more than the scan found


class Envelope:
    """The first envelope that opens in a reply's answer."""

    def __init__(self, splitter: Splitter, before: str, reading: Reading) -> None:
        self._splitter, self._before, self._reading = splitter, before, reading
        channels = splitter.channels
        self._message = channels.opened if channels else None  # of harmony: a call, or a damaged one
        self._messages = channels.rest if channels else ""
        if splitter.opened:
            self.markup, self.offset = splitter.opened.markup, splitter.locate(splitter.opened.offset)
        elif self._message:
            self.markup, self.offset = self._message.markup, splitter.in_reply(self._message.offset)

    def is_loop(self) -> bool:
        rest = self._splitter.finder.rest if self._splitter.opened else self._messages
        return watch.is_loop(self.markup, rest, self._reading.offer)

    def read(self, catalogue: Catalogue) -> Decoded:
        """Raises Fault unless the reply has exactly one reading, and the calls are its whole batch."""
        splitter = self._splitter
        if splitter.opened and self._message:
            raise Fault(_SECOND, splitter.in_reply(self._message.offset))
        try:
            if splitter.opened:
                return self._read_answer(splitter.opened, catalogue)
            reader = Reader(endings.after_envelope(self._messages), 0, catalogue)
            self.markup.read(reader)
        except Fault as fault:
            fault.offset = None if fault.offset is None else self._locate(fault.offset)
            raise
        for call in reader.calls:
            call.offset = self._locate(call.offset or 0)
        return Decoded(self._before, reader.calls, tuple(reader.rules))

    def _locate(self, offset: int) -> int:
        return self._splitter.locate(offset) if self._splitter.opened else self.offset + offset

    def _read_answer(self, opened: Opened, catalogue: Catalogue) -> Decoded:
        splitter = self._splitter
        text = endings.after_envelope(splitter.answer)
        reader = _read(text, opened, splitter.finder.loose, catalogue)
        finder = self._finder_after(splitter.reasoned or splitter.finder.tagged)
        following = _following(reader, finder)
        _check_indents(reader, opened)
        _check_strings(reader, opened)
        if following:
            decoded = self._after_drafts(reader, finder, following)
        else:
            after = text[reader.at :]
            _check_rest(reader, after, opened, finder.loose)
            decoded = Decoded(_prose(self._before, after), reader.calls, tuple(reader.rules))
        for call in decoded.calls:
            call.offset = splitter.locate(call.offset or 0)
        return decoded

    def _finder_after(self, tagged: bool) -> Finder:
        return Finder(self._reading.offer, after_envelope=True, tagged=tagged)

    def _after_drafts(self, reader: Reader, finder: Finder, following: Opened | Closed | None) -> Decoded:
        """What `reader` has read is a draft if a lone closer follows. Otherwise this raises Fault."""
        text, catalogue = reader.text, reader.catalogue
        assert following
        second, prose, guards, strays = Fault(_SECOND, following.offset), [], dict(reader.guards), 0
        if not reasoning.CLOSER.search(text, reader.at):
            raise second
        while isinstance(following, Opened):
            strays += following.stray > 0
            if finder.tagged or strays > _MOST_STRAY_BACKTICKS:
                raise second
            prose.append(text[reader.at : following.offset])
            reader = _read(text, following, finder.loose, catalogue)
            guards |= reader.guards
            finder = self._finder_after(tagged=False)
            following = _following(reader, finder)
        if not following:
            raise second
        if not following.lone:
            raise Fault(_MAY_BE_DRAFT, following.offset)
        prose.append(text[reader.at : following.end])
        answer = self._answer(text, following, catalogue)
        after = "".join([*prose, answer.text])
        if any(guard(after) is not None for guard in guards):
            raise Fault(NO_END, following.offset)
        return Decoded(self._before + after, answer.calls, answer.rules, answer.reasoning)

    def _answer(self, text: str, closer: Closed, catalogue: Catalogue) -> Decoded:
        answer = _split(text[closer.end :], self._reading, closed=True)
        if not answer.envelope:
            raise Fault("the only calls are drafts within the reasoning", closer.offset)
        try:
            decoded = answer.envelope.read(catalogue)
        except Fault as fault:
            fault.offset = closer.end + (fault.offset or 0)
            raise
        for call in decoded.calls:
            call.offset = closer.end + (call.offset or 0)
        return Decoded(decoded.text, decoded.calls, decoded.rules, answer.reasoning)


class Scanned(Struct, frozen=True):
    text: str  # up to the envelope, if there is one
    reasoning: str = ""
    envelope: Envelope | None = None


def scan(text: str, reading: Reading) -> Scanned:
    if not (reading.calls or reading.reasoning):
        return Scanned(text)
    if reading.calls and _is_plain(text, reading):
        return Scanned(endings.without_frame(text))
    return _split(text, reading, closed=False)


def _is_plain(text: str, reading: Reading) -> bool:
    """A quick answer for most replies, which then need not be followed line by line."""
    blanks = reasoning.BLANKS.match(text)
    first = blanks.end() if blanks else 0
    return not (
        text.startswith(kimi_k3.FRAME, first)
        or any(starts(text, first, reading.offer, True) for _, starts in tokens.STARTS)
        or any(info in text for info in tokens.FENCES)
        or _TAG.search(text)
    )


def _split(text: str, reading: Reading, *, closed: bool) -> Scanned:
    splitter = Splitter(reading, closed=closed)
    prose = splitter.feed(text, True)
    if reading.calls:
        prose = endings.without_frame(prose)
    opened = splitter.opened or (splitter.channels and splitter.channels.opened)
    return Scanned(prose, splitter.thoughts.take(), Envelope(splitter, prose, reading) if opened else None)


def _read(text: str, opened: Opened, loose: int | None, catalogue: Catalogue) -> Reader:
    reader = Reader(text, opened.offset, catalogue)
    try:
        opened.markup.read(reader)
    except RecursionError:
        raise Fault(TOO_DEEP, opened.offset) from None
    if loose is not None:
        raise Fault(_OUTSIDE, loose)
    return reader


def _following(reader: Reader, finder: Finder) -> Opened | Closed | None:
    """The next envelope or closer of reasoning. Any other markup directly after this envelope is astray."""
    found = finder.search(reader.text, reader.at)
    stray = _STRAY_TAG.match(reader.text, reader.at)
    if stray and not (isinstance(found, Opened) and found.offset < stray.end()):
        raise reader.fault(_OUTSIDE)
    return found


def _check_indents(reader: Reader, opened: Opened) -> None:
    above, _, lead = reader.text[: opened.offset].rpartition("\n")
    last = above.rpartition("\n")[2].rstrip()
    if not lead.strip() and _DEEP_INDENT.match(last) and last.endswith(tokens.CLOSERS):
        raise Fault("an indented call stands directly above the envelope", len(above))
    if opened.markup.raw_values and _DEEP_INDENT.fullmatch(lead):
        indented_line = jsonio.dumps(f"\n{lead}").decode().strip('"')
        if any(indented_line in call.arguments.source for call in reader.calls):
            raise Fault("the envelope's indentation cannot be told from a value's own", opened.offset)


def _check_strings(reader: Reader, opened: Opened) -> None:
    """JSON or code that opens no envelope of its own may still hold one in a string."""
    at = 0
    while argument := _STRING_ARGUMENT.search(reader.text, at, opened.offset):
        string = _STRINGS[argument[1]].match(reader.text, argument.end())
        at = string.end() - 1 if string else argument.end()  # its end may come before the next item
        if at >= reader.at:
            raise Fault("the envelope stands within a string, and may be an example", opened.offset)


def _check_rest(reader: Reader, after: str, opened: Opened, loose: int | None) -> None:
    if not after.strip():
        return
    if reader.ends_answer:
        raise reader.fault("text follows calls that have no closer, so they may be an example")
    for guard in reader.guards:
        if (again := guard(after)) is not None:
            raise Fault(NO_END, reader.at + again)
    if loose is not None:
        raise Fault(_OUTSIDE, loose)
    if after.strip() in tokens.PARTIAL_OPENERS:
        raise reader.fault(_OUTSIDE)
    if opened.stray and _closes_inline_code(after, opened.stray):
        raise Fault("the envelope stands between backticks, and may be an example", opened.offset)
    # A closer here is inline code, unless a backtick was a slip.
    if any(part.count("`") % 2 and reasoning.CLOSER.search(part) for part in _PARAGRAPH_END.split(after)):
        raise reader.fault(_MAY_BE_DRAFT)


def _closes_inline_code(after: str, length: int) -> bool:
    paragraph = _PARAGRAPH_END.split(after, maxsplit=1)[0]
    return re.findall("`+", paragraph).count("`" * length) % 2 == 1


def _prose(before: str, after: str) -> str:
    """`before` is kept as it stands, since the client may have it already."""
    after = after.strip()
    return f"{before}\n{after}" if before and after and not before[-1].isspace() else before + after
