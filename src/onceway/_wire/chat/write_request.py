"""A prompt as a Chat Completions body.

Keys come in a fixed order and a message's form depends on that message alone, so that each step of a
task begins with the very bytes of the step before, and the provider's cache hits.
"""

from operator import attrgetter
from typing import Any

from onceway._core import jsonio, prefix_cache
from onceway._core.messages import Message, Tool, ToolChoice, before_attachments
from onceway._core.prompts import Prompt

Json = dict[str, Any]

_NOT_OPTIONS = frozenset({"model", "messages", "tools", "stream", "stream_options"})


class Encoder:
    """Encodes a `request_body`, sparing the messages that an earlier one began with."""

    def __init__(self) -> None:
        self._cache: prefix_cache.PrefixCache[Message, bytes] = prefix_cache.PrefixCache(attrgetter("text"))

    def encode(self, body: Json) -> bytes:
        rest = dict(body)
        model, messages = rest.pop("model"), rest.pop("messages")
        encoded = self._cache.known(messages)
        seen = len(encoded)
        encoded += [jsonio.dumps(wire_message(each)) for each in messages[seen:]]
        listed = b",".join(encoded)
        self._cache.keep(messages, encoded[: before_attachments(messages, seen)], len(listed))
        return b'{"model":%b,"messages":[%b],%b' % (jsonio.dumps(model), listed, jsonio.dumps(rest)[1:])


def request_body(prompt: Prompt) -> Json:
    """With its `messages` still in core types."""
    body: Json = {"model": prompt.model, "messages": list(prompt.messages)}
    if prompt.tools:  # without tools the other two mean nothing, and servers refuse them
        body["tools"] = [wire_tool(tool) for tool in prompt.tools]
        if prompt.tool_choice is not None:
            body["tool_choice"] = _wire_choice(prompt.tool_choice)
        if prompt.parallel_calls is not None:
            body["parallel_tool_calls"] = prompt.parallel_calls
    body.update((name, value) for name, value in prompt.options.items() if name not in _NOT_OPTIONS)
    body["stream"] = prompt.stream
    if prompt.stream:
        body["stream_options"] = {"include_usage": True}
    return body


def wire_message(message: Message) -> Json:
    wire: Json = {"role": message.role, "content": _content(message)}
    if message.name is not None:
        wire["name"] = message.name
    if message.reasoning is not None:
        wire["reasoning_content"] = message.reasoning
    if message.calls:
        wire["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
    if message.call_id is not None:
        wire["tool_call_id"] = message.call_id
    return wire


def wire_tool(tool: Tool) -> Json:
    function: Json = {"name": tool.name}
    if tool.description is not None:
        function["description"] = tool.description
    if tool.parameters is not None:
        function["parameters"] = tool.parameters
    if tool.strict is not None:
        function["strict"] = tool.strict
    return {"type": "function", "function": function}


def _content(message: Message) -> str | list[Json] | None:
    """Text alone goes as one string, which is the only form that every server takes."""
    parts = message.parts
    if not parts:
        return None if message.calls else ""
    if len(parts) == 1 and isinstance(parts[0], str):
        return parts[0]
    if all(isinstance(part, str) for part in parts):
        return message.text
    return [{"type": "text", "text": part} if isinstance(part, str) else part.part for part in parts]


def _wire_choice(choice: ToolChoice) -> str | Json:
    if choice.mode == "named":
        return {"type": "function", "function": {"name": choice.name}}
    return choice.mode
