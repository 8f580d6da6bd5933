"""A plug-in's events as the engine's, held to the protocol. No I/O."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, TypeVar, get_args

import msgspec

from onceway._core import events, limits, messages
from onceway._core.ids import new_id
from onceway._core.replies import RawReply, Usage
from onceway._providers.plugins import protocol
from onceway._providers.plugins.loading import Broken
from onceway._wire.errors import safe

T = TypeVar("T")

# For each cause, the engine's code and its own cause.
_REFUSALS: dict[str, tuple[str, events.Cause | None]] = {
    "busy": ("busy", None),
    "unreachable": ("unreachable", None),
    "key": ("upstream_failure", "key"),
    "quota": ("upstream_failure", "quota"),
    "too_long": ("context_length_exceeded", None),
    "other": ("upstream_failure", None),
}


def checked(given: Any, kinds: Sequence[type[T]]) -> T:
    """A copy, whose every field has the type that the protocol says."""
    if not (kind := next((each for each in kinds if isinstance(given, each)), None)):
        raise Broken(f"It gave a {type(given).__name__}, which the protocol does not allow there.")
    try:
        return msgspec.convert(_fields(given), kind)
    except msgspec.ValidationError as error:  # whose words may quote the value
        field = str(error).rpartition("$.")[2].rstrip("`")
        raise Broken(f"It gave a {kind.__name__} with a wrong `{field}`.") from None


def _fields(given: Any) -> dict[str, object]:
    """`dataclasses.asdict` would fail for what cannot be copied, such as a coroutine that nobody awaited."""
    values = {each.name: getattr(given, each.name, None) for each in dataclasses.fields(given)}
    return {
        name: _fields(each) if isinstance(each, protocol.Usage) else each for name, each in values.items()
    }


class Reader:
    def __init__(self, secrets: Sequence[str]) -> None:
        self._secrets = secrets
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._calls: list[messages.Call] = []
        self._size = 0

    def read(self, given: object) -> tuple[protocol.Event, events.Event | None]:
        """The event as checked, and what the engine is to be told of it. Raises Lost or Broken."""
        event: protocol.Event = checked(given, get_args(protocol.Event))
        return event, self._told(event)

    def _told(self, event: protocol.Event) -> events.Event | None:
        match event:
            case protocol.Text(text):
                self._text.append(self._counted(text))
                return messages.Text(text)
            case protocol.Reasoning(text):
                self._reasoning.append(self._counted(text))
                return messages.Reasoning(text)
            case protocol.Call(name, arguments, id):
                self._calls.append(call := messages.Call(id or f"call_{new_id()}", name, arguments))
                self._counted(call.id + name + arguments)
                return None
            case protocol.Finished():
                return events.Finished(self._reply(event))
            case protocol.Refused() if not self._size:
                return self._refusal(event)
            case protocol.Refused() | protocol.Lost():  # what has begun to answer may have been billed
                raise events.Lost(events.CUT_SHORT, detail=safe(event.detail, self._secrets))

    def _counted(self, text: str) -> str:
        self._size += len(text.encode(errors="surrogatepass"))
        if self._size > limits.REPLY_BYTES:
            raise events.Lost(events.TOO_LARGE)
        return text

    def _reply(self, finished: protocol.Finished) -> RawReply:
        return RawReply.of(
            text="".join(self._text),
            reasoning="".join(self._reasoning),
            calls=self._calls,
            finish="tool_calls" if self._calls and finished.reason == "stop" else finished.reason,
            usage=Usage(**dataclasses.asdict(finished.usage)) if finished.usage else None,
        )

    def _refusal(self, refused: protocol.Refused) -> events.Refused:
        code, cause = _REFUSALS[refused.cause]
        wait = refused.retry_after if 0 <= (refused.retry_after or -1) < 1e9 else None
        header = None if wait is None else str(math.ceil(wait))
        detail = safe(refused.detail, self._secrets)
        return events.Refused(code, detail, retry_after=header, cause=cause, wait=wait)
