"""A run of messages, each with a header that names its channel, as gpt-oss writes it.

`channels.py` takes the messages of text and reasoning apart. This reads the calls that follow them.
"""

import re

from onceway._core import regex
from onceway._toolcalls.fault import NOT_AN_OBJECT, Fault
from onceway._toolcalls.markup import UNDECIDED, Markup, Offer, beginning, opening, opens
from onceway._toolcalls.reader import END, Found, Reader, token

ENDS = ("<|end|>", "<|return|>")
HEADER = regex.compile(
    r"(?P<role><\|start\|>\s*+assistant\s*+)?(?:to=(?P<early>[^\s<]++)\s*+)?"
    r"<\|channel\|>\s*+(?P<channel>analysis|commentary|final)\s*+(?:to=(?P<late>[^\s<]++)\s*+)?"
    r"(?:(?:<\|constrain\|>\s*+)?json\s*+)?<\|message\|>"
)

_FUNCTIONS = "functions."
_RECIPIENT = regex.compile(rf"to=functions\.(?:\w|{opens()})", re.ASCII)
_UNFINISHED = regex.compile(
    f"{beginning(f'to={_FUNCTIONS}')}{UNDECIDED.pattern}|(?:{beginning('<|start|>')}|{beginning('<|channel|>')})"
    r"(?:\s*+(?:[^\s<]++|<[^\s<>]*+>?)){0,9}+\s*+\Z"
)
_CALL_END = token("<|call|>")
_OUT_OF_PLACE = "a message's header is damaged or out of place"


def _starts(text: str, at: int, _offer: Offer, final: bool) -> bool | None:
    # A whole header is no mention, even from a server that puts spaces around special tokens.
    if text.startswith("<", at) and HEADER.match(text, at):
        return True
    if not final and _UNFINISHED.match(text, at):
        return None
    return _RECIPIENT.match(text, at) is not None


def _misplaced(reader: Reader) -> None:
    raise reader.fault(_OUT_OF_PLACE)


def _read_calls(reader: Reader) -> None:
    while not reader.sees(END):
        start = reader.skip_blanks()
        name = _recipient(reader.expect(HEADER, _OUT_OF_PLACE), first=not reader.calls)
        arguments = reader.json()
        if not isinstance(arguments.data, dict):
            raise Fault(NOT_AN_OBJECT, start, arguments.source)
        reader.calls.append(Found(name, arguments, start))
        if not reader.take(_CALL_END):  # servers drop it, since it is the token that they stop at
            reader.expect(END, "a call's arguments are not followed by the end of the call")


def _recipient(header: re.Match[str], *, first: bool) -> str:
    recipient: str | None = header["early"] or header["late"]
    if not recipient:
        raise Fault("a message that is no call follows a call", header.start())
    if not (first or header["role"]) or (header["early"] and header["late"]) or header["channel"] == "final":
        raise Fault(_OUT_OF_PLACE, header.start(), header[0])
    if not recipient.startswith(_FUNCTIONS):
        raise Fault("a call is meant for a built-in tool", header.start(), recipient)
    return recipient.removeprefix(_FUNCTIONS)


# At the start of an answer, this is handed to `channels.py`, and not read.
MARKUP = Markup(
    name="harmony",
    read=_misplaced,
    openings=(opening("<|start|>", "<|end|>"), opening("<|channel|>")),
    closers=("<|call|>",),
    starts=_starts,
)
CALLS = Markup(name="harmony", read=_read_calls, only_calls=True)
