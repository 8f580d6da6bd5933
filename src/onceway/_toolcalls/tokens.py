"""Every opener and closer of every markup, as tables and patterns."""

import re

from onceway._core import regex
from onceway._toolcalls import markups, reasoning
from onceway._toolcalls.markups import unsupported

_OPENINGS = [(markup, opening) for markup in markups.ALL for opening in markup.openings]
OPENERS = {
    opener: [(markup, candidate) for markup, candidate in _OPENINGS if opener in candidate.openers]
    for _, opening in _OPENINGS
    for opener in opening.openers
}
CLOSERS = tuple(sorted({closer for markup in markups.ALL for closer in markup.closers}))
ANY_CLOSER = "|".join([*map(re.escape, CLOSERS), r"[}\]]"])
FENCES = {markup.fence: markup for markup in markups.ALL if markup.fence}
STARTS = [(markup, markup.starts) for markup in markups.ALL if markup.starts]
PARTIAL_OPENERS = frozenset(opener[:length] for opener in OPENERS for length in range(1, len(opener)))

_AWAITED = (*OPENERS, *reasoning.TAGS)
_PARTIAL = frozenset(tag[:length] for tag in _AWAITED for length in range(1, len(tag)))
_LONGEST = max(unsupported.LONGEST_TAG, *map(len, _AWAITED))
INITIALS = "".join(sorted({tag[0] for tag in _AWAITED}))
# Any tag may turn out to be an opener. The few that begin otherwise are told by their second character.
SECONDS = "".join(sorted({tag[1] for tag in _AWAITED if tag[0] != "<"}))
_INITIAL = regex.compile(rf"[{re.escape(INITIALS)}](?:(?<=<)(?![a-z/]++>)|(?![^{re.escape(SECONDS)}]))")


def any_of(tags: tuple[str, ...]) -> str:
    """A pattern for the first of the tags that fits. Sharing their initials makes the search much faster."""
    return "|".join(
        f"{re.escape(initial)}(?:{'|'.join(re.escape(tag[1:]) for tag in tags if tag[0] == initial)})"
        for initial in dict.fromkeys(tag[0] for tag in tags)
    )


ANY_AWAITED = f"{any_of(_AWAITED)}|{unsupported.OTHER_TAG}"
ANY_TAG = f"{any_of((*_AWAITED, *CLOSERS))}|{unsupported.OTHER_TAG}"


def before_partial(text: str, at: int) -> int | None:
    """Where, from `at` on, the end of the text could be the start of an opener or a reasoning tag."""
    for initial in _INITIAL.finditer(text, max(at, len(text) - _LONGEST)):
        start = initial.start()
        if text[start:] in _PARTIAL or unsupported.PARTIAL_TAG.match(text, start):
            return start
    return None
