"""Replies, streams and errors in the form of Chat Completions."""

from onceway._core.errors import Stop
from onceway._core.jsonio import dumps
from onceway._core.messages import Call
from onceway._core.replies import Piece, Reply, Usage
from onceway._wire import callers
from onceway._wire.fields import OVERFLOWS, Json
from onceway._wire.protocol import Headers

_DONE = b"data: [DONE]\n\n"
_PIECE = b'%s,"choices":[{"index":0,"delta":{"%s":%s},"finish_reason":null}]}\n\n'


def error(stop: Stop, headers: Headers) -> bytes:
    return dumps({"error": _details(stop)})


class Completion:
    """Writes one answer, whole or as a stream."""

    def __init__(self, model: str, usage_chunk: bool, headers: Headers, attempt: str, now: float) -> None:
        self._head = {"id": f"chatcmpl-{attempt}", "created": int(now), "model": model}
        self._usage_chunk, self._headers = usage_chunk, headers
        self._chunk_start = b"data: " + dumps({**self._head, "object": "chat.completion.chunk"})[:-1]

    def whole(self, reply: Reply) -> bytes:
        message: Json = {"role": "assistant", "content": reply.text or (None if reply.calls else "")}
        if reply.reasoning:
            message["reasoning_content"] = reply.reasoning
        if reply.calls:
            message["tool_calls"] = [_call(call) for call in reply.calls]
        choice = {"index": 0, "message": message, "finish_reason": reply.finish}
        usage = _usage(reply.usage)
        return dumps({**self._head, "object": "chat.completion", "choices": [choice], "usage": usage})

    def opening(self) -> bytes:
        return self._delta({"role": "assistant", "content": ""})

    def piece(self, piece: Piece) -> bytes:
        name = b"reasoning_content" if piece.reasoning else b"content"
        return _PIECE % (self._chunk_start, name, dumps(piece.text))

    def keep_alive(self) -> bytes:
        return b": keep-alive\n\n"

    def ending(self, reply: Reply) -> bytes:
        """The calls go in one event, so that a client has all of them or none."""
        calls = [{"index": index, **_call(call)} for index, call in enumerate(reply.calls)]
        events = [self._delta({"tool_calls": calls})] if calls else []
        events.append(self._delta({}, reply.finish))
        if self._usage_chunk and (usage := _usage(reply.usage)):
            events.append(self._chunk(choices=[], usage=usage))
        return b"".join([*events, _DONE])

    def failure(self, stop: Stop) -> bytes:
        details = _details(stop)
        if stop.code in OVERFLOWS and callers.is_opencode(self._headers):
            # Within a stream, OpenCode knows an overflow only by a message that is itself this JSON.
            overflow = {"code": "context_length_exceeded", "message": str(stop)}
            details["message"] = dumps({"type": "error", "error": overflow}).decode()
        return b"data: %s\n\n%s" % (dumps({"error": details}), _DONE)

    def _delta(self, delta: Json, finish: str | None = None) -> bytes:
        return self._chunk(choices=[{"index": 0, "delta": delta, "finish_reason": finish}])

    def _chunk(self, **fields: object) -> bytes:
        return b"%s,%s\n\n" % (self._chunk_start, dumps(fields)[1:])


def _details(stop: Stop) -> Json:
    details = {"message": str(stop), "type": stop.code, "code": stop.code, "retryable": stop.retryable}
    return {**details, "param": stop.param} if stop.param else details


def _call(call: Call) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _usage(usage: Usage | None) -> Json | None:
    """A count that the provider did not report is left out, never given as 0."""
    if usage is None:
        return None
    total = usage.total_tokens
    if total is None and usage.input_tokens is not None and usage.output_tokens is not None:
        total = usage.input_tokens + usage.output_tokens
    hits, reasoning = usage.cache_hit_tokens, usage.reasoning_tokens
    counts = {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": total,
        "prompt_cache_hit_tokens": hits,
        "prompt_cache_miss_tokens": usage.cache_miss_tokens,
        "prompt_tokens_details": None if hits is None else {"cached_tokens": hits},
        "completion_tokens_details": None if reasoning is None else {"reasoning_tokens": reasoning},
    }
    return {name: count for name, count in counts.items() if count is not None} or None
