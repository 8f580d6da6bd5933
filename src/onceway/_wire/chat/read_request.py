"""A Chat Completions request, in core types."""

from functools import partial
from typing import Any

from onceway._core.messages import Original, Request, Tool, ToolChoice
from onceway._core.options import of_terms
from onceway._core.shapes import at
from onceway._wire import built_in, custom_tools, fields, quirks
from onceway._wire.built_in import BuiltIns
from onceway._wire.chat.extras import WIRE
from onceway._wire.chat.read_messages import Messages
from onceway._wire.chat.relay import ChatRelay
from onceway._wire.chat.tools import Toolbox
from onceway._wire.chat.write_reply import Completion
from onceway._wire.documents import Document
from onceway._wire.fields import Json, invalid
from onceway._wire.history import Paired
from onceway._wire.protocol import Headers, Reading

_READ_HERE = frozenset(
    {"model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stream", "stream_options", "n"}
)
_TELEMETRY = frozenset(
    {"user", "user_id", "metadata", "client_metadata", "store", "safety_identifier"}
    | {"prompt_cache_key", "prompt_cache_retention"}
)
_PLAIN = frozenset(
    {"model", "tool_choice", "stream_options", "thinking", "reasoning_effort", "response_format"}
    | {"service_tier"}
)
_SEARCH = "web_search_options"


def read(source: Document, headers: Headers) -> Reading:
    _check_options(document := source.values)
    toolbox = source.derived("tools", Toolbox)
    model = fields.a_name(document.get("model"), ("model",))
    seen = Messages.of(source)
    paired = Paired(toolbox.with_raw_calls_wrapped(seen.read), seen.in_turn.count)
    notes, features = {*seen.notes, *paired.notes}, set(toolbox.features)
    built_ins = BuiltIns(notes)
    for kind, _ in toolbox.built_in:
        built_ins.drop(kind)
    if document.get(_SEARCH) is not None:
        built_ins.drop(_SEARCH)
        features.add(quirks.BUILT_IN_TOOLS)
    if seen.custom_calls or quirks.CUSTOM_TOOLS in features:
        notes.add(custom_tools.NOTE)
        features.add(quirks.CUSTOM_TOOLS)
    if at(document, "tool_choice", "name"):
        features.add(quirks.FLAT_TOOLS)
    choice, tools = _choice(document.get("tool_choice"), toolbox.tools, built_ins)
    rest = {name: value for name, value in document.items() if name not in _READ_HERE}
    request = Request(
        model=model,
        messages=paired.messages,
        tools=tools,
        tool_choice=choice,
        parallel_calls=fields.maybe_flag(document.get("parallel_tool_calls"), ("parallel_tool_calls",)),
        options=of_terms({name: value for name, value in rest.items() if name not in _TELEMETRY}),
        telemetry={name: value for name, value in rest.items() if name in _TELEMETRY},
        stream=bool(fields.maybe_flag(document.get("stream"), ("stream",))),
        session=fields.session(
            fields.maybe_text(rest.get("prompt_cache_key"), ("prompt_cache_key",)), headers
        ),
        fields=fields.outline(document, _PLAIN),
        notes=tuple(sorted(notes)),
        obstacle=seen.obstacle or built_ins.missed(tools, choice),
        unpaired=paired.fault,
        original=Original(
            wire=WIRE,
            body=source.body,
            written=source.written,
            document=document,
            messages=seen.read,
            tools=tools,
            tool_choice=built_in.choice_when_offered(choice) if built_ins.kinds else choice,
            features=frozenset(features),
            notes=tuple(sorted(paired.notes)),
            identity=toolbox.built_in.copy if toolbox.built_in else None,
        ),
    )
    # Whether a stream is to end with a chunk that has usage and no choices.
    usage = bool((document.get("stream_options") or {}).get("include_usage"))
    return Reading(
        request, partial(Completion, model, toolbox, usage, headers), partial(ChatRelay, toolbox, usage)
    )


def _check_options(document: Json) -> None:
    fields.one_reply(document)
    for name in ("max_tokens", "max_completion_tokens"):
        fields.maybe_count(document.get(name), (name,))
    if document.get("stream_options") is not None:
        fields.an_object(document["stream_options"], ("stream_options",))
    if document.get("functions"):
        raise invalid(("functions",), "is the retired form of `tools`, which the bridge takes instead")


def _choice(
    value: Any, tools: tuple[Tool, ...], built_ins: BuiltIns
) -> tuple[ToolChoice | None, tuple[Tool, ...]]:
    """The choice, and the tools that it leaves."""
    match value:
        case None:
            return None, tools
        case {"type": str(kind)} if kind in built_ins.kinds:
            return ToolChoice("named", kind), tools
        case "required" | "any" if not tools and not built_ins.kinds:
            raise invalid(("tool_choice",), "requires a call, but `tools` offers none")
        case "auto" | "none" | "required" | "any":  # the last is Mistral's word
            return ToolChoice("required" if value == "any" else value), tools
        case {"allowed_tools": {"mode": "auto" | "required" as mode, "tools": list(listed)}}:
            allowed = list(map(_named, listed))
            return ToolChoice(mode), tuple([tool for tool in tools if tool.name in allowed])
    if not (name := _named(value)):
        raise invalid(
            ("tool_choice",), 'must be "auto", "none", "required" or an object that names a function'
        )
    if all(tool.name != name for tool in tools):
        raise invalid(("tool_choice",), "names a function that `tools` does not offer")
    return ToolChoice("named", name), tools


def _named(value: object) -> str | None:
    match value:
        case {"function": {"name": str(name)}} | {"custom": {"name": str(name)}}:
            return name
        case {"type": "function" | "custom", "name": str(name)}:  # in the form of Responses
            return name
    return None
