"""A Messages request, in core types."""

from functools import partial

from msgspec import structs

from onceway._core import agents
from onceway._core.messages import Echo, Original, Request, ToolChoice
from onceway._core.options import Options, of_terms
from onceway._core.shapes import at
from onceway._wire import built_in, fields, options, quirks
from onceway._wire.documents import Document
from onceway._wire.fields import Json, invalid
from onceway._wire.messages.blocks import Blocks
from onceway._wire.messages.names import WIRE
from onceway._wire.messages.relay import MessagesRelay
from onceway._wire.messages.write_reply import Answer
from onceway._wire.protocol import Headers, Reading

_KNOWN = options.AS_GIVEN | frozenset(
    {"model", "system", "messages", "tools", "tool_choice", "stream", "max_tokens", "stop_sequences"}
    | {"thinking", "output_config", "output_format"}
)
_PLAIN = frozenset({"model", "tool_choice", "thinking", "service_tier"})
# The parts have the system prompt, without the line in it that varies.
_NOT_IDENTITY = ("model", "stream", "metadata", "system")
_CHOICES = {"auto": ToolChoice("auto"), "any": ToolChoice("required"), "none": ToolChoice("none")}


def read(source: Document, headers: Headers) -> Reading:
    document = source.values
    model = fields.a_name(document.get("model"), ("model",))
    options.check(document)
    echo = Echo.NO_ARGUMENTS if agents.caller(headers).edits_calls else Echo.EXACT
    blocks = Blocks.of(source, echo)
    toolbox, history, notes = blocks.toolbox, blocks.history, blocks.history.notes
    options.note_dropped(document, _KNOWN, notes)
    choice, parallel = _choice(document.get("tool_choice"))
    if choice and choice.name:
        toolbox.reveal(choice.name)
    offered = toolbox.offered()
    tools = tuple(offered.values())
    if document.get("mcp_servers"):
        toolbox.built_ins.drop("mcp_servers")
    if _only_warms_the_cache(document):
        history.bar(("max_tokens",), "must be a whole number of at least 1")
    missed = toolbox.built_ins.missed(tools, choice)
    spans, messages, paired = history.finish(("messages",))
    built_ins = bool(toolbox.built_ins.kinds)
    original = Original(
        wire=WIRE,
        body=source.body,
        written=source.written,
        document=document,
        headers=fields.passed_on(headers, "anthropic-version", "anthropic-beta"),
        messages=messages,
        spans=spans,
        spare=history.spare,
        has_our_own=history.has_our_own,
        tools=toolbox.every_tool(),
        tool_choice=built_in.choice_when_offered(choice) if built_ins else choice,
        has_unseen_tools=toolbox.has_toolsets,
        features=frozenset([quirks.BUILT_IN_TOOLS] if built_ins else []),
        notes=tuple(sorted(paired.notes)),
        identity=partial(source.identity, _NOT_IDENTITY),
    )
    request = Request(
        model=model,
        messages=paired.messages,
        original=original,
        unpaired=paired.fault,
        provider_state=document.get("container") is not None,
        acts_on_provider=bool(document.get("mcp_servers")),
        echo=echo,
        tools=tools,
        tool_choice=choice if missed or not choice else options.possible(choice, tools),
        obstacle=history.obstacle or missed,
        parallel_calls=parallel,
        options=_options(document, notes),
        stream=bool(fields.maybe_flag(document.get("stream"), ("stream",))),
        session=fields.session(None, headers),
        fields=fields.outline(document, _PLAIN),
        notes=tuple(sorted(notes)),
    )
    writer = partial(Answer, model, blocks.ids, headers)
    return Reading(request, writer, partial(MessagesRelay, headers), list(offered))


def _only_warms_the_cache(document: Json) -> bool:
    return type(most := document.get("max_tokens")) is int and most == 0


def _choice(value: object) -> tuple[ToolChoice | None, bool | None]:
    """The choice, and whether calls may be parallel."""
    if value is None:
        return None, None
    given = fields.an_object(value, ("tool_choice",))
    kind = fields.a_name(given.get("type"), ("tool_choice", "type"))
    name = "disable_parallel_tool_use"
    parallel = False if fields.maybe_flag(given.get(name), ("tool_choice", name)) else None
    if kind == "tool":
        return ToolChoice("named", fields.a_name(given.get("name"), ("tool_choice", "name"))), parallel
    if kind not in _CHOICES:
        raise invalid(("tool_choice", "type"), 'must be "auto", "any", "tool" or "none"')
    return _CHOICES[kind], parallel


def _options(document: Json, notes: set[str]) -> Options:
    output = options.section(document, "output_config", ("effort", "format"), notes)
    effort = fields.maybe_text(output.get("effort"), ("output_config", "effort"))
    thinking = _thinking(document, notes)
    if effort and thinking is False:
        notes.add("dropped `output_config.effort`, since thinking is off")
        effort = None
    stops = fields.a_list(document.get("stop_sequences"), ("stop_sequences",))
    most = None if _only_warms_the_cache(document) else document.get("max_tokens")
    budget = at(document, "thinking", "budget_tokens")
    return structs.replace(
        of_terms(options.as_given(document, options.AS_GIVEN)),
        max_output=fields.maybe_count(most, ("max_tokens",)),
        stop=tuple([fields.a_text(stop, ("stop_sequences", n)) for n, stop in enumerate(stops)]) or None,
        thinking=thinking,
        thinking_budget=budget if type(budget) is int else None,
        effort=effort,
        format=options.output_format(output.get("format"), ("output_config", "format"))
        or options.output_format(document.get("output_format"), ("output_format",)),
    )


def _thinking(document: Json, notes: set[str]) -> bool | None:
    if document.get("thinking") is None:
        return None
    mode = fields.a_name(
        options.section(document, "thinking", ("type",), notes).get("type"), ("thinking", "type")
    )
    if mode not in ("enabled", "disabled"):
        notes.add(f"sent the thinking type `{options.shown(mode)}` as `enabled`")
    return mode != "disabled"
