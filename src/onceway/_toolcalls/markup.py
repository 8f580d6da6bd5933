"""What a markup tells the shared code about itself."""

import re
from collections.abc import Callable, Container

from msgspec import Struct

from onceway._core import regex
from onceway._toolcalls import loops
from onceway._toolcalls.reader import Reader

NAME = r"\w(?:[\w.:/-]{0,126}\w)?"
# Prose in a script without spaces can follow an opener directly, so only this much looks like a name alone.
ASCII_NAME = f"(?a:{NAME})"
# After an opener, a word that is not the next word of a sentence.
CALL_WORD = r"[A-Za-z]|\s++(?a:[\w.:-]++)[(<\[{]"
# One word and one tag: as far as a markup may look to tell a call from a mention.
UNDECIDED = regex.compile(
    r"\s*+(?:[\w.:/-]*+>?\s*+(?:<[^<>\n]{0,40}+>?|\[\w{0,10}+\]?)?\s*+|<\S{0,64}+[ \t]*+|\]<?)\Z"
)


class Offer(Struct, frozen=True):
    """What the request allows, which decides whether text that has no marker of its own is a call."""

    tools: Container[str] = ()
    may_call: bool = False
    wants_json: bool = False  # it has a JSON `response_format`


class Opening(Struct, frozen=True):
    """One of `openers`, followed by `then`, opens an envelope. Without that it is only a mention.

    `then` may look as far as `UNDECIDED`, since that is what the finder waits for. If it has a group `tool`,
    that must be an offered tool.
    """

    openers: tuple[str, ...]
    then: re.Pattern[str]
    starts_line: bool = False


# Whether an envelope opens at this place, the start of the answer. None until more text has come, unless
# the last argument says that none will.
Starts = Callable[[str, int, Offer, bool], bool | None]


class Markup(Struct, frozen=True, kw_only=True):
    name: str
    read: Callable[[Reader], None]  # reads one whole envelope, from its opener on
    openings: tuple[Opening, ...] = ()
    closers: tuple[str, ...] = ()  # the tags that end a value, a call or an envelope
    fence: str | None = None  # the info string of a code fence that is an envelope
    starts: Starts | None = None
    raw_values: bool = False  # its strings hold line breaks as they are
    watch: Callable[[], loops.Watch] = loops.Json
    only_calls: bool = False  # no opener need stand between one call and the next, and no prose may


def call_or_end(start: str, closer: str) -> re.Pattern[str]:
    """What follows an opener: the start of a call, the end of the reply, or a closer that ends its line.

    An opener and its closer in the middle of a sentence only name the pair.
    """
    return regex.compile(rf"\s*+(?:\Z|{closer}[ \t]*+(?:[\r\n]|\Z)|(?!{closer})(?:{start}))")


def opens(closer: str = "(?!)") -> str:
    """What follows an opener unless a sentence only names it, alone or with `closer`, a pattern."""
    pair = rf"[ \t]*+{closer}(?!<|[ \t]*+(?:[\r\n]|\Z))"
    return rf"(?!{pair})(?:\s*+(?:[<\[{{]|\]<\]|\Z)|{CALL_WORD})"


def opening(opener: str, closer: str | None = None) -> Opening:
    return Opening((opener,), regex.compile(opens(re.escape(closer)) if closer else opens()))


def beginning(literal: str) -> str:
    """A pattern for `literal`, or for as much of it as comes before the end of the text."""
    return "".join(rf"(?:{re.escape(character)}|\Z)" for character in literal)


def unmarked(form: str, undecided: str) -> Starts:
    """A form without a marker, whose group `tool` is its first name. What is `undecided` may be one."""
    whole, unfinished = regex.compile(form), regex.compile(rf"(?:{undecided})\Z")

    def starts(text: str, at: int, offer: Offer, final: bool) -> bool | None:
        if not offer.may_call or offer.wants_json:
            return False
        if not final and unfinished.match(text, at):
            return None
        found = whole.match(text, at)
        return found is not None and found["tool"] in offer.tools

    return starts
