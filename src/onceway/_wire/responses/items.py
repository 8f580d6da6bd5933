"""The `input` of a Responses request."""

from collections.abc import Callable
from typing import Any

from onceway._core import jsonio, limits
from onceway._core.messages import Attachment, Call
from onceway._wire import fields, transcript
from onceway._wire.fields import Json, Place, invalid
from onceway._wire.responses import sealed
from onceway._wire.responses.tools import SEARCH, Name, Toolbox, custom_arguments
from onceway._wire.transcript import Part, Transcript

WHOLE_HISTORY = "the bridge keeps no responses, so send the whole history as `input`, with `store: false`"

_ITEMS_IN_A_MESSAGE = 3  # reasoning, text and a call
_BRING_TOOLS = ("additional_tools", "tool_search_output")
# What a server's own tools left in a history that began elsewhere.
_SERVER_SIDE = frozenset(
    {"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"}
    | {"mcp_call", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response"}
    | {"clock_call", "clock_call_output", "current_time_reminder", "reasoning_deadline"}
)
# Each kind of part that is text, and the field that holds it.
_TEXTS = {
    "input_text": "text",
    "output_text": "text",
    "text": "text",
    "refusal": "refusal",
    "encrypted_content": "encrypted_content",  # one Codex agent's words to another: only OpenAI encrypts them
}
# What Chat Completions has no form for, and the field that it does take.
_OUT_OF_REACH = {"input_image": ("file_id", "image_url"), "input_file": ("file_url", "file_data")}


class Items:
    """Reading them offers the tools that they bring. `write` needs the toolbox settled."""

    def __init__(self, value: object, toolbox: Toolbox, history: Transcript) -> None:
        given = [{"role": "user", "content": value}] if isinstance(value, str) else value
        if given is not None and not isinstance(given, list):
            raise invalid(("input",), "must be a string or a list of items")
        listed = fields.a_list(given, ("input",), _ITEMS_IN_A_MESSAGE * limits.MESSAGES)
        self._items = [fields.an_object(item, ("input", index)) for index, item in enumerate(listed)]
        self._toolbox, self._history = toolbox, history
        self._brought = {
            index: toolbox.offer(item.get("tools"), ("input", index, "tools"))
            for index, item in enumerate(self._items)
            if item.get("type") in _BRING_TOOLS
        }

    def write(self) -> None:
        for index, item in enumerate(self._items):
            place = ("input", index)
            bare = "item_reference" if item.keys() - {"type"} == {"id"} else "message"
            kind = fields.a_name(item.get("type") or bare, (*place, "type"))
            if writer := _WRITERS.get(kind):
                writer(self, item, place)
            elif kind in _SERVER_SIDE:
                self._history.drop(f"the history's `{kind}` items")
            elif kind == "item_reference":
                raise invalid(place, f"refers to a stored item, but {WHOLE_HISTORY}")
            elif kind != "additional_tools":
                raise invalid((*place, "type"), f"must be one of {', '.join(_WRITERS)}")

    def _message(self, item: Json, place: Place) -> None:
        role, parts = item.get("role"), _parts(item.get("content"), (*place, "content"))
        if role == "user":
            self._history.say("user", parts, place)
        elif role in ("system", "developer"):
            if role == "developer":
                self._history.notes.add("sent the role `developer` as `system`")
            self._history.say("system", parts, place)
        elif role != "assistant":
            raise invalid((*place, "role"), "must be one of system, developer, user, assistant")
        else:
            self._history.next_message()
            for index, part in enumerate(parts):
                if not isinstance(part, str):
                    raise invalid((*place, "content", index), "must be text, in an assistant message")
                self._history.text(part, place)

    def _agent_message(self, item: Json, place: Place) -> None:
        self._history.say("user", _parts(item.get("content"), (*place, "content")), place)
        self._history.notes.add("sent another agent's message as the user's")

    def _reasoning(self, item: Json, place: Place) -> None:
        content, summary = (_texts(item.get(name), (*place, name)) for name in ("content", "summary"))
        whole = "".join(content) or sealed.opened(item.get("encrypted_content"))
        if whole or content or summary:
            self._history.reasoning(whole or "\n\n".join(summary), place)
        else:
            self._history.drop("reasoning that holds no text")

    def _function_call(self, item: Json, place: Place) -> None:
        arguments = fields.maybe_text(item.get("arguments"), (*place, "arguments"))
        self._call(item, place, self._toolbox.flat(name_in(item, place)), arguments or "{}")

    def _custom_call(self, item: Json, place: Place) -> None:
        arguments = custom_arguments(_text(item, place, "input"))
        self._call(item, place, self._toolbox.flat(name_in(item, place)), arguments)

    def _output(self, item: Json, place: Place) -> None:
        parts = _parts(item.get("output"), (*place, "output"))
        self._history.result(_call_id(item, place), parts, (*place, "call_id"))

    def _search_call(self, item: Json, place: Place) -> None:
        if item.get("execution") != "server":
            self._call(item, place, SEARCH, jsonio.dumps(item.get("arguments") or {}).decode())

    def _search_output(self, item: Json, place: Place) -> None:
        if item.get("execution") != "server":
            found = ", ".join(map(self._toolbox.flat, self._brought[int(place[-1])]))
            said = f"These tools can now be called: {found}." if found else "No tool was found."
            self._history.result(_call_id(item, place), [said], (*place, "call_id"))

    def _call(self, item: Json, place: Place, name: str, arguments: str) -> None:
        self._history.call(Call(_call_id(item, place), name, arguments), place)


_WRITERS: dict[str, Callable[[Items, Json, Place], None]] = {
    "message": Items._message,
    "agent_message": Items._agent_message,
    "reasoning": Items._reasoning,
    "function_call": Items._function_call,
    "function_call_output": Items._output,
    "custom_tool_call": Items._custom_call,
    "custom_tool_call_output": Items._output,
    "tool_search_call": Items._search_call,
    "tool_search_output": Items._search_output,
}


def name_in(item: Json, place: Place) -> Name:
    namespace = fields.maybe_text(item.get("namespace"), (*place, "namespace"))
    return Name(fields.a_name(item.get("name"), (*place, "name")), namespace or None)


def _call_id(item: Json, place: Place) -> str:
    return fields.a_name(item.get("call_id"), (*place, "call_id"))


def _parts(content: object, place: Place) -> list[Part]:
    if isinstance(content, str):
        return [content]
    if not isinstance(content, list):
        raise invalid(place, "must be a string or a list of parts")
    return [_part(part, (*place, index)) for index, part in enumerate(content)]


def _part(value: object, place: Place) -> Part:
    part = fields.an_object(value, place)
    kind = fields.a_name(part.get("type"), (*place, "type"))
    if kind in _TEXTS:
        return _text(part, place, _TEXTS[kind])
    if kind in _OUT_OF_REACH:
        given_by, instead = _OUT_OF_REACH[kind]
        if part.get(given_by) and not part.get(instead):
            raise invalid((*place, given_by), f"is not supported: send the content itself, as `{instead}`")
    if kind == "input_image":
        return transcript.image(
            fields.a_name(part.get("image_url"), (*place, "image_url")), part.get("detail")
        )
    if kind == "input_file":
        names = ("filename", "file_data", "file_id")
        given = {name: fields.maybe_text(part.get(name), (*place, name)) for name in names}
        if not given["file_id"]:
            fields.a_name(given["file_data"], (*place, "file_data"))
        return transcript.file(**given)
    if kind == "input_audio":
        return Attachment("audio", {"type": kind, kind: fields.an_object(part.get(kind), (*place, kind))})
    raise invalid(
        (*place, "type"), "must be one of input_text, output_text, input_image, input_file, input_audio"
    )


def _texts(parts: object, place: Place) -> list[str]:
    return [_text(part, (*place, index), "text") for index, part in enumerate(fields.a_list(parts, place))]


def _text(holder: Any, place: Place, name: str) -> str:
    return fields.a_text(fields.an_object(holder, place).get(name), (*place, name))
