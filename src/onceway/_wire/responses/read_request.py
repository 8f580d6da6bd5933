"""A Responses request, in core types."""

from functools import partial
from typing import Any

from msgspec import structs

from onceway._core import agents
from onceway._core.errors import Stop
from onceway._core.messages import Original, Request, Tool, ToolChoice
from onceway._core.options import Options, of_terms
from onceway._core.shapes import word
from onceway._wire import built_in, fields, options, quirks
from onceway._wire.built_in import BuiltIns
from onceway._wire.documents import Document
from onceway._wire.fields import OVERFLOWS, Json, Place, invalid
from onceway._wire.protocol import Headers, Reading
from onceway._wire.responses.compaction import Compacted, Summary
from onceway._wire.responses.items import Items, name_in
from onceway._wire.responses.names import COMPACT, SEALED, WIRE
from onceway._wire.responses.relay import ResponsesRelay
from onceway._wire.responses.tools import SEARCH, Name, Toolbox
from onceway._wire.responses.write_reply import Response

_AS_GIVEN = options.AS_GIVEN | {"service_tier", "stop", "thinking"}
_TELEMETRY = frozenset({"user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"})
_BUILT_IN = ""  # stands for the built-in tool that `tool_choice` asks for: no function has this name
_NOT_IDENTITY = _TELEMETRY | {"model", "stream", "stream_options", "metadata", "client_metadata"}
_READ_HERE = frozenset(
    {"model", "input", "instructions", "tools", "tool_choice", "parallel_tool_calls", "stream"}
    | {"max_output_tokens", "reasoning", "text"}
)
_KNOWN = _READ_HERE | _AS_GIVEN | _TELEMETRY
_PLAIN = frozenset({"model", "tool_choice", "reasoning", "include", "thinking", "service_tier", "truncation"})


def read(source: Document, headers: Headers) -> Reading:
    return _read(source, headers, "")


def read_compaction(source: Document, headers: Headers) -> Reading:
    return _read(source, headers, COMPACT)


def _read(source: Document, headers: Headers, below: str) -> Reading:
    document = source.values
    model = fields.a_name(document.get("model"), ("model",))
    options.check(document)
    if document.get("background") and not document.get("stream"):
        raise invalid(
            ("background",), "is supported only with `stream`, since no route gives a reply afterwards"
        )
    items = Items.of(source)
    toolbox, history, notes, stateful = items.toolbox, items.history, items.history.notes, items.refers
    built_ins = items.built_ins
    options.note_dropped(document, _KNOWN, notes)
    if below:
        items.ask_for_a_summary()
    choice, tools = _choice(document.get("tool_choice"), toolbox, built_ins)
    missed = built_ins.missed(list(tools.values()), choice)
    cache_key = fields.maybe_text(document.get("prompt_cache_key"), ("prompt_cache_key",))
    spans, as_read, paired = history.finish(("input",))
    # A provider may hold the calls that these results answer. It takes other items between the two, too.
    messages = tuple(as_read) if stateful else paired.messages
    mended = bool(paired.fault) and not stateful
    original = Original(
        wire=WIRE,
        body=source.body,
        written=source.written,
        document=document,
        below=below,
        headers=fields.passed_on(headers, "openai-beta"),
        messages=as_read if mended else messages,
        spans=spans,
        spare=history.spare,
        has_our_own=history.has_our_own,
        tools=tuple(toolbox.tools.values()),
        tool_choice=built_in.choice_when_offered(choice) if built_ins.kinds or stateful else choice,
        flat_names=toolbox.flat_names(),
        features=toolbox.features(built_ins).union(
            [quirks.COMPACTION] if items.compacts or items.was_compacted else []
        ),
        has_unseen_tools=items.changes_tools or document.get("prompt") is not None,
        notes=tuple(sorted(paired.notes)) if mended else (),
        identity=lambda: (below, source.identity(_NOT_IDENTITY)),
    )
    request = Request(
        model=model,
        messages=messages,
        original=original,
        unpaired=paired.fault if mended else None,
        provider_state=stateful,
        follows=word(document.get("previous_response_id")),
        compactions=items.compactions,
        acts_on_provider="mcp" in built_ins.kinds or document.get("conversation") is not None,
        tools=tuple(tools.values()),
        tool_choice=choice
        if missed or stateful or not choice
        else options.possible(choice, list(tools.values())),
        obstacle=history.obstacle or missed,
        parallel_calls=fields.maybe_flag(document.get("parallel_tool_calls"), ("parallel_tool_calls",)),
        options=_options(document, notes),
        telemetry=options.as_given(document, _TELEMETRY),
        stream=bool(fields.maybe_flag(document.get("stream"), ("stream",))),
        session=fields.session(cache_key, headers),
        fields=fields.outline(document, _PLAIN),
        notes=tuple(sorted(notes)),
    )
    agent = agents.caller(headers)
    in_stream = OVERFLOWS if agent.overflow_in_a_stream else frozenset()
    seals = (
        SEALED in fields.a_list(document.get("include"), ("include",)) and not agent.returns_reasoning_text
    )
    kind: type[Response] = Response
    if items.compacts:
        kind = Compacted if below else Summary
        request = _for_a_summary(request, history.obstacle, whole=bool(below))
    writer = partial(kind, source, toolbox, seals=seals, agent=agent)
    return Reading(request, writer, partial(ResponsesRelay, headers), toolbox.schemas(tools), in_stream)


def _for_a_summary(request: Request, obstacle: Stop | None, *, whole: bool) -> Request:
    return structs.replace(
        request,
        summarises=True,
        tools=(),
        tool_choice=None,
        options=structs.replace(request.options, format=None),
        stream=request.stream and not whole,
        obstacle=obstacle,
    )


def _options(document: Json, notes: set[str]) -> Options:
    reasoning = options.section(document, "reasoning", ("effort", "summary"), notes)
    text = options.section(document, "text", ("format", "verbosity"), notes)
    return structs.replace(
        of_terms(options.as_given(document, _AS_GIVEN)),
        max_output=fields.maybe_count(document.get("max_output_tokens"), ("max_output_tokens",)),
        effort=fields.maybe_text(reasoning.get("effort"), ("reasoning", "effort")),
        format=options.output_format(text.get("format"), ("text", "format")),
        verbosity=fields.maybe_text(text.get("verbosity"), ("text", "verbosity")),
    )


def _choice(value: Any, toolbox: Toolbox, built_ins: BuiltIns) -> tuple[ToolChoice | None, dict[Name, Tool]]:
    """The choice, and the tools that it leaves."""
    tools = toolbox.tools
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
            built_ins.drop(kind, _BUILT_IN)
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
