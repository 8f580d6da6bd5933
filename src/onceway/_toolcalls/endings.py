"""Special tokens that a server leaves at the end of a reply or of its prose. They are not text."""

import re

from onceway._core import regex
from onceway._toolcalls.markup import beginning
from onceway._toolcalls.markups import harmony, kimi_k3

_END_OF_TURN = (
    "<|eom_id|>",
    "<|eot_id|>",
    "<|eot|>",
    "<|end_of_text|>",
    "<｜end▁of▁sentence｜>",
    "<turn|>",
    "<|tool_response>",
    "<start_function_response>",
)
# These end the prose of a framed reply. Harmony's are dropped with their message, or come before a reject.
OF_PROSE = (*kimi_k3.FRAME_CLOSERS, *harmony.ENDS)

_REACH = 512
_GAP = r"\s{0,64}+"
_FRAME = regex.compile(rf"(?:(?:{'|'.join(map(re.escape, kimi_k3.FRAME_CLOSERS))}){_GAP}){{1,4}}\Z")
_UNFINISHED = regex.compile(rf"(?=<)(?:(?:{'|'.join(map(beginning, OF_PROSE))}){_GAP}){{1,5}}+\Z")


def without_frame(text: str) -> str:
    frame = _FRAME.search(text, max(0, len(text) - _REACH)) if "<|close|>" in text[-_REACH:] else None
    return text[: frame.start()] if frame else text


def after_envelope(text: str) -> str:
    """A reply that has an envelope, without the tokens that end it."""
    trimmed = text.rstrip()
    token = next((token for token in _END_OF_TURN if trimmed.endswith(token)), None)
    return without_frame(trimmed.removesuffix(token) if token else text)


def certain(prose: str) -> int:
    """How much of the prose so far is text, whatever follows it."""
    unfinished = _UNFINISHED.search(prose, max(0, len(prose) - _REACH))
    return unfinished.start() if unfinished else len(prose)
