"""The tools in a request that its provider runs and bills, on any wire, and the limit on their uses."""

from typing import Any

from onceway._wire.fields import Json
from onceway._wire.forwarding import decoded

MOST_USES = 20  # what a tool without a limit is given under a cap on money

# How the types begin of the tools that a client runs. Gemini names a tool by its key.
_CLIENTS = (
    *("function", "custom", "namespace", "local_shell", "shell", "apply_patch", "computer"),
    *("bash_", "text_editor_", "memory_", "browser_toolset_", "wait_"),
    "tool_search",  # it only picks among the request's own tools, and has no fee
)
_WITH_MAX_USES = ("web_search_", "web_fetch_", "advisor_")  # in Messages


def offered(fields: Json) -> list[Json]:
    tools = [tool for tool in _listed(fields.get("tools")) if isinstance(tool, dict)]
    if "contents" in fields:
        named = [name for tool in tools for name, value in tool.items() if value is not None]
        return [{"type": name} for name in named if not name.startswith(_CLIENTS)]
    servers = [tool for tool in tools if not str(tool.get("type") or "function").startswith(_CLIENTS)]
    return servers + [{"type": "mcp"} for _ in _listed(fields.get("mcp_servers"))]


def limit(tool: Json, fields: Json) -> int | None:
    """How often it may be used. In Responses, that is for all of them together."""
    given = fields.get("max_tool_calls") if _is_responses(fields) else _own_limit(tool)
    return given if type(given) is int and given >= 0 else None


def uses(tools: list[Json], fields: Json) -> int:
    """How often these may be used in all, if each has its limit or `MOST_USES`."""
    limits = [MOST_USES if (given := limit(tool, fields)) is None else given for tool in tools]
    return max(limits, default=0) if _is_responses(fields) else sum(limits)


def give_limits(fields: Json) -> bool:
    """Gives each server tool a limit, if it has none and its wire knows one. False if nothing changed."""
    read = fields | {name: decoded(fields.get(name)) for name in ("tools", "max_tool_calls")}
    unlimited = [tool for tool in offered(read) if limit(tool, read) is None]
    if unlimited and _is_responses(fields):
        fields["max_tool_calls"] = MOST_USES
        return True
    if chosen := [tool for tool in unlimited if _takes_a_limit(tool)]:
        tools = _listed(read["tools"])
        fields["tools"] = [tool | {"max_uses": MOST_USES} if tool in chosen else tool for tool in tools]
    return bool(chosen)


def _is_responses(fields: Json) -> bool:
    return "messages" not in fields and "contents" not in fields


def _takes_a_limit(tool: Json) -> bool:
    return str(tool.get("type")).startswith(_WITH_MAX_USES)


def _own_limit(tool: Json) -> Any:
    return tool.get("max_uses") if _takes_a_limit(tool) else None


def _listed(value: Any) -> list[Any]:
    """Gemini takes one tool for a list of one."""
    return value if isinstance(value, list) else [value] if isinstance(value, dict) else []
