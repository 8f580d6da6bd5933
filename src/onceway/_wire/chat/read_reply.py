"""Build a reply from the chunks of Chat Completions, or from its one document."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import structs

from onceway._core import jsonio
from onceway._core.events import Finished, Refused
from onceway._core.messages import Opaque, Part, in_order
from onceway._core.replies import RawReply, Usage
from onceway._core.shapes import at
from onceway._wire import custom_tools, errors
from onceway._wire.building import Expected, ReplyBuilder
from onceway._wire.chat import extras, runs, usage
from onceway._wire.chat.calls import Calls
from onceway._wire.chat.chunks import CallDelta, Choice, Chunk, Delta, arguments_text, decode_chunk
from onceway._wire.counts import made_up_to_the_total
from onceway._wire.fields import Json
from onceway._wire.flow import Flow

_NORMAL = ("stop", "tool_calls")
_ISSUED = sorted(extras.ISSUED)
# Other servers' words for the same endings.
_FINISHES = {
    **dict.fromkeys(("eos", "eos_token", "end_turn", "stop_sequence", "STOP"), "stop"),
    **dict.fromkeys(("function_call", "tool_call", "tool_use"), "tool_calls"),
    **dict.fromkeys(("max_tokens", "model_length", "MAX_TOKENS", "model_context_window_exceeded"), "length"),
    "sensitive": "content_filter",
}


class ChatReply(ReplyBuilder):
    wire = extras.WIRE

    def __init__(self, expected: Expected) -> None:
        super().__init__(expected)
        self._calls = Calls(expected.tools)
        self._role = "assistant"
        self._choices = 1
        self._first_choice: int | None = None
        self._fingerprint: object = None
        self._issued: Json = {}
        self._media = False
        self._declined = False
        self._in_arguments = False  # the last chunk had nothing but more of a call's arguments
        self._data = b""

    def joined(self, events: Sequence[runs.Event]) -> Iterable[runs.Event]:
        return runs.joined(events)

    def outcome(self) -> Finished | Refused:
        excused = self.expected.omits_finish or (self.expected.lenient and self._usage)
        if self.done and not self._finish and excused:
            self._finish = "tool_calls" if self._calls else "stop"
        if self._declined and self._finish == "stop" and self.expected.lenient and not self._calls:
            self._finish = "content_filter"
        return super().outcome()

    def _add_event(self, name: bytes, data: bytes) -> None:
        chunk = decode_chunk(data)
        if self._relays:
            self._sort(chunk, data)
        self._add_chunk(chunk, data)

    def _add_whole(self, body: bytes) -> None:
        chunk = decode_chunk(body)
        if chunk.choices and chunk.choices[0].message is None:
            self._convert()
        self._add_chunk(chunk, body)

    def _sort(self, chunk: Chunk[Any], data: bytes) -> None:
        """Text goes on at once. Calls, the finish, an error and what follows them wait."""
        choice = chunk.choices[0] if chunk.choices else None
        delta = choice.delta if choice else None
        if choice and choice.message and (delta is None or _calls_in(choice.message)) and self._live is None:
            return self._convert()  # a client reads only deltas
        if choice is None or delta is None:
            waits = bool(chunk.usage or (choice and choice.finish_reason))
        elif delta.tool_calls or delta.function_call:
            waits, before, self._in_arguments = True, self._in_arguments, _only_arguments(choice, delta)
            if before and self._in_arguments and not chunk.usage:  # the client gets each call whole
                return None
        else:
            waits = bool(choice.finish_reason)
        if waits or _is_an_error(chunk) or (choice and choice.error):
            self._hold()
        return self._keep(b"", data)

    def _add_chunk(self, chunk: Chunk[Any], data: bytes) -> None:
        self._data = data
        for choice in chunk.choices or ():
            self._add_choice(choice)
        self._usage = chunk.usage or (chunk.x_groq and at(chunk.x_groq, "usage")) or self._usage
        self._model = chunk.model or self._model
        self._fingerprint = chunk.system_fingerprint or self._fingerprint
        if _is_an_error(chunk):
            self.error = errors.error_words(data)
        elif chunk.choices and chunk.choices[-1].delta is None:
            self._choices = max(self._choices, len(chunk.choices))

    def _add_choice(self, choice: Choice[Any]) -> None:
        if choice.index != self._first_choice and choice.index is not None:
            if self._first_choice is not None:
                self._choices = max(self._choices, 2)
                self._convert()
                return
            self._first_choice = choice.index
        if choice.delta is not None:
            self._add_delta(choice.delta)
        if choice.message is not None and (choice.delta is None or choice.finish_reason):
            self._add_message(choice.message)
        if choice.finish_reason:
            self.finished = True
            if not self._finish or self._finish in _NORMAL:  # a later "stop" mends no cut
                self._finish = _FINISHES.get(choice.finish_reason, choice.finish_reason)
        if choice.usage:
            self._usage = choice.usage
        if choice.error:
            self.error = errors.words_in(choice.error)

    def _add_delta(self, delta: Delta[Any]) -> None:
        if delta.role and delta.role != "assistant":
            self._role = delta.role
        reasoning = delta.reasoning_content or delta.reasoning
        if reasoning and isinstance(reasoning, str):
            self._write(self._reasoning, reasoning)
        if delta.content:
            self._add_content(delta.content, self._text)
        if delta.refusal:
            self._write(self._text, delta.refusal)
            self._declined = True
        if (
            delta.reasoning_details
            or delta.extra_content
            or delta.thought_signature
            or delta.reasoning_encrypted
        ):
            extras.merge(self._issued, extras.beyond({name: getattr(delta, name) for name in _ISSUED}, ()))
        if delta.audio or delta.images:
            self._media = self._begun = True
        if delta.tool_calls or delta.function_call:
            for place, call in enumerate(_calls_in(delta)):
                call_id, name, arguments = _fields(call)
                self._calls.add(call.index, call_id, name, arguments)
                self.finished &= not (name or arguments)
                if name or not arguments or call.extra_content:
                    self._calls.add_extras(call.index, self._extras_of_call("delta", place))

    def _add_message(self, message: Delta[Any]) -> None:
        """A whole message. After deltas it is their summary, and adds only what they left out."""
        if not self._calls:
            for place, call in enumerate(_calls_in(message)):
                self._calls.add_whole(*_fields(call))
                self._calls.add_extras(None, self._extras_of_call("message", place))
        message.tool_calls = message.function_call = None
        if self._text:
            message.content = message.refusal = None
        if self._reasoning:
            message.reasoning_content = message.reasoning = None
        if self._body is None and (message.content or message.reasoning_content):
            self._convert()
        self._add_delta(message)

    def _add_content(self, content: object, flow: Flow) -> None:
        if isinstance(content, str):
            self._write(flow, content)
        elif isinstance(content, list):
            for part in content:
                match part:
                    case {"type": "thinking", "thinking": thought} if flow is self._text:
                        self._add_content(thought, self._reasoning)
                    case {"text": str(text)} | {"refusal": str(text)}:
                        self._write(flow, text)

    def _extras_of_call(self, holder: str, place: int) -> Json:
        calls = at(jsonio.loads(self._data)["choices"][0], holder, "tool_calls") or ()
        return extras.of_call(calls[place]) if place < len(calls) else {}

    def _parts(self) -> Sequence[Part]:
        calls = []
        for call, more in self._calls.whole():
            arguments = custom_tools.arguments(call.arguments) if more.pop("custom", None) else call.arguments
            native = extras.native(more, self.expected.issuer) if more else None
            calls.append(structs.replace(call, arguments=arguments, native=native))
        issued = [Opaque(extras.native(self._issued, self.expected.issuer))] if self._issued else []
        media = [Opaque(self._native({}))] if self._media else []
        return (*in_order(self._text.whole(), self._reasoning.whole() or None, calls), *issued, *media)

    def _read_usage(self) -> Usage | None:
        found, side = usage.read(self._usage), self.expected.only_in_total
        return made_up_to_the_total(found, side) if found and side else found

    def _other_bytes(self) -> int:
        return self._calls.size

    def _completed(self, raw: RawReply) -> RawReply:
        role = self._role if self._role == "assistant" else self._safe(self._role)
        return structs.replace(
            raw, role=role, choices=self._choices, fingerprint=self._label(self._fingerprint)
        )


def _is_an_error(chunk: Chunk[Any]) -> bool:
    return bool(
        chunk.error or chunk.object == "error" or (chunk.base_resp and at(chunk.base_resp, "status_code"))
    )


def _only_arguments(choice: Choice[Any], delta: Delta[Any]) -> bool:
    said = delta.content or delta.reasoning_content or delta.reasoning or delta.reasoning_details
    return not (said or delta.extra_content or choice.finish_reason or choice.logprobs or choice.usage)


def _calls_in(delta: Delta[Any]) -> list[CallDelta[Any]]:
    if delta.tool_calls:
        return delta.tool_calls
    old_style = delta.function_call
    return (
        [CallDelta(function=old_style)] if old_style and any(_fields(CallDelta(function=old_style))) else []
    )


def _fields(call: CallDelta[Any]) -> tuple[str, str, str]:
    call_id = "" if call.id is None else str(call.id)
    if call.function is not None:
        return call_id, call.function.name or "", arguments_text(call.function.arguments)
    name, text = at(call.custom, "name"), at(call.custom, "input")
    return call_id, name if isinstance(name, str) else "", text if isinstance(text, str) else ""
