"""Build a reply from the events of Messages, or from its one document."""

from collections.abc import Sequence

from onceway._core import jsonio
from onceway._core.messages import Call, Opaque, Part, Reasoning, Text
from onceway._core.replies import MALFORMED_CALL, Usage
from onceway._wire import errors
from onceway._wire.building import Expected, ReplyBuilder
from onceway._wire.fields import Json
from onceway._wire.messages import assembly, usage
from onceway._wire.messages.deltas import DELTAS
from onceway._wire.messages.names import WIRE

_FINISHES = {
    **dict.fromkeys(("end_turn", "stop_sequence", "pause_turn", "server_timeout", "compaction"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    "tool_use": "tool_calls",
    "refusal": "content_filter",
    "schema_enforcement_failed": MALFORMED_CALL,
}
_USE_KEYS = frozenset({"type", "id", "name", "input"})


class MessagesReply(ReplyBuilder):
    wire, deltas = WIRE, DELTAS

    def __init__(self, expected: Expected) -> None:
        super().__init__(expected)
        self._assembly = assembly.Assembly()
        self._ready: list[Part] | None = None
        self._size = 0

    def _add_event(self, name: bytes, data: bytes) -> None:
        given = jsonio.loads(data)
        kind = given.get("type") or ("error" if "error" in given else None)
        if kind in ("ping", None):
            return
        if kind == "error":
            self.error = errors.error_words(data)
            return
        block = given["content_block"] if kind == "content_block_start" else {}
        if kind in ("message_delta", "message_stop") or block.get("type") == "tool_use":
            self._hold()
        self._keep(kind.encode(), data)
        self._assembly.add(given)
        if block or kind == "content_block_delta":
            self._add_output(block or given["delta"])
            self._begun |= bool(block) and block["type"] not in ("text", "thinking", "tool_use")
        elif kind == "message_stop":
            self._end(self._assembly.whole())

    def _add_whole(self, body: bytes) -> None:
        message = assembly.exact(body)
        if message.get("error"):
            self.error = errors.error_words(body)
        elif "content" in message:
            self._end(message)
            for block in message["content"]:
                self._add_output(block)
            self.finished = bool(self._finish)

    def _add_output(self, holder: Json) -> None:
        for name, flow in (("thinking", self._reasoning), ("text", self._text)):
            if isinstance(text := holder.get(name), str) and holder.get("type") in (name, f"{name}_delta"):
                self._write(flow, text)
        self._size += len(holder.get("partial_json") or "")

    def _end(self, message: Json) -> None:
        reason = message.get("stop_reason") or ""
        self._finish = _FINISHES.get(reason, reason) if isinstance(reason, str) else ""
        self._ready = [self._part(block) for block in message["content"]]
        self._assembly.message = message
        self._model, self.finished, self.done = message.get("model"), True, True

    def _part(self, block: Json) -> Part:
        match block:
            case {"type": "text", "text": str(text)}:
                return Text(text, self._native(block) if block.get("citations") else None, gap="")
            case {"type": "thinking", "thinking": str(text)}:
                return Reasoning(text, self._native(block, block.get("signature")))
            case {"type": "tool_use", "name": str(name)}:
                return self._call(block, name)
        return Opaque(self._native(assembly.decoded(block), block.get("data")))

    def _call(self, block: Json, name: str) -> Call:
        if not isinstance(id := block.get("id"), str) or not id:
            self._convert()
        more = {key: value for key, value in block.items() if key not in _USE_KEYS}
        native = None if more in ({}, {"caller": {"type": "direct"}}) else self._native(more)
        return Call(id if isinstance(id, str) else "", name, assembly.input_text(block), native)

    def _parts(self) -> Sequence[Part]:
        return self._so_far() if self._ready is None else self._ready

    def _read_usage(self) -> Usage | None:
        """Before the end, the counts are only those of the start."""
        return usage.read(self._assembly.message.get("usage")) if self._ready is not None else None

    def _other_bytes(self) -> int:
        return self._size
