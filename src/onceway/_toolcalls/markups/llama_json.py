"""Call objects with `parameters`, after `<|python_tag|>` or as the whole answer, as Llama 3 writes them."""

import re
from collections.abc import Callable

from onceway._core import regex
from onceway._toolcalls import objects
from onceway._toolcalls.fault import Fault
from onceway._toolcalls.markup import Markup, Opening, beginning, opens, unmarked
from onceway._toolcalls.reader import Reader, tag, token

PYTHON_TAG = "<|python_tag|>"
_MARKER = token(PYTHON_TAG)
_OBJECT = tag(r"(?=\{)")
_NEXT = regex.compile(r"(?:\s*+;\s*+|\s++)(?=\{)")


def _head(spell: Callable[[str], str]) -> str:
    """A pattern for the start of a call object. `spell` gives the pattern for each fixed part."""

    def spaced(parts: str) -> str:
        return "".join(rf"{spell(part)}\s*+" for part in parts.split())

    array = f"(?:{spaced('functools')})?{spaced('[')}"
    kind = spaced('"type" : "function" ,')
    name = spaced('"name" :') + spell('"') + r'(?P<tool>[^"\n]{0,256}+)' + spaced('" ,')
    parameters, arguments = spaced('"parameters"'), spaced('"arguments"')
    return f"(?P<array>{array})?{spaced('{')}(?:{kind})?{name}(?:{parameters}|(?P<arguments>{arguments}))"


_FORM = regex.compile(f"{_head(re.escape)}:")


def _read(reader: Reader) -> None:
    if reader.take(_MARKER):
        if not reader.sees(_OBJECT):
            raise reader.fault("the reply holds code for a built-in tool, which is never run")
    elif (form := _FORM.match(reader.text, reader.at)) and (form["array"] or form["arguments"]):
        raise Fault("the calls are plain JSON without a marker, which is never run", reader.at)
    objects.read_call(reader, needs_arguments=True, key="parameters")
    while reader.take(_NEXT):
        objects.read_call(reader, needs_arguments=True, key="parameters")
    reader.ends_answer = True


MARKUP = Markup(
    name="llama-json",
    read=_read,
    openings=(Opening((PYTHON_TAG,), regex.compile(rf"(?!\s*+\[){opens()}")),),
    starts=unmarked(_FORM.pattern, _head(beginning)),
    only_calls=True,
)
