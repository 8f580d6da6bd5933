"""Replies and streams in Gemini's form."""

from collections.abc import Sequence

from onceway._core.errors import Stop
from onceway._core.jsonio import dumps, raw
from onceway._core.replies import Piece, Reply
from onceway._wire.fields import Json
from onceway._wire.gemini import chunks, errors, usage
from onceway._wire.gemini.names import UNSIGNED
from onceway._wire.gemini.routes import Route
from onceway._wire.protocol import Headers

_FINISHES = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}


class Answer:
    """Reasoning goes only to a client that asks for it, since others take the first part for the answer."""

    def __init__(self, route: Route, with_thoughts: bool, headers: Headers, attempt: str, now: float) -> None:
        self._route, self._with_thoughts, self._headers = route, with_thoughts, headers
        self._tail = {"modelVersion": route.model, "responseId": attempt}

    def whole(self, reply: Reply) -> bytes:
        said = [*self._parts(Piece(reply.reasoning, reasoning=True)), *self._parts(Piece(reply.text))]
        return self._finished(said, reply)

    def opening(self) -> bytes:
        return b""

    def follow(self, events: Sequence[bytes]) -> None:
        """Each chunk stands alone."""

    def keep_alive(self, *, opened: bool) -> bytes:
        """Google's SDKs fail on a comment."""
        return b"\n\n"

    def piece(self, piece: Piece) -> bytes:
        parts = self._parts(piece)
        return chunks.event(dumps({"candidates": [_candidate(parts)], **self._tail})) if parts else b""

    def ending(self, reply: Reply) -> bytes:
        return chunks.event(self._finished([], reply))

    def failure(self, stop: Stop) -> bytes:
        """The JavaScript SDK, and so Gemini CLI, skips an error in an event. It knows only a bare one."""
        error = errors.error(stop, self._headers)
        bare = self._route.events and "gl-node/" in self._headers.get("x-goog-api-client", "")
        return error if bare else chunks.event(error)

    def _parts(self, piece: Piece) -> list[Json]:
        if not piece.text or (piece.reasoning and not self._with_thoughts):
            return []
        return [{"text": piece.text, "thought": True} if piece.reasoning else {"text": piece.text}]

    def _finished(self, said: list[Json], reply: Reply) -> bytes:
        """With the stand-in for a signature, a Gemini model can go on from these calls."""
        calls: list[Json] = [
            {"functionCall": {"id": call.id, "name": call.name, "args": raw(call.arguments)}}
            for call in reply.calls
        ]
        if calls:
            calls[0]["thoughtSignature"] = UNSIGNED
        candidate = _candidate([*said, *calls] or [{"text": ""}]) | {"finishReason": _FINISHES[reply.finish]}
        counts = {"usageMetadata": usage.write(reply.usage)} if reply.usage else {}
        return dumps({"candidates": [candidate], **counts, **self._tail})


def _candidate(parts: list[Json]) -> Json:
    return {"content": {"role": "model", "parts": parts}, "index": 0}
