"""Tell a tool result that a client has pruned from one that it has changed.

A pruned result is empty, is nothing but a marker, or has gained one and is no longer than it was. The site
keeps the longer text, so pruning takes nothing back. One that is shorter without a new marker may have been
edited, so a rebuild tells the site the new text. Any other change is an edit. Each is judged alone.
"""

import re
from collections.abc import Iterable, Sequence
from enum import IntEnum, auto

from onceway._conversations.links import Trace
from onceway._conversations.turns import Turn, size
from onceway._core import keys, regex
from onceway._core.messages import Message

_DIGEST_LENGTH = 12
_GONE = (
    r"\b(?:prun(?:ed|ing)|truncat(?:ed|ion)|cleared|omitted|elided|compacted|trimmed|shortened|snip(?:ped)?"
    r"|(?:output|content|result|image)s? (?:was |were )?removed|removed to (?:save|free|fit))\b"
)
_MARKER = regex.compile(
    "|".join(
        (
            rf"\[[^][\n]{{0,80}}?{_GONE}[^][\n]{{0,200}}\]",
            rf"<[^<>\n]{{0,80}}?{_GONE}[^<>\n]{{0,200}}>",
            rf"\([^()\n]{{0,80}}?{_GONE}[^()\n]{{0,200}}\)",
            rf"(?:…|\.\.\.)[^.…\n]{{0,80}}?{_GONE}[^.…\n]{{0,80}}(?:…|\.\.\.)",
            r"\[(?:…|\.\.\.|image|document)\]",
            r"<persisted-output>",
            r"Warning: truncated output",
            r"Output exceeded the available model context and was truncated",
        )
    ),
    re.IGNORECASE,
)


class Results(IntEnum):
    """How results stand to those that a conversation was sent, from the best case to the worst."""

    SAME = auto()
    PRUNED = auto()
    DOUBTFUL = auto()  # perhaps pruned, perhaps edited: the site must not answer from its own copy
    EDITED = auto()


def traces(turns: Iterable[Turn]) -> tuple[Trace, ...]:
    return tuple(Trace(_digest(each), size(each.text), _markers(each.text)) for each in _results(turns))


def compare(turns: Iterable[Turn], sent: Sequence[Trace]) -> Results:
    """Each result is judged alone, so that no edit hides behind the pruning of another."""
    results = _results(turns)
    if len(results) != len(sent):
        return Results.EDITED
    return max(map(_compare, results, sent), default=Results.SAME)


def _compare(result: Message, sent: Trace) -> Results:
    if _digest(result) == sent.digest:
        return Results.SAME
    text = result.text
    if not text.strip() or _MARKER.fullmatch(text.strip()):  # a marker may be longer than a short result
        return Results.PRUNED
    if _markers(text) not in ("", sent.markers) and size(text) <= sent.size:
        return Results.PRUNED
    return Results.DOUBTFUL if size(text) < sent.size else Results.EDITED


def _results(turns: Iterable[Turn]) -> list[Message]:
    batches = ((message for message in turn.messages if message.role == "tool") for turn in turns)
    return [result for batch in batches for result in sorted(batch, key=lambda each: each.call_id or "")]


def _digest(result: Message) -> str:
    return keys.digest_of((result.call_id, result.text))[:_DIGEST_LENGTH]


def _markers(text: str) -> str:
    found = _MARKER.findall(text)
    return keys.digest_of(found)[:_DIGEST_LENGTH] if found else ""
