"""qwen-xml's functions within `<seed:tool_call>`, as Seed-OSS writes them."""

import re

from onceway._toolcalls.fault import BAD_TAG
from onceway._toolcalls.markup import Markup, opening, opens
from onceway._toolcalls.markups import qwen_xml
from onceway._toolcalls.reader import Reader, balanced, tag, token

_OPENER, _CLOSER = "<seed:tool_call>", "</seed:tool_call>"
_BLOCK = tag(f"{_OPENER}(?={opens(re.escape(_CLOSER))})")
_START, _END = token(_OPENER), token(_CLOSER)
_BALANCED = balanced((_OPENER, _CLOSER), *qwen_xml.PAIRS)


def _read(reader: Reader) -> None:
    reader.guard(_BALANCED)
    block = reader.take(_START)
    while block:
        qwen_xml.read_function(reader)
        while reader.sees(qwen_xml.FUNCTION):
            qwen_xml.read_function(reader)
        reader.expect(_END, BAD_TAG)
        block = reader.take(_BLOCK)


MARKUP = Markup(
    name="seed",
    read=_read,
    openings=(opening(_OPENER, _CLOSER),),
    closers=(_CLOSER,),
    raw_values=True,
    watch=qwen_xml.watch("seed:tool_call"),
)
