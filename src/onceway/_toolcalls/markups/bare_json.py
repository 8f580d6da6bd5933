"""An answer that is nothing but a `json` fence of calls. It may be an example, so it is never run."""

from collections.abc import Container
from typing import Any

from onceway._core import jsonio, regex
from onceway._toolcalls.fault import Fault
from onceway._toolcalls.markup import Markup, Offer
from onceway._toolcalls.reader import Reader

_OPENER = regex.compile(r"(`{3,}+|~{3,}+)[ \t]*+(?i:json)[ \t\r]*+\n")
_UNFINISHED_OPENER = regex.compile(r"[`~]++[ \t]*+(?i:j|js|jso|json)?[ \t\r]*+\Z")
_FIRST_KEY = regex.compile(r'\s*+\[?\s*+(?:\Z|\{\s*+(?:\Z|"(\w{0,9}+)(?:\Z|("))))')
_NAME = regex.compile(r'\s*+:\s*+"([^"\\]*+)"')
_KEYS = ("name", "arguments", "id", "type", "function")
_TEXT_AFTER_FENCE = regex.compile(r"\n[ \t]*+(?:`{3,}+|~{3,}+)\s*+\S")


def _starts(text: str, at: int, offer: Offer, final: bool) -> bool | None:
    if not offer.may_call:
        return False
    if final:
        return _is_calls(text, at, offer.tools)
    return None if _may_become_calls(text, at, offer.tools) else False


def _read(reader: Reader) -> None:
    raise Fault("the calls are in a plain json fence, which is never run", reader.at)


def _is_calls(text: str, at: int, tools: Container[str]) -> bool:
    opener = _OPENER.match(text, at)
    if not opener:
        return False
    try:
        value = jsonio.loads(text[opener.end() :].rstrip().rstrip(opener[1][0]))
    except ValueError:
        return False
    items = value if isinstance(value, list) else [value]
    return bool(items) and all(_is_call(item, tools) for item in items)


def _may_become_calls(text: str, at: int, tools: Container[str]) -> bool:
    """Whether an answer that begins so could turn out to be such a fence."""
    opener = _OPENER.match(text, at)
    if not opener:
        return _UNFINISHED_OPENER.match(text, at) is not None
    key = _FIRST_KEY.match(text, opener.end())
    if not key or _TEXT_AFTER_FENCE.search(text, opener.end()):
        return False
    if key[1] == "name" and (name := _NAME.match(text, key.end())):
        return name[1] in tools
    return key[1] in _KEYS if key[2] else True


def _is_call(item: Any, tools: Container[str]) -> bool:
    if not isinstance(item, dict) or not item.keys() <= set(_KEYS):
        return False
    call = item.get("function", item)
    if not isinstance(call, dict) or "arguments" not in call:
        return False
    return isinstance(call.get("name"), str) and call["name"] in tools


MARKUP = Markup(name="bare-json", read=_read, starts=_starts)
