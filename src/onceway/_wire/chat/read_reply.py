"""Build a reply from its chunks, wherever they come from. No I/O."""

from collections.abc import Collection, Sequence
from typing import Any

from onceway._core import limits
from onceway._core.events import CUT_SHORT, TOO_LARGE, Finished, Lost, Refused
from onceway._core.messages import Reasoning, Text
from onceway._core.replies import RawReply
from onceway._wire import errors
from onceway._wire.chat.calls import Calls
from onceway._wire.chat.chunks import CallDelta, Choice, Delta, arguments_text, decode_chunk, read_usage
from onceway._wire.flow import Flow

UNREADABLE = "the reply could not be read"

_NORMAL = ("stop", "tool_calls")
_KNOWN_WORDS = frozenset({*_NORMAL, "length", "content_filter", "assistant"})
_LABEL_LENGTH = 200
# Other servers' words for the same endings.
_FINISHES = {
    **dict.fromkeys(("eos", "eos_token", "end_turn", "stop_sequence", "STOP"), "stop"),
    **dict.fromkeys(("function_call", "tool_call", "tool_use"), "tool_calls"),
    **dict.fromkeys(("max_tokens", "model_length", "MAX_TOKENS"), "length"),
}


class ReplyBuilder:
    """`add` each chunk's JSON, or a whole reply's; `take` what is new at any time; then ask the `outcome`.

    Each of them may raise Lost. `tools` are the names of the tools on offer.
    """

    def __init__(self, *, tools: Collection[str] = (), secrets: Sequence[str] = ()) -> None:
        self.chunks = 0
        self.finished = False  # a finish reason has come, and no output since
        self.error: str | None = None
        self._secrets = secrets
        self._text, self._reasoning, self._calls = Flow(), Flow(), Calls(tools)
        self._finish = ""
        self._role = "assistant"
        self._choices = 1
        self._first_choice: int | None = None
        self._usage: object = None
        self._model: object = None
        self._fingerprint: object = None

    def add(self, data: bytes) -> None:
        try:
            chunk = decode_chunk(data)
            for choice in chunk.choices or ():
                self._add_choice(choice)
        except ValueError:
            raise Lost(UNREADABLE) from None
        self.chunks += 1
        self._usage = chunk.usage or self._usage
        self._model = chunk.model or self._model
        self._fingerprint = chunk.system_fingerprint or self._fingerprint
        if chunk.error or chunk.object == "error":
            self.error = errors.error_words(data)
        elif chunk.choices and chunk.choices[-1].delta is None:
            self._choices = max(self._choices, len(chunk.choices))

    def take(self, *, last: bool = False) -> list[Reasoning | Text]:
        """At most one event of each kind. With `last`, nothing is held back."""
        events: list[Reasoning | Text] = []
        if reasoning := self._reasoning.take(last=last):
            events.append(Reasoning(reasoning))
        if text := self._text.take(last=last):
            events.append(Text(text))
        if self._text.size + self._reasoning.size + self._calls.size > limits.REPLY_BYTES:
            raise Lost(TOO_LARGE)
        return events

    def outcome(self) -> Finished | Refused:
        if self.error is None and not self._finish:
            raise Lost(CUT_SHORT)
        detail = errors.safe(self.error, self._secrets) if self.error else ""
        if (
            self.error
            and errors.is_overflow(self.error)
            and not (self._text or self._reasoning or self._calls)
        ):
            return Refused("context_length_exceeded", detail)
        raw = RawReply(
            finish="error" if self.error is not None else self._word(self._finish),
            text=self._text.whole(),
            reasoning=self._reasoning.whole(),
            calls=self._calls.whole(),
            role=self._word(self._role),
            choices=self._choices,
            detail=detail,
            usage=read_usage(self._usage),
            model=self._label(self._model),
            fingerprint=self._label(self._fingerprint),
        )
        return Finished(raw)

    def _add_choice(self, choice: Choice[Any]) -> None:
        if choice.index != self._first_choice and choice.index is not None:
            if self._first_choice is not None:
                self._choices = max(self._choices, 2)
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
        if delta.tool_calls or delta.function_call:
            for call in _calls_in(delta):
                call_id, name, arguments = _fields(call)
                self._calls.add(call.index, call_id, name, arguments)
                self.finished &= not (name or arguments)

    def _add_message(self, message: Delta[Any]) -> None:
        """A whole message. After deltas it is their summary, and adds only what they left out."""
        if not self._calls:
            for call in _calls_in(message):
                self._calls.add_whole(*_fields(call))
        message.tool_calls = message.function_call = None
        if self._text:
            message.content = message.refusal = None
        if self._reasoning:
            message.reasoning_content = message.reasoning = None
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

    def _write(self, flow: Flow, text: str) -> None:
        if text:
            flow.fresh.append(text)
            self.finished = False

    def _word(self, word: str) -> str:
        # "stop" must stay "stop" even if a key happens to begin with "top".
        return word if word in _KNOWN_WORDS else errors.safe(word, self._secrets, _LABEL_LENGTH)

    def _label(self, value: object) -> str | None:
        return errors.safe(value, self._secrets, _LABEL_LENGTH) if isinstance(value, str) else None


def _calls_in(delta: Delta[Any]) -> list[CallDelta[Any]]:
    if delta.tool_calls:
        return delta.tool_calls
    old_style = delta.function_call
    return (
        [CallDelta(function=old_style)] if old_style and any(_fields(CallDelta(function=old_style))) else []
    )


def _fields(call: CallDelta[Any]) -> tuple[str, str, str]:
    call_id = "" if call.id is None else str(call.id)
    if call.function is None:
        return call_id, "", ""
    return call_id, call.function.name or "", arguments_text(call.function.arguments)
