"""Replies, streams and errors in the form of Chat Completions."""

from collections.abc import Sequence

from onceway._core import agents
from onceway._core.errors import Stop
from onceway._core.jsonio import dumps
from onceway._core.replies import Piece, Reply
from onceway._wire.chat import usage
from onceway._wire.chat.tools import Toolbox
from onceway._wire.events import value_of
from onceway._wire.fields import OVERFLOWS, Json
from onceway._wire.protocol import Headers

DONE = b"data: [DONE]\n\n"
_PIECE = b'%s,"choices":[{"index":0,"delta":{"%s":%s},"finish_reason":null}]}\n\n'


def error(stop: Stop, headers: Headers) -> bytes:
    return dumps({"error": _details(stop, headers)})


class Completion:
    """Writes one answer, whole or as a stream."""

    def __init__(
        self, model: str, toolbox: Toolbox, usage_chunk: bool, headers: Headers, attempt: str, now: float
    ) -> None:
        self._head = {"id": f"chatcmpl-{attempt}", "created": int(now), "model": model}
        self._toolbox, self._usage_chunk, self._headers = toolbox, usage_chunk, headers
        self._chunk_start = b""

    def whole(self, reply: Reply) -> bytes:
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.calls:
            message["tool_calls"] = [self._toolbox.written(call) for call in reply.calls]
        choice = {"index": 0, "message": message, "finish_reason": reply.finish}
        counts = usage.write(reply.usage)
        return dumps({**self._head, "object": "chat.completion", "choices": [choice], "usage": counts})

    def opening(self) -> bytes:
        self._start_chunks(self._head)
        return self._delta({"role": "assistant", "content": ""})

    def follow(self, events: Sequence[bytes]) -> None:
        last = value_of(events[-1])
        self._start_chunks({name: last.get(name, own) for name, own in self._head.items()})

    def piece(self, piece: Piece) -> bytes:
        name = b"reasoning_content" if piece.reasoning else b"content"
        return _PIECE % (self._chunk_start, name, dumps(piece.text))

    def keep_alive(self, *, opened: bool) -> bytes:
        return b": keep-alive\n\n"

    def ending(self, reply: Reply) -> bytes:
        """The calls go in one event, so that a client has all of them or none."""
        calls = [{"index": index, **self._toolbox.written(call)} for index, call in enumerate(reply.calls)]
        events = [self._delta({"tool_calls": calls})] if calls else []
        events.append(self._delta({}, reply.finish))
        if self._usage_chunk and (counts := usage.write(reply.usage)):
            events.append(self._chunk(choices=[], usage=counts))
        return b"".join([*events, DONE])

    def failure(self, stop: Stop) -> bytes:
        details = _details(stop, self._headers)
        if stop.code in OVERFLOWS and agents.caller(self._headers).overflow_as_json:
            overflow = {"code": "context_length_exceeded", "message": str(stop)}
            details["message"] = dumps({"type": "error", "error": overflow}).decode()
        return b"data: %s\n\n%s" % (dumps({"error": details}), DONE)

    def _start_chunks(self, head: Json) -> None:
        self._chunk_start = b"data: " + dumps({**head, "object": "chat.completion.chunk"})[:-1]

    def _delta(self, delta: Json, finish: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    def _chunk(self, **fields: object) -> bytes:
        return b"%s,%s\n\n" % (self._chunk_start, dumps(fields)[1:])


def _details(stop: Stop, headers: Headers) -> Json:
    message = agents.caller(headers).message(stop)
    details = {"message": message, "type": stop.code, "code": stop.code, "retryable": stop.retryable}
    return {**details, "param": stop.param} if stop.param else details
