"""The options of Responses and Messages. Only what is known to mean something to a provider goes on."""

from collections.abc import Collection, Sequence

from onceway._core.messages import Tool, ToolChoice
from onceway._core.options import Format, Options, format_of
from onceway._core.wording import printable
from onceway._wire import fields
from onceway._wire.fields import Json, Place, invalid

# These mean the same everywhere. Most come as an SDK's `extra_body`.
_NUMBERS = ("temperature", "top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty")
AS_GIVEN = frozenset({*_NUMBERS, "search"})
_EFFORTS = {word: word for word in ("minimal", "low", "medium", "high", "xhigh", "max")} | {"ultra": "max"}
_NAME_LENGTH = 80
_NAMED_IN_NOTES = 32


def check(document: Json) -> None:
    fields.one_reply(document)
    for name, value in as_given(document, _NUMBERS).items():
        if type(value) not in (int, float):
            raise invalid((name,), "must be a number")


def as_given(document: Json, names: Collection[str]) -> Json:
    return {name: value for name, value in document.items() if name in names and value is not None}


def section(document: Json, name: str, known: Collection[str], notes: set[str]) -> Json:
    """An object of options, which is empty if it is null or missing."""
    value = {} if document.get(name) is None else fields.an_object(document[name], (name,))
    note_dropped(value, known, notes, f"{name}.")
    return value


def note_dropped(given: Json, known: Collection[str], notes: set[str], within: str = "") -> None:
    dropped = [name for name, value in given.items() if name not in known and value is not None]
    notes.update(f"dropped `{within}{shown(name)}`" for name in dropped[:_NAMED_IN_NOTES])


def left_out(options: Options, telemetry: Json, sent: Collection[str]) -> list[str]:
    """A note on each option, by its term, that a request for a provider has no place for."""
    given = as_given(options.terms | telemetry, (options.terms | telemetry).keys() - set(sent))
    return [f"dropped `{shown(name)}`" for name in list(given)[:_NAMED_IN_NOTES]]


def effort(options: Options, notes: list[str]) -> str | None:
    """For a wire with levels of its own. A word that is no level, such as "auto", leaves it to the model."""
    if options.effort and options.effort not in _EFFORTS:
        notes.append(f'left the reasoning effort to the model, since "{shown(options.effort)}" is no level')
    return _EFFORTS.get(options.effort or "")


def shown(name: str) -> str:
    return printable(name[:_NAME_LENGTH])


def output_format(value: object, place: Place) -> Format | None:
    if value is None:
        return None
    given = dict(fields.an_object(value, place))
    match given.pop("type", None):
        case "text":
            return None
        case "json_object":
            return Format()
        case "json_schema":
            fields.an_object(given.get("schema"), (*place, "schema"))
            return format_of(given)
    raise invalid((*place, "type"), 'must be "text", "json_object" or "json_schema"')


def possible(choice: ToolChoice, tools: Sequence[Tool]) -> ToolChoice:
    if choice.mode == "required" and not tools:
        raise invalid(("tool_choice",), "requires a call, but `tools` offers none that the client runs")
    if choice.mode == "named" and all(tool.name != choice.name for tool in tools):
        raise invalid(("tool_choice",), "names a tool that is not among the `tools` that the client runs")
    return choice
