"""Encloses text in a tag that nothing within it can close, and that keeps it from passing for markup.

Harmless text stands as it is, so that a model can copy from it. Any other becomes one JSON string.
"""

import json
import re

from onceway._core import regex
from onceway._toolcalls import reasoning, tokens
from onceway._toolcalls.markups import unsupported

# Our own frames, and the special tokens that chat templates mark roles with.
_ROLES = (
    r"<[/\s]{0,4}(?:[|｜]\S|(?:message|tool_response|tool_result|system|user|assistant)\s*+(?:>|\w++=)"
    r"|(?:start|end)_of_turn>|<SYS>)|\[/?(?:INST|SYSTEM_PROMPT|TOOL_RESULTS|AVAILABLE_TOOLS)\]|</s>"
)
_ROLE_LINE = r"^(?:#{1,4} ?|\*\*|\[)?(?:system|user|human|assistant|tool(?: result)?)(?:[:\]]|\*\*)"
_ENVELOPES = "|".join(
    [
        *map(re.escape, [*tokens.OPENERS, *reasoning.TAGS]),
        unsupported.OTHER_TAG,
        *(rf"(?:```|~~~)[ \t]*+{info}" for info in tokens.FENCES),
    ]
)
FORGES_ROLE = regex.compile(_ROLES, re.IGNORECASE)
FORGES_ANYTHING = regex.compile(f"(?i:{_ROLES}|{_ROLE_LINE})|{_ENVELOPES}", re.MULTILINE)
_STARTS_MARKUP = regex.compile(
    r"<(?=[/|｜<\]\w]|\s{1,4}(?i:[/|｜]|message|tool_|system|user|assistant))|\[(?=/?[A-Za-z_]{4,20}\])"
    r"|`(?=``)|~(?=~~)|[\x85\u2028\u2029\ud800-\udfff]"
    rf"|<(?=\S{{0,{unsupported.LONGEST_TAG}}}?{unsupported.SIGN})"
)


def inert(source: str) -> str:
    """JSON text that means the same, with an escape for each character that could begin markup."""
    return _STARTS_MARKUP.sub(_escape, source)


def quoted(text: str) -> str:
    return inert(json.dumps(text, ensure_ascii=False))


def frame(tag: str, text: str, forges: re.Pattern[str], **attributes: str | None) -> str:
    head = "".join(f" {name}={quoted(value)}" for name, value in attributes.items() if value)
    if forges.search(text):
        return f'<{tag}{head} encoding="json">\n{quoted(text)}\n</{tag}>'
    return f"<{tag}{head}>\n{text}\n</{tag}>"


def _escape(found: re.Match[str]) -> str:
    # Outside a string, a bracket before a word is an array that holds a literal.
    if found.string.startswith(("[true]", "[false]", "[null]"), found.start()):
        return found[0]
    return f"\\u{ord(found[0]):04x}"
