"""GLM's completion stream."""

from collections.abc import Iterator
from typing import Any

from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._core.shapes import at, parsed
from onceway._providers.sites.reader import Reader
from onceway._providers.sites.refusals import unknown_shape
from onceway._providers.tabs import errors
from onceway._providers.tabs.asked import Opening
from onceway._wire.sse import EventReader

_ANSWER_PHASES = (None, "", "answer", "final")


class Stream(Reader):
    def __init__(self, opening: Opening) -> None:
        super().__init__(errors.recognise)
        self._events = EventReader()

    @property
    def ending(self) -> bool:
        return self.done

    def _feed(self, chunk: bytes) -> Iterator[Event]:
        for _, data in self._events.feed(chunk):
            if data.strip() == b"[DONE]":
                raise Lost(CUT_SHORT)
            if data.strip():
                yield from self._frame(parsed(data))

    def _close(self) -> Iterator[Event]:
        for _, data in self._events.close():
            if frame := parsed(data):
                yield from self._frame(frame)
        raise Lost(CUT_SHORT)

    def _frame(self, frame: Any) -> Iterator[Event]:
        data = at(frame, "data")
        if error := at(frame, "error") or at(data, "error") or at(data, "data", "error"):
            yield from self.answer.refused(errors.of_error(error))
        elif not isinstance(at(frame, "type"), str):
            raise unknown_shape("an event of an unknown kind")
        elif frame["type"] == "chat:completion" and _is_legacy(frame) and _is_legacy(data):
            yield from self._completion(data)

    def _completion(self, data: Any) -> Iterator[Event]:
        if not isinstance(data, dict):
            raise unknown_shape("a completion that is no object")
        phase, piece, whole = data.get("phase"), data.get("delta_content") or "", data.get("content")
        if not isinstance(piece, str):
            raise unknown_shape("content that is no text")
        if phase == "thinking":
            yield from self.answer.add(piece, reasoning=True)
        elif data.get("edit_content") and phase != "tool_call" and self.answer.text:
            raise unknown_shape("an edit of the answer")  # to skip it would leave a wrong text
        elif phase in _ANSWER_PHASES:
            replaces = isinstance(whole, str) and whole
            yield from self.answer.rewrite(replaces) if replaces else self.answer.add(piece)
        if data.get("done") is True:
            yield self.answer.finished("stop")


def _is_legacy(value: Any) -> bool:
    """Frames of another scope say the same again, for another version of the page."""
    return at(value, "scope") in (None, "legacy")
