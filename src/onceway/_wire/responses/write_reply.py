"""Replies and streams in the form of Responses."""

import itertools
from collections.abc import Sequence
from functools import cached_property

from msgspec import Struct

from onceway._core.agents import Agent
from onceway._core.errors import Stop
from onceway._core.jsonio import dumps
from onceway._core.messages import Call
from onceway._core.replies import Piece, Reply
from onceway._wire.documents import Document
from onceway._wire.events import event, value_of
from onceway._wire.fields import OVERFLOWS, Json
from onceway._wire.responses import echo, sealed, usage
from onceway._wire.responses.names import WRITTEN
from onceway._wire.responses.tools import Toolbox

_CUTS = {"length": "max_output_tokens", "content_filter": "content_filter"}
_RESENDABLE = {429: "rate_limit_exceeded", 503: "server_error"}


class _Channel(Struct, frozen=True):
    """The names under which a run of text streams."""

    prefix: str  # of the item's id
    holder: str  # the item's list of parts
    part_events: str
    text_events: str
    more: Json = {}


_TEXT = _Channel("msg", "content", "response.content_part", "response.output_text", {"logprobs": []})
_THOUGHT = _Channel("rs", "content", "response.content_part", "response.reasoning_text")
_SUMMARY = _Channel("rs", "summary", "response.reasoning_summary_part", "response.reasoning_summary_text")


