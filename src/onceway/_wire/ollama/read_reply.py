"""Build a reply from the lines of /api/chat. A whole reply is one such line."""

from collections.abc import Sequence

from msgspec import structs

from onceway._core import jsonio
from onceway._core.messages import Call, Part, in_order
from onceway._core.replies import Usage
from onceway._wire import errors
from onceway._wire.building import Expected, ReplyBuilder
from onceway._wire.counts import count


class OllamaReply(ReplyBuilder):
    wire = "ollama"
    in_lines = True

    def __init__(self, expected: Expected) -> None:
        super().__init__(structs.replace(expected, relay=False))
        self._calls: list[Call] = []
        self._call_bytes = 0

    def _add_event(self, name: bytes, data: bytes) -> None:
        line = jsonio.loads(data)
        if line.get("error"):
            self.error = errors.error_words(data)
            return
        message = line.get("message") or {}
        self._write(self._reasoning, "" + (message.get("thinking") or ""))
        self._write(self._text, "" + (message.get("content") or ""))
        for call in message.get("tool_calls") or ():
            arguments = jsonio.dumps(call["function"].get("arguments") or {}).decode()
            self._calls.append(Call(str(call.get("id") or ""), str(call["function"]["name"]), arguments))
            self._call_bytes += len(data)
        self._model = line.get("model") or self._model
        if line.get("done") and (reason := line.get("done_reason")):
            self._finish = "tool_calls" if reason == "stop" and self._calls else str(reason)
            self._usage, self.finished, self.done = line, True, True

    def _add_whole(self, body: bytes) -> None:
        self._add_event(b"", body)

    def _parts(self) -> Sequence[Part]:
        return in_order(self._text.whole(), self._reasoning.whole() or None, self._calls)

    def _read_usage(self) -> Usage | None:
        usage = Usage(
            input_tokens=count(self._usage, "prompt_eval_count"),
            output_tokens=count(self._usage, "eval_count"),
        )
        return None if usage == Usage() else usage

    def _other_bytes(self) -> int:
        return self._call_bytes
