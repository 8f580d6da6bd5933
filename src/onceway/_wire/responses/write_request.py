"""A prompt as a Responses body. Across wires it keeps nothing at the provider."""

import re
from collections.abc import Iterator, Sequence

from onceway._core.messages import (
    Attachment,
    Call,
    Content,
    Message,
    Original,
    Part,
    Result,
    Text,
    Tool,
    text_in,
)
from onceway._core.prompts import Prompt
from onceway._wire import attachments, forwarding, options, signatures
from onceway._wire.fields import Json
from onceway._wire.protocol import Outgoing
from onceway._wire.quirks import Quirks
from onceway._wire.responses.names import SEALED, WIRE

_PATH = "/responses"
_TELEMETRY = ("user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention")
_SAMPLING = ("temperature", "top_p")
_SENT = (
    *_TELEMETRY,
    *_SAMPLING,
    *("max_tokens", "max_completion_tokens", "thinking", "reasoning_effort", "response_format"),
    *("verbosity", "service_tier"),
)
_LEAST_OUTPUT = 16
# OpenAI's models: those that never reason, those that can, and those that can be told not to.
_NEVER_REASONS = re.compile(r"gpt-[34]|chatgpt-")
_REASONS = re.compile(r"o\d|gpt-[5-9]")
_TAKES_NONE = re.compile(r"gpt-(?:5\.|[6-9])")
_OUTPUTS = {"custom_tool_call": "custom_tool_call_output"}


class ResponsesRequests:
    def __init__(self, quirks: Quirks) -> None:
        self._quirks = quirks

    def __call__(self, prompt: Prompt) -> Outgoing:
        if prompt.original:
            path = _PATH + prompt.original.below
            return Outgoing(path, _forwarded(prompt, prompt.original), headers=prompt.original.headers)
        given, notes = prompt.options, options.left_out(prompt.options, prompt.telemetry, _SENT)
        first, items = prompt.messages[0], _Items(forwarded=False)
        instructs = first.role == "system" and len(prompt.messages) > 1 and not first.attachments
        fields: Json = {"model": prompt.model} | ({"instructions": first.text} if instructs else {})
        fields |= _tools(prompt)
        fields["input"] = [item for each in prompt.messages[instructs:] for item in items.of(each)]
        fields |= _reasoning_and_sampling(prompt, notes) | options.as_given(prompt.telemetry, _TELEMETRY)
        more = {
            "max_output_tokens": given.max_output and max(given.max_output, _LEAST_OUTPUT),
            "text": _text(prompt) or None,
            "service_tier": given.service_tier,
        }
        fields |= options.as_given(more, more) | {
            "store": False,
            "include": [SEALED],
            "stream": prompt.stream,
        }
        return Outgoing(_PATH, fields, notes)


def _forwarded(prompt: Prompt, original: Original) -> Json:
    fields = forwarding.exact_fields(original) | {"model": prompt.model}
    if not forwarding.is_unchanged(prompt):
        given, messages, items = original.document.get("input"), prompt.messages, _Items(forwarded=True)
        entries = [{"role": "user", "content": given}] if isinstance(given, str) else given or []
        written = [items.of(each) for each in messages]

        def write(start: int, end: int) -> list[Json]:
            if start == 0 and messages[0].role == "system":
                fields.pop("instructions", None)  # they are in that message
            return [item for each in written[start:end] for item in each]

        fields["input"] = forwarding.spliced(original, entries, messages, write)
    return fields | ({"stream": True} if prompt.stream else {})


