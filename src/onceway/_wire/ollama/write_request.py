"""A prompt as the body of /api/chat. It is always converted, whatever the client's wire."""

from onceway._core import jsonio
from onceway._core.messages import Call, Message, Opaque
from onceway._core.options import Options
from onceway._core.prompts import Prompt
from onceway._wire import attachments, options
from onceway._wire.chat.write_request import wire_tool
from onceway._wire.fields import Json
from onceway._wire.protocol import Outgoing
from onceway._wire.quirks import Quirks

_PATH = "/api/chat"
_SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed", "presence_penalty", "frequency_penalty")
_SENT = (
    *_SAMPLING,
    "max_tokens",
    "max_completion_tokens",
    "stop",
    "thinking",
    "reasoning_effort",
    "response_format",
)
_EFFORTS = {"minimal": "low", "low": "low", "medium": "medium"}  # and any other is "high"
_NO_ADDRESSES = "[image omitted: this model takes none by its address]"


def write(prompt: Prompt, quirks: Quirks, window: int, *, thinks: bool) -> Outgoing:
    """A history that does not fit `window` is then an error, and a window that fills up ends the reply."""
    notes = options.left_out(prompt.options, prompt.telemetry, _SENT)
    fields: Json = {
        "model": prompt.model,
        "messages": _history(prompt.messages, quirks, notes),
        **_tools(prompt, notes),
    }
    if form := prompt.options.format:
        fields["format"] = "json" if form.schema is None else form.schema
    fields |= _thinking(prompt.options, thinks, notes)
    fields["options"] = _options(prompt.options) | {"num_ctx": window}
    notes.append(f"sent to Ollama's own {_PATH}, with a window of {window} and truncation off")
    return Outgoing(_PATH, fields | {"truncate": False, "shift": False, "stream": prompt.stream}, notes)


def _history(messages: tuple[Message, ...], quirks: Quirks, notes: list[str]) -> list[Json]:
    entries, names = [], {}
    for message in messages:
        entry: Json = {"role": message.role, "content": message.text}
        images = [attachments.source(each).data for each in message.attachments]
        if any(images):
            entry["images"] = [*filter(None, images)]
        if not all(images):
            entry["content"] = f"{message.text}\n{_NO_ADDRESSES}"
            notes.append("put a placeholder for an image that was given by its address")
        if quirks.reasoning_field and (reasoning := message.reasoning or _own_reasoning(message)):
            entry["thinking"] = reasoning
        if calls := message.calls:
            entry["tool_calls"] = [*map(_call, calls)]
            names = {call.id: call.name for call in calls}
        if message.call_id is not None:  # templates know a result by its tool's name
            entry |= {"tool_call_id": message.call_id, "tool_name": names.get(message.call_id, "")}
        entries.append(entry)
    return entries


def _own_reasoning(message: Message) -> str | None:
    """A client that was made for Ollama's Chat route sends it back under this name."""
    given = (part.native.data.get("reasoning") for part in message.parts if type(part) is Opaque)
    return next((each for each in given if isinstance(each, str)), None)


def _call(call: Call) -> Json:
    return {"id": call.id, "function": {"name": call.name, "arguments": jsonio.loads(call.arguments)}}


def _tools(prompt: Prompt, notes: list[str]) -> Json:
    mode = prompt.tool_choice.mode if prompt.tools and prompt.tool_choice else "auto"
    if mode == "none":
        notes.append("offered no tools, since Ollama has no `tool_choice`")
    elif mode != "auto":
        notes.append("dropped `tool_choice`, which Ollama does not have")
    return {"tools": [*map(wire_tool, prompt.tools)]} if prompt.tools and mode != "none" else {}


def _thinking(given: Options, thinks: bool, notes: list[str]) -> Json:
    if not given.reasons:
        return {} if given.reasons is None else {"think": False}
    if not thinks:
        notes.append("dropped the request for reasoning, which this model does not have")
        return {}
    if not (asked := options.effort(given, notes)):
        return {"think": True}
    if (effort := _EFFORTS.get(asked, "high")) != given.effort:
        notes.append(f'sent the reasoning effort as "{effort}"')
    return {"think": effort}


def _options(given: Options) -> Json:
    limits = {"num_predict": given.max_output, "stop": given.stop}
    return options.as_given(given.terms, _SAMPLING) | options.as_given(limits, limits)
