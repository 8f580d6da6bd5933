"""The fields of a request that a response repeats. Open Responses requires each of them."""

from typing import Any

from msgspec import Raw

from onceway._core import jsonio
from onceway._wire.documents import Document
from onceway._wire.fields import Json

# With what each is when the request has none.
_USUAL: Json = {
    **dict.fromkeys(("model", "instructions", "previous_response_id", "max_output_tokens", "max_tool_calls")),
    **dict.fromkeys(("reasoning", "safety_identifier", "prompt_cache_key")),
    **dict.fromkeys(("presence_penalty", "frequency_penalty", "top_logprobs"), 0),
    **dict.fromkeys(("temperature", "top_p"), 1),
    "parallel_tool_calls": True,
    "tool_choice": "auto",
    "tools": [],
    "text": {},
    "truncation": "disabled",
    "service_tier": "default",
    "metadata": {},
}


def of(source: Document) -> Json:
    document = source.values
    given = {name: usual if document.get(name) is None else document[name] for name, usual in _USUAL.items()}
    reasoning = given["reasoning"]
    return given | {
        "store": False,
        "background": False,
        "tools": source.derived("tools", _tools),
        "text": {**given["text"], "format": _format(given["text"].get("format") or {"type": "text"})},
        "reasoning": None if reasoning is None else {"effort": None, "summary": None, **reasoning},
    }


def _tools(tools: list[Json] | None) -> Raw:
    """They are most of a response, and a stream has three of those."""
    return Raw(jsonio.dumps(list(map(_tool, tools or ()))))


def _tool(tool: Json) -> Json:
    if tool.get("type", "function") != "function":
        return tool
    return {"type": "function", **dict.fromkeys(("description", "parameters", "strict")), **tool}


def _format(given: Any) -> Any:
    usual = {"name": "answer", "description": None, "strict": False}
    return usual | given if given["type"] == "json_schema" else given