class _Items:
    def __init__(self, *, forwarded: bool) -> None:
        self._forwarded = forwarded
        self._outputs: dict[str, str] = {}  # the type of item that answers each call

    def of(self, message: Message) -> list[Json]:
        """Call it for each message in turn."""
        if message.role in ("system", "user"):
            return [{"type": "message", "role": message.role, "content": self._content(message.content)}]
        items = [item for part in message.parts for item in self._items(part)]
        if self._forwarded or not any(map(_is_only_an_id, items)):
            return items
        # Nothing is stored for an id to refer to.
        return [{key: item[key] for key in item if key != "id"} for item in items if not _is_only_an_id(item)]

    def _items(self, part: Part) -> Iterator[Json]:
        if native := signatures.usable(part, WIRE, forwarded=self._forwarded):
            if type(part) is Call and native.data["type"] in _OUTPUTS:
                self._outputs[part.id] = _OUTPUTS[native.data["type"]]
            yield from filter(None, [native.data])
        elif type(part) is Text and part.text:
            content = [{"type": "output_text", "text": part.text, "annotations": []}]
            yield {"type": "message", "role": "assistant", "content": content}
        elif type(part) is Call:
            yield {
                "type": "function_call",
                "call_id": part.id,
                "name": part.name,
                "arguments": part.arguments,
            }
        elif type(part) is Result:
            plain = all(type(each) is Text for each in part.content)
            output = text_in(part.content) if plain else self._content(part.content)
            yield {
                "type": self._outputs.get(part.call, "function_call_output"),
                "call_id": part.call,
                "output": output,
            }

    def _content(self, content: Sequence[Content]) -> list[Json]:
        return [
            {"type": "input_text", "text": e.text} if isinstance(e, Text) else self._attachment(e)
            for e in content
        ]

    def _attachment(self, attachment: Attachment) -> Json:
        if native := signatures.usable(attachment, WIRE, forwarded=self._forwarded):
            return native.data
        source, kind = attachments.source(attachment), attachments.kind_of(attachment)
        if kind == "audio":
            return attachment.part
        if kind == "image":
            return {"type": "input_image", "image_url": source.url, "detail": attachments.detail(attachment)}
        if source.data:
            return {"type": "input_file", "filename": source.name or "document.pdf", "file_data": source.url}
        return {"type": "input_file"} | (
            {"file_url": source.url} if source.url else {"file_id": source.file_id}
        )


def _is_only_an_id(item: Json) -> bool:
    return item.get("type") == "reasoning" and not (item.get("encrypted_content") or item.get("content"))


def _tools(prompt: Prompt) -> Json:
    if not prompt.tools:
        return {}
    fields: Json = {"tools": list(map(_tool, prompt.tools))}
    if choice := prompt.tool_choice:
        fields["tool_choice"] = {"type": "function", "name": choice.name} if choice.name else choice.mode
    if prompt.parallel_calls is not None:
        fields["parallel_tool_calls"] = prompt.parallel_calls
    return fields


def _tool(tool: Tool) -> Json:
    """Here a tool is strict unless it says otherwise, which would make each of its arguments required."""
    described = {"description": tool.description} if tool.description else {}
    schema = {"properties": {}, **(tool.parameters or {}), "type": "object"}
    parameters = tool.parameters if tool.parameters == schema else schema
    return {
        "type": "function",
        "name": tool.name,
        **described,
        "parameters": parameters,
        "strict": bool(tool.strict),
    }


def _text(prompt: Prompt) -> Json:
    text: Json = {"verbosity": prompt.options.verbosity} if prompt.options.verbosity else {}
    if form := prompt.options.format:
        text["format"] = (
            {"type": "json_object"} if form.schema is None else {"type": "json_schema", **form.described}
        )
    return text


def _reasoning_and_sampling(prompt: Prompt, notes: list[str]) -> Json:
    given, model = prompt.options, prompt.model
    effort = {None: given.effort, True: given.effort or "medium", False: "none"}[given.thinking]
    if _NEVER_REASONS.match(model) or (given.thinking is False and not _TAKES_NONE.match(model)):
        notes += ["dropped the reasoning effort, which this model does not take"] if effort else []
        effort = None
    fields: Json = (
        {"reasoning": {"effort": effort} | ({} if effort == "none" else {"summary": "auto"})}
        if effort
        else {}
    )
    for name in _SAMPLING:
        if (value := getattr(given, name)) is not None and _REASONS.match(model) and effort != "none":
            notes.append(f"dropped `{name}`, which this model does not take while it reasons")
        elif value is not None:
            fields[name] = value
    return fields
