"""Replies and streams in the form of Messages."""

from collections.abc import Collection

from onceway._core.errors import Stop
from onceway._core.jsonio import dumps
from onceway._core.messages import Call
from onceway._core.replies import Piece, Reply, Usage
from onceway._wire.callers import is_claude_code
from onceway._wire.events import event
from onceway._wire.fields import Json
from onceway._wire.messages import call_ids, errors
from onceway._wire.protocol import Headers

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_SIGNATURE = "onceway"  # clients keep only thinking that has one; the bridge checks none
_PING = event("ping")


class Answer:
    def __init__(
        self, model: str, used_ids: Collection[str], headers: Headers, attempt: str, now: float
    ) -> None:
        self._head = {"id": f"msg_{attempt}", "type": "message", "role": "assistant", "model": model}
        self._used_ids, self._for_claude_code = used_ids, is_claude_code(headers)
        self._index = -1
        self._open: str | None = None  # the type of the block in hand

    def whole(self, reply: Reply) -> bytes:
        """Arguments are set in as the model wrote them, so that no number is rounded."""
        thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": _SIGNATURE}
        blocks = [dumps(thinking)] if reply.reasoning else []
        blocks += [dumps({"type": "text", "text": reply.text})] if reply.text else []
        for call in reply.calls:
            blocks.append(
                _with(self._tool_use(call), b"input", call.arguments.encode(errors="backslashreplace"))
            )
        message = {**self._head, **_finish(reply), "usage": _usage(reply.usage)}
        return _with(message, b"content", b"[%s]" % b",".join(blocks))

    def opening(self) -> bytes:
        """Its usage is where the running count starts. The counts come with the finish."""
        unfinished: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
        usage = {"input_tokens": 0, "output_tokens": 0}
        return event("message_start", message={**self._head, **unfinished, "usage": usage})

    def keep_alive(self) -> bytes:
        return _PING

    def piece(self, piece: Piece) -> bytes:
        kind = "thinking" if piece.reasoning else "text"
        before = b""
        if kind != self._open:
            before = self._begin({"type": kind, kind: ""} | ({"signature": ""} if piece.reasoning else {}))
        return before + self._delta({"type": f"{kind}_delta", kind: piece.text})

    def ending(self, reply: Reply) -> bytes:
        events = []
        for call in reply.calls:
            events.append(self._begin({**self._tool_use(call), "input": {}}))
            events.append(self._delta({"type": "input_json_delta", "partial_json": call.arguments}))
        finish = event("message_delta", delta=_finish(reply), usage=_usage(reply.usage))
        return b"".join([*events, self._close(), finish, event("message_stop")])

    def failure(self, stop: Stop) -> bytes:
        """Unless some block has ended, Claude Code sends the request again, without streaming."""
        final = self._for_claude_code and not stop.retryable
        empty = self._begin({"type": "text", "text": ""}) if final and self._index < 0 else b""
        return empty + (self._close() if final else b"") + event("error", error=errors.details(stop))

    def _begin(self, block: Json) -> bytes:
        closed = self._close()
        self._index, self._open = self._index + 1, block["type"]
        return closed + event("content_block_start", index=self._index, content_block=block)

    def _close(self) -> bytes:
        kind, self._open = self._open, None
        signed = (
            self._delta({"type": "signature_delta", "signature": _SIGNATURE}) if kind == "thinking" else b""
        )
        return signed + event("content_block_stop", index=self._index) if kind else b""

    def _delta(self, delta: Json) -> bytes:
        return event("content_block_delta", index=self._index, delta=delta)

    def _tool_use(self, call: Call) -> Json:
        return {"type": "tool_use", "id": call_ids.outward(call.id, self._used_ids), "name": call.name}


def _with(value: Json, name: bytes, written: bytes) -> bytes:
    """An object with one more member, which is JSON already."""
    return b'%s,"%s":%s}' % (dumps(value)[:-1], name, written)


def _finish(reply: Reply) -> Json:
    return {"stop_reason": _STOP_REASONS[reply.finish], "stop_sequence": None}


def _usage(usage: Usage | None) -> Json:
    """Here `input_tokens` leaves out the cache hits. A count that was not reported is null."""
    usage = usage or Usage()
    given, hits = usage.input_tokens, usage.cache_hit_tokens
    counts: Json = {
        "input_tokens": usage.cache_miss_tokens if given is None else max(given - (hits or 0), 0),
        "cache_read_input_tokens": hits,
        "cache_creation_input_tokens": None if hits is None else 0,  # hits and misses are all of the input
        "output_tokens": usage.output_tokens,
    }
    if usage.reasoning_tokens is not None:
        counts["output_tokens_details"] = {"thinking_tokens": usage.reasoning_tokens}
    return counts
