"""`call:NAME{key:value}`, with a special token around each string, as Gemma 4 writes it."""

import re
from functools import partial

from onceway._core import regex
from onceway._toolcalls import literals, loops
from onceway._toolcalls.fault import BAD_TAG, NO_END, NOT_NAMED, Fault
from onceway._toolcalls.markup import NAME, Markup, opening, opens
from onceway._toolcalls.reader import Found, Reader, balanced, tag, token

DELIMITER = '<|"|>'

_KEY = r"[\w.$-]"
_CALL = tag(rf"call:\s*+({NAME})")


def markup(name: str, opener: str, closer: str, delimiter: str) -> Markup:
    start, end, quote = token(opener), token(closer), token(delimiter)
    next_block = tag(f"{re.escape(opener)}(?={opens(re.escape(closer))})")
    guard = balanced((opener, closer))

    def string(reader: Reader) -> str | None:
        if not reader.take(quote):
            return None
        stop = reader.text.find(delimiter, reader.at)
        text = reader.text[reader.at : stop]
        if stop < 0 or opener in text or closer in text:  # which cannot be told from a lost delimiter
            raise Fault(NO_END, reader.at)
        reader.at = stop + len(delimiter)
        return text

    syntax = literals.Syntax(string=string, spellings={"None": "null"}, bare_key=tag(f"({_KEY}++)"))

    def read(reader: Reader) -> None:
        reader.guard(guard)
        block = reader.take(start)
        while block:
            call = reader.expect(_CALL, NOT_NAMED)
            reader.expect(literals.OPEN_OBJECT, "a tool's name is not followed by its arguments")
            reader.calls.append(Found(call[1], syntax.object(reader), call.start(1)))
            reader.expect(end, BAD_TAG)
            block = reader.take(next_block)

    tokens = regex.compile(
        rf"(?P<quote>{re.escape(delimiter)})|(?P<open>[\[{{])|(?P<close>[\]}}])"
        rf"|(?<!{_KEY})(?P<key>{_KEY}{{1,128}}+)\s{{0,8}}+:"
    )
    return Markup(
        name=name,
        read=read,
        openings=(opening(opener, closer),),
        closers=(closer,),
        raw_values=True,
        watch=partial(loops.Literals, tokens, {delimiter: regex.compile(re.escape(delimiter))}, 1),
    )


MARKUP = markup("gemma4", "<|tool_call>", "<tool_call|>", DELIMITER)
