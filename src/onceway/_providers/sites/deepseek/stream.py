"""DeepSeek's completion stream."""

from collections.abc import Iterator
from typing import Any

from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._core.prompts import Cursor
from onceway._core.shapes import at, parsed, word
from onceway._providers.sites.deepseek import envelopes
from onceway._providers.sites.deepseek.message import FILTERED, Message
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.reader import NOT_OURS, Reader
from onceway._providers.sites.refusals import unknown_shape
from onceway._wire.sse import EventReader

_FINISHES = {"FINISHED": "stop", "INCOMPLETE": "length", FILTERED: "content_filter"}
_IGNORED_EVENTS = (b"update_session", b"title", b"finish")
_UNUSED_EVENTS = (b"update_parent_message", b"update_file", b"debug")  # their text is not the model's
_PATCH_EVENTS = (b"", b"message", b"delta")
_WITHDRAWN = ", which it may have withdrawn; choose the model deepseek-chat"
_CONTENTS = ("content", "fragments")


class Stream(Reader):
    def __init__(self, parent: Cursor, model_type: str | None, own_tools: OwnTools | None = None) -> None:
        """`model_type` is the one that was asked for, which only a conversation's first message does."""
        super().__init__(envelopes.recognise, own_tools)
        self._parent = parent
        self._asked_for = model_type
        self._model_type: str | None = None
        self._events = EventReader()
        self._message = Message(self.answer)
        self._id: str | None = None
        self._path: str | None = None
        self._operation: object = "APPEND"
        self._named_for: str | None = None  # the path of the patch that named that operation

    @property
    def ending(self) -> bool:
        return self._finish is not None

    @property
    def _finish(self) -> str | None:
        return _FINISHES.get(word(self._message.status) or "")

    def _feed(self, chunk: bytes) -> Iterator[Event]:
        for name, data in self._events.feed(chunk):
            yield from self._event(name, data)
            if self.ending:
                self.answer.seal()

    def _close(self) -> Iterator[Event]:
        for name, data in self._events.close():
            if parsed(data) is not None:
                yield from self._event(name, data)
            elif name not in (*_IGNORED_EVENTS, *_UNUSED_EVENTS, b"close") and data != b"[DONE]":
                raise Lost(CUT_SHORT)
        yield from self._end()

    def _event(self, name: bytes, data: bytes) -> Iterator[Event]:
        if name in _IGNORED_EVENTS or not data.strip():
            return
        if name == b"close" or data == b"[DONE]":
            yield from () if self.ending else self._end()
            return
        if name in _UNUSED_EVENTS:
            self.answer.note_skipped(name.decode())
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
        elif value.keys() & {"p", "o", "v"}:
            if name not in _PATCH_EVENTS:
                raise unknown_shape("a patch in an event with an unknown name")
            yield from self._patch(value)
        elif refusal := envelopes.recognise(data):
            yield from self.answer.refused(refusal)
        else:
            self.answer.skip(value, name.decode(errors="replace"))

    def _patch(self, patch: dict[str, Any]) -> Iterator[Event]:
        value = patch.get("v")
        if not patch.get("p") and isinstance(value, dict) and "response" in value:
            self._path = self._named_for = None
            yield from self._identify(at(value, "response", "message_id"))
            yield from self._message.replace(value["response"])
            return
        self._path = path = patch.get("p", "" if self._path is None and _is_batch(value) else self._path)
        if not isinstance(path, str) or "v" not in patch:
            raise unknown_shape("a patch without a path or a value")
        if "o" in patch:
            self._operation, self._named_for = patch["o"], path
            yield from self._message.patch(_steps(path), self._operation, value)
        elif self._operation == "SET" and path == self._named_for and path.endswith(_CONTENTS):
            yield from self._set_again(path, value)
        else:
            yield from self._message.patch(_steps(path), self._implied(path, value), value)

    def _implied(self, path: str, value: object) -> object:
        """A patch without an operation repeats the last one, as far as that fits its path and value."""
        if _is_batch(value):
            return "BATCH"
        if path.endswith(_CONTENTS):
            return "APPEND"
        if path == "response":
            return "BATCH"  # only a snapshot, or a SET that says so, replaces the whole message
        return "SET" if path.endswith("status") or self._operation == "BATCH" else self._operation

    def _set_again(self, path: str, value: object) -> Iterator[Event]:
        """After a SET of the same content, a value that would wipe text may as well be the next piece."""
        before = self.answer.text
        events = list(self._message.patch(_steps(path), "SET", value))
        if not self.answer.text.startswith(before):
            raise unknown_shape("a patch that may replace the text or add to it")
        yield from events

    def _identify(self, message_id: object) -> Iterator[Event]:
        if message_id is None:
            return
        found = str(message_id)
        is_new = type(message_id) is int and message_id > int(self._parent.message or 0)
        if not is_new or self._id not in (None, found):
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
            advice = _WITHDRAWN if self._model_type == "default" else ""
            yield from self.answer.of_other_model(self._model_type, self._asked_for, advice)
        else:
            yield from self.answer.end(finish, self._model_type)


def _steps(path: str) -> list[str]:
    return path.split("/") if path else []


def _is_batch(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(at(item, "p") for item in value)
