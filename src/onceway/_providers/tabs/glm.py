"""GLM's completion stream."""

from collections.abc import Generator, Iterator
from typing import Any

from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._core.shapes import at, parsed, word
from onceway._providers.sites.own_tools import UNNAMED, OwnTools
from onceway._providers.sites.reader import Reader
from onceway._providers.sites.refusals import unknown_shape
from onceway._providers.tabs import errors
from onceway._providers.tabs.asked import Opening
from onceway._providers.tabs.glm_text import TOOL_BLOCK, Kind, PageText, Unquoter, tool_names
from onceway._wire.sse import EventReader

# What a delta is in each phase.
_KINDS: dict[str | None, Kind] = {
    "thinking": "thought",
    "tool_call": "tool",
    **dict.fromkeys((None, "answer", "final", "other", "done"), "said"),
}
_IGNORED_TYPES = ("chat:title", "chat:tags", "chat:message:follow_ups", "status", "source", "citation")
_TEXT_FIELDS = ("content", "edit_content", "delta_content")


class Stream(Reader):
    def __init__(self, opening: Opening, own_tools: OwnTools) -> None:
        super().__init__(errors.recognise, own_tools)
        self._events = EventReader()
        self._page = PageText()
        self._unquoter = Unquoter()
        self._used_tool = False
        self._answering = False  # a delta of the answer just adds to it
        self._said_done = False

    @property
    def ending(self) -> bool:
        return self._said_done

    def _feed(self, chunk: bytes) -> Iterator[Event]:
        for _, data in self._events.feed(chunk):
            if data.strip() == b"[DONE]":
                if not self.ending:
                    raise Lost(CUT_SHORT)
            elif data.strip():
                yield from self._frame(parsed(data))

    def _close(self) -> Iterator[Event]:
        for _, data in self._events.close():
            if frame := parsed(data):
                yield from self._frame(frame)
            elif not b"[DONE]".startswith(data.strip()):
                raise Lost(CUT_SHORT)
        if not self.ending:
            raise Lost(CUT_SHORT)
        for tool in self._page.tools() if self._used_tool else ():
            self.answer.ran(tool)
        if self._used_tool and not self.answer.used_tool:
            self.answer.ran(UNNAMED)
        whole = yield from self._read_page()
        if not (whole or self.answer.misused_tool):
            raise unknown_shape("reasoning or a tool's block without an end")
        yield from self.answer.end("stop")

    def _frame(self, frame: Any) -> Iterator[Event]:
        kind, data = word(at(frame, "type")), at(frame, "data")
        if error := at(frame, "error") or at(data, "error") or at(data, "data", "error"):
            yield from self.answer.refused(errors.of_error(error))
        elif not isinstance(frame, dict):
            raise unknown_shape("an event that is no JSON object")
        elif kind in _IGNORED_TYPES or not (_is_legacy(frame) and _is_legacy(data)):
            return
        elif kind == "chat:completion":
            yield from self._completion(data)
        else:
            self.answer.skip(frame, kind)

    def _completion(self, data: Any) -> Iterator[Event]:
        if not isinstance(data, dict):
            raise unknown_shape("a completion that is no object")
        whole, edit, delta = texts = [data.get(name) for name in _TEXT_FIELDS]
        if not all(isinstance(text, str | None) for text in texts):
            raise unknown_shape("content that is no text")
        if (kind := _KINDS.get(word(data.get("phase")))) is None:
            if any(texts):
                raise unknown_shape("text in an unknown phase")
        elif whole:
            yield from self._edit(kind, 0, whole)
        else:
            if edit is not None:
                yield from self._edit(kind, data.get("edit_index"), edit)
            yield from self._append(kind, delta or "", kind)
        if data.get("done") is True and not self._said_done:
            self._said_done = True
            yield from self._read_page()
            self.answer.seal()

    def _edit(self, phase: Kind, index: object, text: str) -> Iterator[Event]:
        if type(index) is not int:
            if text and self.answer.text and phase != "tool":
                raise unknown_shape("an edit of the answer without a place")
            index = self._page.units
        kind: Kind = "thought" if phase == "thought" else "edit"
        if text.lstrip().startswith(TOOL_BLOCK) and phase != "thought":
            phase = "tool"
        if index == self._page.units:
            yield from self._append(phase, text, kind)
            return
        self._page.keep(index)
        self._answering = False
        self._note_tool(phase, text)
        self._page.append(kind, text)
        yield from self._read_page()

    def _append(self, phase: Kind, text: str, kind: Kind) -> Iterator[Event]:
        """What is announced here is provisional: the ending reads the whole page again."""
        if not text:
            return
        if phase == "thought" and not self._page.ends_in_thought:
            self._unquoter = Unquoter()
        self._note_tool(phase, text)
        self._page.append(kind, text)
        self._answering &= phase == "said"
        if phase == "thought":
            yield from self.answer.add(self._unquoter.feed(text), reasoning=True)
        elif self._answering:
            yield from self.answer.add(text)
        elif phase == "said":
            yield from self._read_page()

    def _note_tool(self, phase: Kind, text: str) -> None:
        if phase == "tool":
            self._used_tool = True
            for name in filter(None, tool_names(text)):
                self.answer.ran(name)

    def _read_page(self) -> Generator[Event, None, bool]:
        """Returns whether all of the site's blocks in it have ended."""
        parts = self._page.parts(used_tool=self._used_tool)
        self._answering = parts.whole and bool(parts.answer)
        yield from self.answer.rewrite(parts.answer, parts.reasoning or None, parts=self._page.cost)
        return parts.whole


def _is_legacy(value: Any) -> bool:
    """Frames of another scope say the same again, for another version of the page."""
    return at(value, "scope") in (None, "legacy")
