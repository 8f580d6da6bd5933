"""Openers that are only recognised, so that the reply is withheld and its format is named."""

from onceway._core import regex, wording
from onceway._toolcalls.fault import Fault
from onceway._toolcalls.markup import NAME, Markup, Opening, opening, opens
from onceway._toolcalls.reader import Reader

LONGEST_TAG = 48

_PAIRS = (
    ("<|START_ACTION|>", "<|END_ACTION|>"),  # Cohere Command
    ("<|action_start|>", "<|action_end|>"),  # InternLM
    ("<|tools_prefix|>", "<|tools_suffix|>"),  # Apertus
    ("<|content_invoke_tool_json|>", "<|end_message|>"),  # Inkling
    ("<|plamo:begin_tool_requests:plamo|>", "<|plamo:end_tool_requests:plamo|>"),  # PLaMo 3
)
_NAMING = ('<function name="', '<invoke name="')  # MiniCPM 5, and MiniMax M2 without its root

_WITHIN = r"[^\s/<>`\[\]]"
SIGN = "(?:tool[_▁]call|function_call|TOOLCALL)"
_INSIDE = rf"(?={_WITHIN}{{0,{LONGEST_TAG - 2}}}+>){_WITHIN}*?{SIGN}{_WITHIN}*+>"
# Any tag that speaks of a call, unless it is a part of a markup that is read.
OTHER_TAG = f"<(?!function=|parameter=){_INSIDE}"
PARTIAL_TAG = regex.compile(rf"<{_WITHIN}{{0,{LONGEST_TAG - 2}}}+\Z")
OTHER_OPENS = regex.compile(opens(rf"<(?:/|(?={_WITHIN}{{0,{LONGEST_TAG}}}?(?i:end))){_INSIDE}"))
_OPENER = regex.compile(r'<[^\s>]*+(?:>| name="[^"]*+")')


def _read(reader: Reader) -> None:
    start = reader.at
    opener = reader.expect(_OPENER, "the calls are in a format that is not supported")[0]
    shown = wording.neutral(f"`{opener}`", "a tag")
    raise Fault(f"the calls open with {shown}, whose format is not supported", start, opener)


MARKUP = Markup(
    name="unsupported",
    read=_read,
    openings=(
        *(opening(*pair) for pair in _PAIRS),
        Opening(_NAMING, regex.compile(f'(?P<tool>{NAME})"'), starts_line=True),
    ),
)
