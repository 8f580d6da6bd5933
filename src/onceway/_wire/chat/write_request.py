"""A prompt as a Chat Completions body.

Keys come in a fixed order and a message's form depends on that message alone, so that each step of a
task begins with the very bytes of the step before, and the provider's cache hits.
"""

from collections.abc import Sequence
from operator import attrgetter

from msgspec import Raw

from onceway._core import jsonio, prefix_cache
from onceway._core.messages import Call, Message, Opaque, Original, Part, Text, Tool, ToolChoice
from onceway._core.prompts import Prompt
from onceway._wire import forwarding, signatures
from onceway._wire.chat.extras import ISSUED, WIRE
from onceway._wire.fields import Json
from onceway._wire.protocol import Outgoing
from onceway._wire.quirks import Quirks

_PATH = "/chat/completions"
_USUAL = Quirks()


class ChatRequests:
    def __init__(self, quirks: Quirks) -> None:
        self._quirks = quirks
        self._cache = prefix_cache.PrefixCache[Message, Raw](attrgetter("label"), spelling=jsonio.dumps)
        self._tools = prefix_cache.Conversations[tuple[Sequence[Tool], Raw]](prefix_cache.LARGEST)

    def __call__(self, prompt: Prompt) -> Outgoing:
        fields = self._forwarded(prompt, prompt.original) if prompt.original else self._converted(prompt)
        if prompt.stream:
            fields["stream_options"] = {**(fields.get("stream_options") or {}), "include_usage": True}
        notes = []
        if self._quirks.reasoning_field is None and any(
            each.reasoning is not None for each in prompt.messages
        ):
            notes.append("dropped `reasoning_content`, which this provider does not take")
        if prompt.options.given.get("logprobs") and not prompt.relay:
            notes.append("the reply's `logprobs` are not passed back")
        return Outgoing(_PATH, fields, notes)

    def _converted(self, prompt: Prompt) -> Json:
        fields: Json = {
            "model": prompt.model,
            "messages": self._encoded(prompt.messages),
            **self._tool_fields(prompt),
        }
        return fields | prompt.options.terms | prompt.telemetry | {"stream": prompt.stream}

    def _forwarded(self, prompt: Prompt, original: Original) -> Json:
        fields, messages = {**original.document, "model": prompt.model}, prompt.messages
        exact = forwarding.exact_fields(original)
        fields |= {name: exact[name] for name in ("messages", "tools") if fields.get(name)}
        if self._quirks.plain_messages:
            fields["messages"] = self._encoded(messages)
        elif self._quirks.reasoning_field != _USUAL.reasoning_field:
            # Each message with reasoning is written anew: a copy is not the client's own.
            copies = [
                each if each.reasoning is None else each.with_reasoning(each.reasoning) for each in messages
            ]
            fields["messages"] = self._spliced(original, exact, copies)
        elif not forwarding.is_unchanged(prompt):
            fields["messages"] = self._spliced(original, exact, messages)
        if prompt.tools is not original.tools and prompt.tools != original.tools:
            fields |= self._tool_fields(prompt)
        return fields | prompt.options.given | ({"stream": True} if prompt.stream else {})

    def _spliced(self, original: Original, exact: Json, messages: Sequence[Message]) -> list[object]:
        def write(start: int, end: int) -> list[Json]:
            return [wire_message(each, self._quirks, forwarded=True) for each in messages[start:end]]

        return forwarding.spliced(original, forwarding.entries_of(exact["messages"]), messages, write)

    def _encoded(self, messages: Sequence[Message]) -> list[Raw]:
        """Spares the messages that an earlier prompt began with."""
        encoded = self._cache.known(messages)
        encoded += [Raw(jsonio.dumps(wire_message(each, self._quirks))) for each in messages[len(encoded) :]]
        self._cache.keep(messages, encoded, sum(map(len, encoded)))
        return encoded

    def _tool_fields(self, prompt: Prompt) -> Json:
        if not prompt.tools:  # without tools the other two mean nothing, and servers refuse them
            return {}
        fields: Json = {"tools": self._encoded_tools(prompt.tools)}
        if prompt.tool_choice is not None:
            fields["tool_choice"] = _choice(prompt.tool_choice)
        if prompt.parallel_calls is not None:
            fields["parallel_tool_calls"] = prompt.parallel_calls
        return fields

    def _encoded_tools(self, tools: Sequence[Tool]) -> Raw:
        """They are kept with their bytes, so that no others can have their ids."""
        label = tuple(map(id, tools))
        known = self._tools.get(label) or (tools, Raw(jsonio.dumps(list(map(wire_tool, tools)))))
        self._tools.keep(label, known, len(tools), len(known[1]))
        return known[1]


def wire_message(message: Message, quirks: Quirks = _USUAL, *, forwarded: bool = False) -> Json:
    wire: Json = {"role": message.role, "content": _content(message, quirks, forwarded)}
    if message.name is not None:
        wire["name"] = message.name
    if quirks.reasoning_field and (reasoning := message.reasoning) is not None:
        wire[quirks.reasoning_field] = reasoning
    if calls := message.calls:
        wire["tool_calls"] = [_call(call, _extras(call, forwarded)) for call in calls]
    if message.call_id is not None:
        wire["tool_call_id"] = message.call_id
    for part in message.parts:
        if type(part) is Opaque:
            wire |= _extras(part, forwarded)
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


def _call(call: Call, extras: Json) -> Json:
    if "custom" in extras:
        return {"id": call.id, **extras}
    function = {"name": call.name, "arguments": call.arguments, **extras.get("function", {})}
    return {"id": call.id, "type": "function", **extras, "function": function}


def _extras(part: Part, forwarded: bool) -> Json:
    """Of a reply from the journal, only what its provider needs back."""
    if not (native := signatures.usable(part, WIRE, forwarded=forwarded)):
        return {}
    return {name: value for name, value in native.data.items() if not native.issuer or name in ISSUED}


def _content(message: Message, quirks: Quirks, forwarded: bool) -> str | list[Json] | None:
    """Text alone goes as one string, which is the only form that every server takes."""
    content = message.content
    texts = [part for part in content if type(part) is Text]
    extras = [_extras(part, forwarded) | (_cache_mark(part) if quirks.cache_marks else {}) for part in texts]
    if quirks.cache_marks and extras and message.role == "tool":
        extras[-1] |= _cache_mark(message.parts[0])
    if len(texts) == len(content) and not any(extras):
        return message.text or (None if message.calls and not any(each.gap is None for each in texts) else "")
    more = iter(extras)
    return [
        {"type": "text", "text": e.text, **next(more)} if isinstance(e, Text) else e.part for e in content
    ]


def _cache_mark(part: Part) -> Json:
    mark = part.native and part.native.data.get("cache_control")
    return {"cache_control": mark} if mark else {}


def _choice(choice: ToolChoice) -> str | Json:
    if choice.mode == "named":
        return {"type": "function", "function": {"name": choice.name}}
    return choice.mode
