"""What a markup tells the shared code about itself."""

import re
from collections.abc import Callable

from msgspec import Struct

from onceway._toolcalls.reader import Reader

NAME = r"\w(?:[\w.:/-]{0,126}\w)?"
# Prose in a script without spaces can follow an opener directly, so only this much looks like a name alone.
ASCII_NAME = f"(?a:{NAME})"
MOST_EXTRA_CLOSERS = 16


class Opening(Struct, frozen=True):
    """One of `openers`, followed by `then`, opens an envelope. Without that it is only a mention.

    `then` may look as far as one word and one tag, since that is what the finder waits for.
    """

    openers: tuple[str, ...]
    then: re.Pattern[str]
    starts_line: bool = False


class Markup(Struct, frozen=True, kw_only=True):
    name: str
    read: Callable[[Reader], None]  # reads one whole envelope, from its opener on
    openings: tuple[Opening, ...] = ()
    closers: tuple[str, ...] = ()  # the tags that end a value, a call or an envelope
    fence: str | None = None  # the info string of a code fence that is an envelope
    # For the watcher, where parameters are tags and not JSON. Its groups name the kinds of tag:
    # `call`, `parameter` (the group is its name), `value_end`, `call_end`, `end`; and, optionally, `value`.
    tags: re.Pattern[str] | None = None


def call_or_end(start: str, closer: str) -> re.Pattern[str]:
    """What follows an opener: the start of a call, the end of the reply, or a closer that ends its line.

    An opener and its closer in the middle of a sentence only name the pair.
    """
    return re.compile(rf"\s*+(?:\Z|{closer}[ \t]*+(?:[\r\n]|\Z)|(?!{closer})(?:{start}))")
