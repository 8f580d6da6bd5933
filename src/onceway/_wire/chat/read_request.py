"""A Chat Completions request, in core types."""

from collections.abc import Callable, Mapping
from typing import Any

from onceway._core import limits
from onceway._core.messages import Message, Request, Tool, ToolChoice
from onceway._wire import fields
from onceway._wire.built_in import BuiltIns
from onceway._wire.chat.messages import read_messages
from onceway._wire.fields import Json, Place, invalid

WIRE = "chat"

Tools = tuple[tuple[Tool, ...], tuple[str, ...]]  # the functions, and the types of the built-in tools
ReadMessages = Callable[[object, set[str]], tuple[Message, ...]]

_READ_HERE = frozenset(
    {"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stream", "stream_options", "n"}
)
_TELEMETRY = frozenset(
    {"user", "user_id", "metadata", "client_metadata", "store", "safety_identifier"}
    | {"prompt_cache_key", "prompt_cache_retention"}
)
_PLAIN = frozenset(
    {
        "model",
        "tool_choice",
        "stream_options",
        "thinking",
        "reasoning_effort",
        "response_format",
        "service_tier",
    }
)
_NO_LOGPROBS = "the reply's `logprobs` are not passed back"


def from_document(
    document: Json,
    headers: Mapping[str, str],
    read_messages: ReadMessages = read_messages,
    known_tools: Tools | None = None,
) -> Request:
    _check_options(document)
    notes: set[str] = set()
    tools, kinds = known_tools or read_tools(document.get("tools"))
    built_ins = BuiltIns(notes)
    for kind in kinds:
        built_ins.drop(kind)
    choice = _choice(document.get("tool_choice"), tools, built_ins)
    cache_key = fields.maybe_text(document.get("prompt_cache_key"), ("prompt_cache_key",))
    rest = {name: value for name, value in document.items() if name not in _READ_HERE}
    return Request(
        model=fields.a_name(document.get("model"), ("model",)),
        messages=read_messages(document.get("messages"), notes),
        tools=tools,
        tool_choice=choice,
        obstacle=built_ins.missed(tools, choice),
        parallel_calls=fields.maybe_flag(document.get("parallel_tool_calls"), ("parallel_tool_calls",)),
        options={name: value for name, value in rest.items() if name not in _TELEMETRY},
        telemetry={name: value for name, value in rest.items() if name in _TELEMETRY},
        stream=bool(fields.maybe_flag(document.get("stream"), ("stream",))),
        session=fields.session(cache_key, headers),
        fields=fields.outline(document, _PLAIN),
        notes=tuple(sorted(notes | {_NO_LOGPROBS} if document.get("logprobs") else notes)),
    )


def wants_usage(document: Json) -> bool:
    """Whether a stream is to end with a chunk that has usage and no choices."""
    return bool((document.get("stream_options") or {}).get("include_usage"))


def read_tools(value: object) -> Tools:
    tools: dict[str, Tool] = {}
    built_in = []
    for index, entry in enumerate(fields.a_list(value, ("tools",), limits.TOOLS)):
        match entry:
            case {"type": str(kind)} if kind not in ("function", "custom"):
                built_in.append(kind)
                continue
        tool = _tool(entry, ("tools", index))
        if tools.setdefault(tool.name, tool) is not tool:
            raise invalid(("tools", index, "function", "name"), "is also the name of an earlier tool")
    return tuple(tools.values()), tuple(built_in)


def _check_options(document: Json) -> None:
    fields.one_reply(document)
    for name in ("max_tokens", "max_completion_tokens"):
        fields.maybe_count(document.get(name), (name,))
    if document.get("stream_options") is not None:
        fields.an_object(document["stream_options"], ("stream_options",))
    if document.get("functions"):
        raise invalid(("functions",), "is the retired form of `tools`, which the bridge takes instead")


def _tool(value: object, place: Place) -> Tool:
    entry = fields.an_object(value, place)
    if entry.get("type", "function") != "function":
        raise invalid((*place, "type"), 'must be "function"')
    place = (*place, "function")
    function = fields.an_object(entry.get("function"), place)
    parameters = function.get("parameters")
    return Tool(
        fields.a_name(function.get("name"), (*place, "name")),
        fields.maybe_text(function.get("description"), (*place, "description")),
        None if parameters is None else fields.an_object(parameters, (*place, "parameters")),
        fields.maybe_flag(function.get("strict"), (*place, "strict")),
    )


def _choice(value: Any, tools: tuple[Tool, ...], built_ins: BuiltIns) -> ToolChoice | None:
    match value:
        case None:
            return None
        case {"type": str(kind)} if kind in built_ins.kinds:
            return ToolChoice("named", kind)
        case "required" if not tools and not built_ins.kinds:
            raise invalid(("tool_choice",), "requires a call, but `tools` offers none")
        case "auto" | "none" | "required":
            return ToolChoice(value)
        case {"function": {"name": str(name)}}:
            if all(tool.name != name for tool in tools):
                raise invalid(("tool_choice",), "names a function that `tools` does not offer")
            return ToolChoice("named", name)
    raise invalid(("tool_choice",), 'must be "auto", "none", "required" or an object that names a function')
