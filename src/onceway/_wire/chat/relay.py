"""Pass a provider's Chat Completions on. Calls and finishes are spelt in many ways, so go as judged."""

from collections.abc import Sequence

from onceway._core.jsonio import dumps, loads
from onceway._core.replies import Reply
from onceway._wire.chat.extras import merge
from onceway._wire.chat.tools import Toolbox
from onceway._wire.chat.write_reply import DONE
from onceway._wire.events import value_of
from onceway._wire.fields import Json

_HEAD = ("id", "object", "created", "model", "system_fingerprint")


class ChatRelay:
    def __init__(self, toolbox: Toolbox, usage_chunk: bool) -> None:
        self._toolbox, self._usage_chunk = toolbox, usage_chunk
        self._last = b""

    def whole(self, body: bytes, reply: Reply) -> bytes:
        document = loads(body)
        choice = document["choices"][0]
        choice["finish_reason"] = _finish(reply, choice.get("finish_reason"))
        choice["message"]["role"] = "assistant"
        if calls := reply.calls:
            choice["message"].pop("function_call", None)
            choice["message"]["tool_calls"] = list(map(self._toolbox.written, calls))
        return dumps(document)

    def live(self, events: Sequence[bytes]) -> Sequence[bytes]:
        self._last = events[-1] if events else self._last
        return events

    def kept_back(self) -> Sequence[bytes]:
        return ()

    def ending(self, events: Sequence[bytes], reply: Reply) -> bytes:
        """The calls go in one event, so that a client has all of them or none."""
        chunks = list(map(value_of, events))
        calls = [{"index": index, **self._toolbox.written(call)} for index, call in enumerate(reply.calls)]
        choices = [chunk["choices"][0] for chunk in chunks if chunk.get("choices")]
        finished = choices[-1].get("finish_reason") if choices else None
        finish = _finish(reply, next(filter(None, [each.get("finish_reason") for each in choices]), None))
        for choice in choices:
            choice["finish_reason"] = None
            choice["delta"] = delta = choice.get("delta") or {}
            if [delta.pop(name) for name in ("tool_calls", "function_call") if delta.get(name)] and calls:
                delta["tool_calls"], calls = calls, []
        if finished and not calls:
            choices[-1]["finish_reason"] = finish
        else:
            last = chunks[-1] if chunks else value_of(self._last)
            choice = {
                "index": 0,
                "delta": {"tool_calls": calls} if calls else {},
                "finish_reason": finish,
            }
            after = max((at + 1 for at, chunk in enumerate(chunks) if chunk.get("choices")), default=0)
            chunks.insert(
                after, {**{name: last[name] for name in _HEAD if name in last}, "choices": [choice]}
            )
        wanted = [
            each for each in chunks if self._usage_chunk or each.get("choices") or not each.get("usage")
        ]
        return b"".join([*[b"data: %b\n\n" % dumps(chunk) for chunk in wanted], DONE])

    def as_whole(self, events: Sequence[bytes]) -> bytes:
        document: Json = {}
        choice: Json = {"index": 0, "delta": {"content": None}}
        for chunk in map(value_of, events):
            for given in chunk.pop("choices", None) or ():
                given.pop("message", None)
                (given.get("delta") or {}).pop("tool_calls", None)
                merge(choice, given)
            merge(document, chunk)
        choice["message"] = choice.pop("delta")
        return dumps({**document, "object": "chat.completion", "choices": [choice]})

    def as_events(self, body: bytes) -> Sequence[bytes]:
        document = {**loads(body), "object": "chat.completion.chunk"}
        choice, usage = document["choices"][0], document.pop("usage", None)
        choice["delta"] = {"role": "assistant", **choice.pop("message")}
        chunks = [document, *([{**document, "choices": [], "usage": usage}] if usage else [])]
        return [b"data: %b\n\n" % dumps(chunk) for chunk in chunks]


def _finish(reply: Reply, given: object) -> str:
    """A model's `refusal` has a field of its own here, and ends as an answer does."""
    return "stop" if (reply.finish, given) == ("content_filter", "stop") else reply.finish
