"""A reply that is nothing but a `json` fence of calls. It may be an example, so it is never run."""

import re
from typing import Any

from onceway._core import jsonio
from onceway._toolcalls.catalogue import Catalogue

_OPENER = re.compile(r"\s*+(`{3,}+|~{3,}+)[ \t]*+(?i:json)[ \t\r]*+\n")
_UNFINISHED_OPENER = re.compile(r"\s*+[`~]++[ \t]*+(?i:j|js|jso|json)?[ \t\r]*+\Z")
_FIRST_KEY = re.compile(r'\s*+\[?\s*+(?:\Z|\{\s*+(?:\Z|"(\w{0,9}+)(?:\Z|("))))')
_NAME = re.compile(r'\s*+:\s*+"([^"\\]*+)"')
_KEYS = ("name", "arguments", "id", "type", "function")
_TEXT_AFTER_FENCE = re.compile(r"\n[ \t]*+(?:`{3,}+|~{3,}+)\s*+\S")


def is_calls(text: str, catalogue: Catalogue) -> bool:
    opener = _OPENER.match(text)
    if not opener:
        return False
    try:
        value = jsonio.loads(text[opener.end() :].rstrip().rstrip(opener[1][0]))
    except ValueError:
        return False
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(_is_call(item, catalogue) for item in items)


def may_become_calls(text: str, catalogue: Catalogue) -> bool:
    """Whether a reply that begins so could turn out to be such a fence."""
    opener = _OPENER.match(text)
    if not opener:
        return _UNFINISHED_OPENER.match(text) is not None
    key = _FIRST_KEY.match(text, opener.end())
    if not key or _TEXT_AFTER_FENCE.search(text, opener.end()):
        return False
    if key[1] == "name" and (name := _NAME.match(text, key.end())):
        return name[1] in catalogue
    return key[1] in _KEYS if key[2] else True


def _is_call(item: Any, catalogue: Catalogue) -> bool:
    if not isinstance(item, dict) or not item.keys() <= set(_KEYS):
        return False
    call = item.get("function", item)
    if not isinstance(call, dict) or "arguments" not in call:
        return False
    return isinstance(call.get("name"), str) and call["name"] in catalogue
