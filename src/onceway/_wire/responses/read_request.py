"""A Responses request, in core types."""

from functools import partial
from typing import Any

from onceway._core.messages import Request, Tool, ToolChoice
from onceway._wire import fields, options
from onceway._wire.callers import is_codex
from onceway._wire.fields import OVERFLOWS, Json, Place, invalid
from onceway._wire.protocol import Headers, Reading
from onceway._wire.responses.items import WHOLE_HISTORY, Items, name_in
from onceway._wire.responses.tools import SEARCH, Name, Toolbox
from onceway._wire.responses.write_reply import Response
from onceway._wire.transcript import Transcript

_AS_GIVEN = options.AS_GIVEN | {"service_tier", "stop", "thinking"}
_TELEMETRY = frozenset({"user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"})
_BUILT_IN = ""  # stands for the built-in tool that `tool_choice` asks for: no function has this name
_SEALED = "reasoning.encrypted_content"
_STATEFUL = ("previous_response_id", "conversation", "background")
_READ_HERE = frozenset(
    {"model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream"}
    | {"max_output_tokens", "reasoning", "text"}
)
_KNOWN = _READ_HERE | _AS_GIVEN | _TELEMETRY
_PLAIN = frozenset({"model", "tool_choice", "reasoning", "include", "thinking", "service_tier", "truncation"})


def read(body: bytes, headers: Headers) -> Reading:
    document, notes = fields.document(body), set[str]()
    model = fields.a_name(document.get("model"), ("model",))
    _refuse_state(document)
    options.check(document)
    options.note_dropped(document, _KNOWN, notes)
    toolbox, history = Toolbox(notes), Transcript(notes)
    toolbox.offer(document.get("tools"), ("tools",))
    items = Items(document.get("input"), toolbox, history)
    toolbox.settle()
    if instructions := fields.maybe_text(document.get("instructions"), ("instructions",)):
        history.say("system", [instructions], ("instructions",))
    items.write()
    choice, tools = _choice(document.get("tool_choice"), toolbox)
    missed = toolbox.built_ins.missed(list(tools.values()), choice)
    cache_key = fields.maybe_text(document.get("prompt_cache_key"), ("prompt_cache_key",))
    request = Request(
        model=model,
        messages=history.messages(("input",)),
        tools=tuple(tools.values()),
        tool_choice=choice if missed or not choice else options.possible(choice, list(tools.values())),
        obstacle=missed,
        parallel_calls=fields.maybe_flag(document.get("parallel_tool_calls"), ("parallel_tool_calls",)),
        options=_options(document, notes),
        telemetry=options.as_given(document, _TELEMETRY),
        stream=bool(fields.maybe_flag(document.get("stream"), ("stream",))),
        session=fields.session(cache_key, headers),
        fields=fields.outline(document, _PLAIN),
        notes=tuple(sorted(notes)),
    )
    # Codex compacts on one code alone, which a failed response gives for either kind of overflow.
    in_stream = OVERFLOWS if is_codex(headers) else frozenset()
    # Codex sends the text itself back, and would only carry it twice.
    seals = _SEALED in fields.a_list(document.get("include"), ("include",)) and not is_codex(headers)
    writer = partial(Response, document, toolbox, seals=seals)
    return Reading(request, writer, toolbox.schemas(list(tools)), in_stream)


def _refuse_state(document: Json) -> None:
    for name in _STATEFUL:
        if document.get(name) is not None and document[name] is not False:
            raise invalid((name,), f"is not supported: {WHOLE_HISTORY}")
    if document.get("prompt") is not None:
        raise invalid(("prompt",), "is not supported: the bridge keeps no templates, so send `instructions`")


def _options(document: Json, notes: set[str]) -> Json:
    reasoning = options.section(document, "reasoning", ("effort", "summary"), notes)
    text = options.section(document, "text", ("format", "verbosity"), notes)
    renamed = {
        "max_tokens": fields.maybe_count(document.get("max_output_tokens"), ("max_output_tokens",)),
        "reasoning_effort": fields.maybe_text(reasoning.get("effort"), ("reasoning", "effort")),
        "response_format": options.response_format(text.get("format"), ("text", "format")),
        "verbosity": fields.maybe_text(text.get("verbosity"), ("text", "verbosity")),
    }
    return options.as_given(document, _AS_GIVEN) | options.as_given(renamed, renamed)


def _choice(value: Any, toolbox: Toolbox) -> tuple[ToolChoice | None, dict[Name, Tool]]:
    """The choice, and the tools that it leaves."""
    tools = toolbox.tools()
    match value:
        case None:
            return None, tools
        case "auto" | "none" | "required":
            return ToolChoice(value), tools
        case {"type": "function" | "custom"}:
            return ToolChoice("named", toolbox.flat(name_in(value, ("tool_choice",)))), tools
        case {"type": "allowed_tools", "mode": "auto" | "required" as mode, "tools": list(listed)}:
            allowed = {_allowed(each, ("tool_choice", "tools", index)) for index, each in enumerate(listed)}
            left = {name: tool for name, tool in tools.items() if allowed & {name, Name("", name.namespace)}}
            return ToolChoice(mode), left
        case {"type": "tool_search"} if Name(SEARCH) in tools:
            return ToolChoice("named", SEARCH), tools
        case {"type": str(kind)} if kind != "allowed_tools":
            toolbox.built_ins.drop(kind, _BUILT_IN)
            return ToolChoice("named", _BUILT_IN), tools
    raise invalid(("tool_choice",), 'must be "auto", "none", "required" or name tools that the client runs')


def _allowed(value: object, place: Place) -> Name | None:
    entry = fields.an_object(value, place)
    match entry.get("type"):
        case "function" | "custom":
            return name_in(entry, place)
        case "namespace":
            return Name("", name_in(entry, place).name)
        case "tool_search":
            return Name(SEARCH)
    return None
