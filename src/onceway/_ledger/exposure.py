"""What a request lets a provider bill, beyond its own bytes. It is read off the body that is sent."""

import re
from typing import Any

import msgspec
from msgspec import Struct

from onceway._core import jsonio
from onceway._ledger import output_limits
from onceway._ledger.output_limits import OutputLimit
from onceway._pricing.billing import MOST_TOKENS
from onceway._wire import server_tools
from onceway._wire.fields import Json

_BULKY = frozenset(
    {"messages", "input", "contents", "system", "instructions", "systemInstruction"}
    | {"function", "functionDeclarations", "description", "parameters", "input_schema"}
)
# Fields that bring in what the provider keeps.
_STORED = ("previous_response_id", "conversation", "prompt", "cachedContent", "cached_content")
# Fields of Chat Completions that turn on one search for the request.
_ONE_SEARCH = ("web_search_options", "plugins", "enable_search", "search_parameters")
# What brings in more within a history, by that history's key. Within a string, these quotes would be escaped.
_REFERENCES = {"input": (b'"item_reference"',), "contents": (b'"fileUri"', b'"file_uri"')}
_HOUR = re.compile(rb'1h"(?<="1h")')  # a search is quicker from a digit than from a quote

_outermost = msgspec.json.Decoder(dict[str, msgspec.Raw])
_tools = msgspec.json.Decoder(list[dict[str, msgspec.Raw]])


class Exposure(Struct, frozen=True, kw_only=True):
    output: OutputLimit = OutputLimit()
    outside_input: bool = False
    searches: int = 0  # that the request turns on, and that no reply counts
    tool_uses: int = 0  # of server tools
    unlimited_tool: bool = False  # then `tool_uses` is only a guess
    hour_cache: bool = False
    passes: int = 1  # a compaction reads and writes once more
    advisor: str | None = None  # a model that the request's own may consult


def read(body: bytes, *, priced_writes: bool = True) -> Exposure:
    """Without a price for cache writes, the body is not searched for how long they last."""
    fields = _fields(body)
    tools = server_tools.offered(fields)
    searches = str(fields.get("model")).endswith(":online") + sum(
        fields[name] not in (None, False, []) for name in fields.keys() & _ONE_SEARCH
    )
    refers = any(key in body for name, keys in _REFERENCES.items() if name in fields for key in keys)
    return Exposure(
        output=output_limits.read(fields),
        outside_input=bool(tools or searches) or any(map(fields.get, _STORED)) or refers,
        searches=searches,
        tool_uses=min(server_tools.uses(tools, fields), MOST_TOKENS),
        unlimited_tool=any(server_tools.limit(tool, fields) is None for tool in tools),
        hour_cache=priced_writes and bool(_HOUR.search(body)),
        passes=2 if "compact" in str(fields.get("context_management")) else 1,
        advisor=next((model for tool in tools if isinstance(model := tool.get("model"), str)), None),
    )


def _fields(body: bytes) -> Json:
    """The history and the tools' schemas are nearly all of a body, and are left unread."""
    try:
        return {name: _skimmed(name, value) for name, value in _outermost.decode(body).items()}
    except (msgspec.DecodeError, UnicodeError):  # a lone surrogate, or tools that are no list of objects
        document: Any = jsonio.loads(body)
        return dict(document)


def _skimmed(name: str, value: msgspec.Raw) -> Any:
    if name == "tools":
        return [{key: _skimmed(key, each) for key, each in tool.items()} for tool in _tools.decode(value)]
    return None if name in _BULKY else jsonio.loads(bytes(value))
