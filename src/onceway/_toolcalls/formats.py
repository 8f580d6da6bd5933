"""The prompt formats: how each is taught to a model, and how it writes the calls of earlier replies."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from onceway._core.messages import Call
from onceway._core.settings import PromptFormat
from onceway._toolcalls import framing, objects, strict
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.fault import Fault
from onceway._toolcalls.markups import dsml
from onceway._toolcalls.reader import Reader, Value


class Format(Struct, frozen=True):
    lesson: str
    write: Callable[[Sequence[Call]], str]


def _arguments(call: Call) -> Value:
    """A client's history may hold arguments that are no JSON object. They are shown as a string."""
    source = call.arguments.strip(strict.BLANKS) or "{}"
    try:
        data = strict.parse(source, None)
    except Fault:
        data = None
    if isinstance(data, dict):
        return Value(data, source)
    return Value({"arguments": source}, f'{{"arguments": {strict.quote(source)}}}')


def _object(call: Call) -> str:
    return f'{{"name": {framing.quoted(call.name)}, "arguments": {framing.inert(_arguments(call).source)}}}'


def _hermes(calls: Sequence[Call]) -> str:
    return "\n".join(f"<tool_call>\n{_object(call)}\n</tool_call>" for call in calls)


def _json_fence(calls: Sequence[Call]) -> str:
    return f"```tool_calls\n[{', '.join(map(_object, calls))}]\n```"


def _dsml(calls: Sequence[Call]) -> str:
    lines = ["<｜DSML｜ calls>"]
    for call in calls:
        lines.append(f"<｜DSML｜ invoke name={framing.quoted(call.name)}>")
        lines += _dsml_body(_arguments(call).source)
        lines.append("</｜DSML｜ invoke>")
    return "\n".join([*lines, "</｜DSML｜ calls>"])


def _dsml_body(source: str) -> list[str]:
    members = objects.read_members(Reader(source, 0, Catalogue(())))
    if not all(dsml.can_name(name) for name in members):
        return [framing.inert(source)]
    return [_dsml_parameter(name, value) for name, value in members.items()]


def _dsml_parameter(name: str, value: Value) -> str:
    flag, text = "true", value.data
    if not isinstance(text, str) or not dsml.can_hold(text) or framing.FORGES_ROLE.search(text):
        flag, text = "false", framing.inert(value.source).replace("DSML", r"D\u0053ML")
    return f'<｜DSML｜ parameter name="{name}" string="{flag}">{text}</｜DSML｜ parameter>'


_DSML_LESSON = """\
To call tools, end your reply with one block in exactly this form, with one invoke for each call:
<｜DSML｜ calls>
<｜DSML｜ invoke name="TOOL_NAME">
<｜DSML｜ parameter name="TEXT_ARGUMENT" string="true">the exact text, unescaped</｜DSML｜ parameter>
<｜DSML｜ parameter name="OTHER_ARGUMENT" string="false">JSON</｜DSML｜ parameter>
</｜DSML｜ invoke>
</｜DSML｜ calls>
Use string="true" for a string, and string="false" for a number, boolean, null, array or object. \
If a string itself holds these tags, give it as JSON with string="false", writing each < as \\u003c. \
Do not put the block in a code fence."""

_JSON_FENCE_LESSON = """\
To call tools, end your reply with one code fence marked tool_calls, around a JSON array of the calls:
```tool_calls
[{"name": "TOOL_NAME", "arguments": {"ARGUMENT": "VALUE"}}]
```
The JSON must be strict: escape quotes, backslashes and line breaks within strings."""

_HERMES_LESSON = """\
To call a tool, write a JSON object with its name and its arguments between these tags, once for each call:
<tool_call>
{"name": <tool-name>, "arguments": <arguments-as-a-json-object>}
</tool_call>"""

FORMATS: Mapping[PromptFormat, Format] = {
    "dsml": Format(_DSML_LESSON, _dsml),
    "json-fence": Format(_JSON_FENCE_LESSON, _json_fence),
    "hermes": Format(_HERMES_LESSON, _hermes),
}
