"""A Messages request, in core types."""

from functools import partial

from msgspec import structs

from onceway._core.messages import Request, ToolChoice
from onceway._wire import fields, options
from onceway._wire.callers import is_claude_code
from onceway._wire.fields import Json, invalid
from onceway._wire.messages.blocks import Blocks
from onceway._wire.messages.tools import Toolbox
from onceway._wire.messages.write_reply import Answer
from onceway._wire.protocol import Headers, Reading
from onceway._wire.transcript import Transcript

_KNOWN = options.AS_GIVEN | frozenset(
    {"model", "system", "messages", "tools", "tool_choice", "stream", "max_tokens", "stop_sequences"}
    | {"thinking", "output_config", "output_format"}
)
_PLAIN = frozenset({"model", "tool_choice", "thinking", "service_tier"})
_CHOICES = {"auto": ToolChoice("auto"), "any": ToolChoice("required"), "none": ToolChoice("none")}


def read(body: bytes, headers: Headers) -> Reading:
    document, notes = fields.document(body), set[str]()
    model = fields.a_name(document.get("model"), ("model",))
    options.check(document)
    options.note_dropped(document, _KNOWN, notes)
    toolbox, history = Toolbox(document.get("tools"), notes), Transcript(notes)
    blocks = Blocks(body, toolbox, history)
    blocks.system(document.get("system"))
    blocks.messages(document.get("messages"))
    choice, parallel = _choice(document.get("tool_choice"))
    if choice and choice.name:
        toolbox.reveal(choice.name)
    offered = toolbox.offered()
    tools = tuple(offered.values())
    if document.get("mcp_servers"):
        toolbox.built_ins.drop("mcp_servers")
    missed = toolbox.built_ins.missed(tools, choice)
    # Claude Code fills in defaults, drops a `cd` and trims lines in the calls of its history.
    loose = is_claude_code(headers)
    messages = history.messages(("messages",))
    request = Request(
        model=model,
        messages=tuple(
            structs.replace(each, loose=True) if loose and each.calls else each for each in messages
        ),
        loose_calls=loose,
        tools=tools,
        tool_choice=choice if missed or not choice else options.possible(choice, tools),
        obstacle=missed,
        parallel_calls=parallel,
        options=_options(document, notes),
        stream=bool(fields.maybe_flag(document.get("stream"), ("stream",))),
        session=fields.session(None, headers),
        fields=fields.outline(document, _PLAIN),
        notes=tuple(sorted(notes)),
    )
    return Reading(request, partial(Answer, model, blocks.ids, headers), list(offered))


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


def _options(document: Json, notes: set[str]) -> Json:
    output = options.section(document, "output_config", ("effort", "format"), notes)
    effort = fields.maybe_text(output.get("effort"), ("output_config", "effort"))
    thinking = _thinking(document, notes)
    if effort and thinking == {"type": "disabled"}:
        notes.add("dropped `output_config.effort`, since thinking is off")
        effort = None
    stops = fields.a_list(document.get("stop_sequences"), ("stop_sequences",))
    renamed = {
        "max_tokens": fields.maybe_count(document.get("max_tokens"), ("max_tokens",)),
        "stop": [fields.a_text(stop, ("stop_sequences", index)) for index, stop in enumerate(stops)] or None,
        "thinking": thinking,
        "reasoning_effort": effort,
        "response_format": options.response_format(output.get("format"), ("output_config", "format"))
        or options.response_format(document.get("output_format"), ("output_format",)),
    }
    return options.as_given(document, options.AS_GIVEN) | options.as_given(renamed, renamed)


def _thinking(document: Json, notes: set[str]) -> Json | None:
    if document.get("thinking") is None:
        return None
    mode = fields.a_name(
        options.section(document, "thinking", ("type",), notes).get("type"), ("thinking", "type")
    )
    if mode not in ("enabled", "disabled"):
        notes.add(f"sent the thinking type `{options.shown(mode)}` as `enabled`")
    return {"type": "disabled" if mode == "disabled" else "enabled"}
