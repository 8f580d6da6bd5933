"""A Python list of calls with literal arguments, as Llama 4 and LFM2 write it. Nothing is evaluated."""

import re
import sys
from functools import partial

from onceway._core import regex
from onceway._toolcalls import literals, loops
from onceway._toolcalls.fault import BAD_TAG, NO_CALLS, NO_END, NOT_NAMED, Fault
from onceway._toolcalls.markup import NAME, Markup, Opening, opening, unmarked
from onceway._toolcalls.markups.llama_json import PYTHON_TAG
from onceway._toolcalls.reader import Found, Reader, balanced, tag, token

_PAIRS = {"<|python_start|>": "<|python_end|>", "<|tool_call_start|>": "<|tool_call_end|>"}
_OPENER = tag(f"({'|'.join(map(re.escape, [*_PAIRS, PYTHON_TAG]))})")
_CLOSERS = {opener: token(closer) for opener, closer in _PAIRS.items()}
_BALANCED = balanced(*_PAIRS.items())
_KEY = r"[\w.-]++"
_CALL = tag(rf"({NAME})\(")
_CALL_END = tag(r"\)")
_KEYWORD = tag(rf"({_KEY})\s*+=")

_QUOTES = ('"""', "'''", '"', "'")
_QUOTE = tag(f"({'|'.join(_QUOTES)})")
# What follows each quote, through the end of its string.
STRINGS = {
    quote: regex.compile(
        rf"((?:[^{quote[0]}\\]++|\\.|(?!{quote}){quote[0]})*+){quote}"
        if len(quote) > 1
        else rf"((?:[^{quote}\\\r\n]++|\\.)*+){quote}",
        re.DOTALL,
    )
    for quote in _QUOTES
}
_ESCAPE = regex.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|U([0-9a-fA-F]{8})|.)", re.DOTALL)
_ESCAPED = {"\\": "\\", "'": "'", '"': '"', "n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f"}


def _string(reader: Reader) -> str | None:
    quote = reader.take(_QUOTE)
    if not quote:
        return None
    body = reader.take(STRINGS[quote[1]])
    if not body:
        raise Fault(NO_END, quote.start(1))
    return _ESCAPE.sub(partial(_unescape, body.start()), body[1])


def _unescape(offset: int, escape: re.Match[str]) -> str:
    if escape.lastindex and (code := int(escape[escape.lastindex], 16)) <= sys.maxunicode:
        return chr(code)
    if escape[0][1] not in _ESCAPED:
        raise Fault("a string holds an invalid escape", offset + escape.start(), escape[0])
    return _ESCAPED[escape[0][1]]


_SYNTAX = literals.Syntax(
    string=_string, spellings={"True": "true", "False": "false", "None": "null"}, trailing_comma=True
)


def _read(reader: Reader) -> None:
    opener = reader.take(_OPENER)
    reader.expect(literals.OPEN_LIST, "the envelope does not hold a list of calls")
    for _ in _SYNTAX.items(reader, literals.CLOSE_LIST):
        call = reader.expect(_CALL, NOT_NAMED)
        reader.calls.append(Found(call[1], _SYNTAX.members(reader, _keyword, _CALL_END), call.start(1)))
    if not reader.calls:
        raise Fault(NO_CALLS, reader.at)
    if opener and opener[1] in _CLOSERS:
        reader.expect(_CLOSERS[opener[1]], BAD_TAG)
        reader.guard(_BALANCED)
    else:
        reader.ends_answer = True


def _keyword(reader: Reader) -> str:
    return reader.expect(_KEYWORD, "an argument is not given by its name")[1]


# A quote counts once the next characters show that it is not the first of three.
_TOKENS = regex.compile(
    r"""(?P<quote>"{3}|'{3}|"(?=[^"]|"[^"])|'(?=[^']|'[^']))|(?P<open>[(\[{])|(?P<close>[)\]}])"""
    r"|(?<![\w.-])(?P<key>[\w.-]{1,128}+)\s{0,8}+="
)

MARKUP = Markup(
    name="pythonic",
    read=_read,
    openings=(*(opening(*pair) for pair in _PAIRS.items()), Opening((PYTHON_TAG,), literals.OPEN_LIST)),
    closers=tuple(_PAIRS.values()),
    starts=unmarked(
        rf"""\[\s*+(?P<tool>{NAME})\(\s*+(?:[)"']|{_KEY}\s*+=(?!=)|\Z)""",
        rf"\[\s*+(?:[\w.:/-]{{1,128}}+(?:\(\s*+(?:{_KEY}\s*+=?)?)?)?",
    ),
    raw_values=True,
    watch=partial(loops.Literals, _TOKENS, {q: regex.compile(rf"\\.|{q}", re.DOTALL) for q in _QUOTES}, 2),
)
