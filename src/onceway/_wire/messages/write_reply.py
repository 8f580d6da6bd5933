"""Replies and streams in the form of Messages."""

from collections.abc import Collection, Sequence

from onceway._core import agents
from onceway._core.errors import Stop
from onceway._core.jsonio import dumps, raw
from onceway._core.messages import Call
from onceway._core.replies import Piece, Reply
from onceway._wire.events import event, value_of
from onceway._wire.fields import Json
from onceway._wire.messages import call_ids, errors, usage
from onceway._wire.messages.names import OUR_SIGNATURE
from onceway._wire.protocol import Headers

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_PING = event("ping")


class Answer:
    def __init__(
        self, model: str, used_ids: Collection[str], headers: Headers, attempt: str, now: float
    ) -> None:
        self._head = {"id": f"msg_{attempt}", "type": "message", "role": "assistant", "model": model}
        self._used_ids, self._agent = used_ids, agents.caller(headers)
        self._late = b""  # the ends of earlier blocks, kept back until the reply is whole
        self._index = -1
        self._open: str | None = None  # the type of the block in hand
        self._left_open: set[int] = set()  # a provider's blocks

    def whole(self, reply: Reply) -> bytes:
        """Arguments are set in as the model wrote them, so that no number is rounded."""
        thinking = {"type": "thinking", "thinking": reply.reasoning, "signature": OUR_SIGNATURE}
        blocks: list[Json] = [thinking] if reply.reasoning else []
        blocks += [{"type": "text", "text": reply.text}] if reply.text else []
        blocks += [{**self._tool_use(call), "input": raw(call.arguments)} for call in reply.calls]
        return dumps({**self._head, **_finish(reply), "usage": usage.write(reply.usage), "content": blocks})

    def opening(self) -> bytes:
        """Its usage is where the running count starts. The counts come with the finish."""
        unfinished: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
        counts = {"input_tokens": 0, "output_tokens": 0}
        return event("message_start", message={**self._head, **unfinished, "usage": counts})

    def follow(self, events: Sequence[bytes]) -> None:
        for each in map(value_of, events):
            if each["type"] == "content_block_start":
                self._index = max(self._index, each["index"])
                self._left_open.add(each["index"])
            elif each["type"] == "content_block_stop":
                self._left_open.discard(each["index"])

    def keep_alive(self, *, opened: bool) -> bytes:
        return _PING

    def piece(self, piece: Piece) -> bytes:
        kind = "thinking" if piece.reasoning else "text"
        before = b""
        if kind != self._open:
            if self._agent.keeps_closed_parts:
                self._late += self._close()
            before = self._begin({"type": kind, kind: ""} | ({"signature": ""} if piece.reasoning else {}))
        return before + self._delta({"type": f"{kind}_delta", kind: piece.text})

    def ending(self, reply: Reply) -> bytes:
        events = [self._close_the_providers(), self._late]
        for call in reply.calls:
            events.append(self._begin({**self._tool_use(call), "input": {}}))
            events.append(self._delta({"type": "input_json_delta", "partial_json": call.arguments}))
        finish = event("message_delta", delta=_finish(reply), usage=usage.write(reply.usage))
        return b"".join([*events, self._close(), finish, event("message_stop")])

    def failure(self, stop: Stop) -> bytes:
        final = self._agent.needs_a_closed_block and not stop.retryable
        empty = self._begin({"type": "text", "text": ""}) if final and self._index < 0 else b""
        closed = self._close_the_providers() + self._late + self._close() if final else b""
        return empty + closed + event("error", error=errors.details(stop, self._agent))

    def _begin(self, block: Json) -> bytes:
        closed = self._close()
        self._index, self._open = self._index + 1, block["type"]
        return closed + event("content_block_start", index=self._index, content_block=block)

    def _close(self) -> bytes:
        kind, self._open = self._open, None
        signed = (
            self._delta({"type": "signature_delta", "signature": OUR_SIGNATURE})
            if kind == "thinking"
            else b""
        )
        return signed + event("content_block_stop", index=self._index) if kind else b""

    def _close_the_providers(self) -> bytes:
        return b"".join([event("content_block_stop", index=index) for index in sorted(self._left_open)])

    def _delta(self, delta: Json) -> bytes:
        return event("content_block_delta", index=self._index, delta=delta)

    def _tool_use(self, call: Call) -> Json:
        return {"type": "tool_use", "id": call_ids.outward(call.id, self._used_ids), "name": call.name}


def _finish(reply: Reply) -> Json:
    return {"stop_reason": _STOP_REASONS[reply.finish], "stop_sequence": None}