class Response:
    def __init__(
        self, document: Document, toolbox: Toolbox, attempt: str, now: float, *, seals: bool, agent: Agent
    ) -> None:
        self._document, self._now = document, now
        self._agent = agent
        self._toolbox, self._attempt, self._seals = toolbox, attempt, seals
        # A client that asks for a summary shows nothing else. It gets the reasoning itself there too.
        summary = (document.values.get("reasoning") or {}).get("summary") not in (None, "none")
        self._thought = _SUMMARY if summary else _THOUGHT
        self._numbers = itertools.count()
        self._output: dict[int, Json] = {}  # the items that are done
        self._index = 0  # of the item in hand
        self._follows = False
        self._open: _Channel | None = None
        self._texts: list[str] = []
        self._late = b""  # the ends of earlier items, kept back until the reply is whole

    @cached_property
    def _head(self) -> Json:
        own = {"id": f"resp_{self._attempt}", "object": "response", "created_at": int(self._now)}
        return own | echo.of(self._document)

    def whole(self, reply: Reply) -> bytes:
        if reply.reasoning:
            self._add(self._item(self._thought, reply.reasoning, "completed"))
        if reply.text:
            self._add(self._item(_TEXT, reply.text, _status(reply)))
        for call in reply.calls:
            self._add(self._call_item(call))
        return dumps(self._finished(reply))

    def opening(self) -> bytes:
        created = self._event("response.created", response=self._state("in_progress"))
        return created + self.keep_alive(opened=True)

    def follow(self, events: Sequence[bytes]) -> None:
        self._follows = True
        for each in map(value_of, events):
            if each["type"] == "response.created":
                self._head = dict(each["response"])
            elif each["type"] == "response.output_item.added":
                self._index += 1
            elif each["type"] == "response.output_item.done":
                self._output[each.get("output_index", len(self._output))] = each["item"]
            if type(number := each.get("sequence_number")) is int:
                self._numbers = itertools.count(max(number + 1, next(self._numbers)))

    def keep_alive(self, *, opened: bool) -> bytes:
        """The SDKs take no event before the opening."""
        if not self._agent.ignores_comments and (self._follows or not opened):
            return b": keep-alive\n\n"
        return self._event("response.in_progress", response=self._state("in_progress") | {"output": []})

    def piece(self, piece: Piece) -> bytes:
        channel = self._thought if piece.reasoning else _TEXT
        if self._agent.keeps_closed_parts and channel is not self._open:
            self._late += self._close("completed")
        before = b"" if channel is self._open else self._close("completed") + self._begin(channel)
        self._texts.append(piece.text)
        at = self._at(channel)
        return before + self._event(f"{channel.text_events}.delta", **at, delta=piece.text, **channel.more)

    def ending(self, reply: Reply) -> bytes:
        events = [self._late, self._close(_status(reply)), *map(self._call, reply.calls)]
        return b"".join([*events, self._event(f"response.{_status(reply)}", response=self._finished(reply))])

    def failure(self, stop: Stop) -> bytes:
        """Codex sends the request again after nearly any other code. The stop's own is in `type`."""
        code = "context_length_exceeded" if stop.code in OVERFLOWS else "invalid_prompt"
        error = {"message": self._agent.message(stop), "type": stop.code, "retryable": stop.retryable}
        error["code"] = _RESENDABLE.get(stop.status, code)
        return self._event("response.failed", response=self._state("failed") | {"error": error})

    def _begin(self, channel: _Channel) -> bytes:
        self._open, self._texts = channel, []
        item = self._item(channel, None, "in_progress")
        added = self._event("response.output_item.added", output_index=self._index, item=item)
        part = self._item(channel, "", "in_progress")[channel.holder][0]
        return added + self._event(f"{channel.part_events}.added", **self._at(channel), part=part)

    def _close(self, status: str) -> bytes:
        channel, self._open = self._open, None
        if channel is None:
            return b""
        text, at = "".join(self._texts), self._at(channel)
        item = self._item(channel, text, status)
        events = [
            self._event(f"{channel.text_events}.done", **at, text=text, **channel.more),
            self._event(f"{channel.part_events}.done", **at, part=item[channel.holder][0]),
        ]
        return b"".join([*events, self._done(item)])

    def _call(self, call: Call) -> bytes:
        item = self._call_item(call)
        at = {"output_index": self._index}
        field, kind = WRITTEN.get(item["type"], ("", ""))
        empty = item | {"status": "in_progress"} | ({field: ""} if field else {})
        events = [self._event("response.output_item.added", **at, item=empty)]
        if field:
            whole = {field: item[field]} | ({"name": item["name"]} if field == "arguments" else {})
            events.append(self._event(f"{kind}.delta", **at, item_id=item["id"], delta=item[field]))
            events.append(self._event(f"{kind}.done", **at, item_id=item["id"], **whole))
        return b"".join([*events, self._done(item)])

    def _done(self, item: Json) -> bytes:
        self._add(item)
        return self._event("response.output_item.done", output_index=self._index - 1, item=item)

    def _add(self, item: Json) -> None:
        self._output[self._index] = item
        self._index += 1

    def _item(self, channel: _Channel, text: str | None, status: str) -> Json:
        """Without a text it has no part yet."""
        texts, id = [] if text is None else [text], self._id(channel.prefix)
        if channel is _TEXT:
            content = [
                {"type": "output_text", "text": each, "annotations": [], "logprobs": []} for each in texts
            ]
            return {"type": "message", "id": id, "role": "assistant", "status": status, "content": content}
        summary = [{"type": "summary_text", "text": each} for each in texts if channel is _SUMMARY]
        thought = [{"type": "reasoning_text", "text": each} for each in texts]
        seal = {"encrypted_content": sealed.seal(text)} if self._seals and text else {}
        return {"type": "reasoning", "id": id, "summary": summary, "content": thought, **seal}

    def _call_item(self, call: Call) -> Json:
        item = self._toolbox.item(call)
        prefix = {"custom_tool_call": "ctc", "tool_search_call": "tsc"}.get(item["type"], "fc")
        return item | {"id": self._id(prefix), "status": "completed"}

    def _id(self, prefix: str) -> str:
        return f"{prefix}_{self._attempt}_{self._index}"

    def _at(self, channel: _Channel) -> Json:
        return {
            "item_id": self._id(channel.prefix),
            "output_index": self._index,
            f"{channel.holder}_index": 0,
        }

    def _finished(self, reply: Reply) -> Json:
        cut = _CUTS.get(reply.finish)
        return self._state(_status(reply)) | {
            "completed_at": None if cut else self._head.get("created_at"),
            "incomplete_details": cut and {"reason": cut},
            "usage": usage.write(reply.usage),
        }

    def _state(self, status: str) -> Json:
        output = [self._output[index] for index in sorted(self._output)]
        unknown = dict.fromkeys(("completed_at", "incomplete_details", "error", "usage"))
        return {**self._head, "status": status, "output": output, **unknown}

    def _event(self, kind: str, **fields: object) -> bytes:
        return event(kind, sequence_number=next(self._numbers), **fields)


def _status(reply: Reply) -> str:
    return "incomplete" if reply.finish in _CUTS else "completed"
