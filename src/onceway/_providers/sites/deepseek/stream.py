"""DeepSeek's completion stream."""

from collections.abc import Iterator
from typing import Any

from onceway._providers.protocol import Cursor, Event, Lost
from onceway._providers.sites.deepseek import envelopes
from onceway._providers.sites.deepseek.message import FILTERED, Message
from onceway._providers.sites.reader import CUT_SHORT, NOT_OURS, Reader
from onceway._providers.sites.refusals import unknown_shape
from onceway._providers.sites.shapes import at, parsed, word
from onceway._providers.sse import EventReader

_FINISHES = {"FINISHED": "stop", "INCOMPLETE": "length", FILTERED: "content_filter"}
_IGNORED_EVENTS = (b"update_session", b"title", b"finish")


class Stream(Reader):
    def __init__(self, parent: Cursor, model_type: str | None) -> None:
        """`model_type` is the one that was asked for, which only a conversation's first message does."""
        super().__init__(envelopes.recognise)
        self._parent = parent
        self._asked_for = model_type
        self._model_type: str | None = None
        self._events = EventReader()
        self._message = Message(self.answer)
        self._id: str | None = None
        self._path: str | None = None
        self._operation: object = "APPEND"

    @property
    def ending(self) -> bool:
        return self._finish is not None

    @property
    def _finish(self) -> str | None:
        return _FINISHES.get(word(self._message.status) or "")

    def _feed(self, chunk: bytes) -> Iterator[Event]:
        for name, data in self._events.feed(chunk):
            yield from self._event(name, data)

    def _close(self) -> Iterator[Event]:
        for name, data in self._events.close():
            if parsed(data) is None and name not in (*_IGNORED_EVENTS, b"close") and data != b"[DONE]":
                raise Lost(CUT_SHORT)
            yield from self._event(name, data)
        yield from self._end()

    def _event(self, name: bytes, data: bytes) -> Iterator[Event]:
        if name in _IGNORED_EVENTS or not data.strip():
            return
        if name == b"close" or data == b"[DONE]":
            yield from self._end()
            return
        if not isinstance(value := parsed(data), dict):
            raise unknown_shape("an event that is no JSON object")
        if name == b"ready":
            self._model_type = word(value.get("model_type"))
            yield from self._identify(value.get("response_message_id"))
        elif name in (b"hint", b"toast", b"error") or value.get("type") == "error":
            hint = {**value, "type": "error"} if name == b"error" else value
            if refusal := envelopes.of_hint(hint, untouched=not (self._message.spoke or self.ending)):
                yield from self.answer.refused(refusal)
        elif name not in (b"", b"message"):
            raise unknown_shape("an event with an unknown name")
        elif value.keys() & {"p", "o", "v"}:
            yield from self._patch(value)
        elif refusal := envelopes.recognise(data):
            yield from self.answer.refused(refusal)
        else:
            self._message.puzzling = True

    def _patch(self, patch: dict[str, Any]) -> Iterator[Event]:
        value = patch.get("v")
        if not patch.get("p") and isinstance(value, dict) and "response" in value:
            self._path = None
            yield from self._identify(at(value, "response", "message_id"))
            yield from self._message.replace(value["response"])
            return
        self._path = path = patch.get("p", self._path)
        if not isinstance(path, str) or "v" not in patch:
            raise unknown_shape("a patch without a path or a value")
        self._operation = operation = patch.get("o", self._operation)
        if "o" not in patch and path.endswith("status"):
            operation = "SET"
        elif "o" not in patch and "p" in patch and operation == "BATCH" and not isinstance(value, list):
            self._operation = operation = "APPEND" if path.endswith("content") else "SET"
        yield from self._message.patch(path.split("/") if path else [], operation, value)

    def _identify(self, message_id: object) -> Iterator[Event]:
        if message_id is None:
            return
        found = str(message_id)
        if type(message_id) is not int or found == self._parent.message or self._id not in (None, found):
            raise Lost(NOT_OURS)
        self._id = found
        yield from self._locate(Cursor(self._parent.conversation, found))

    def _end(self) -> Iterator[Event]:
        if (finish := self._finish) is None:
            raise Lost(CUT_SHORT) if self._message.status in (None, "WIP") else unknown_shape("a new status")
        if self._id is None:
            raise unknown_shape("a reply without an id")
        if finish == "content_filter":
            yield from self.answer.withdrawn(finish, model=self._model_type)
        elif self._asked_for and self._model_type not in (None, self._asked_for):
            yield from self.answer.of_other_model(self._model_type, self._asked_for)
        elif self._message.puzzling and not self.answer.text.strip():
            raise unknown_shape("no text, and events that are not known")
        else:
            yield self.answer.finished(finish, self._model_type)
