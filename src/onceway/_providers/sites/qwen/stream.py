"""Qwen's completion stream."""

from collections.abc import Iterator
from typing import Any

from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._core.prompts import Cursor
from onceway._core.replies import Usage
from onceway._core.shapes import at, parsed, word
from onceway._providers.sites.own_tools import UNNAMED, OwnTools
from onceway._providers.sites.qwen import envelopes
from onceway._providers.sites.reader import NOT_OURS, Reader
from onceway._providers.sites.refusals import unknown_shape
from onceway._wire.sse import EventReader

_ANSWER_PHASES = (None, "", "answer", "final")
_REASONING_PHASES = ("think", "thinking_summary")
_HEARTBEAT_PHASE = "KeepAlive"
_SITE_TOOLS = ("code_interpreter", "web_extractor", "web_search", "search")  # each is a phase too
_TOOL_ROLES = ("function", "tool")
_DELTA_FIELDS = ("role", "content", "phase", "status", "extra")
_BOOKKEEPING = {"response.info", "response_id", "usage", "choices", "timestamp"}


class Stream(Reader):
    def __init__(self, parent: Cursor, own_tools: OwnTools | None = None) -> None:
        super().__init__(envelopes.recognise, own_tools)
        self._parent = parent
        self._events = EventReader()
        self._id: str | None = None
        self._rivals: set[str] = set()  # the site may write a second answer alongside
        self._summary = ""
        self._finish: str | None = None
        self._usage: Usage | None = None
        self._site_tools = set(_SITE_TOOLS)

    @property
    def ending(self) -> bool:
        return self._finish is not None

    def _feed(self, chunk: bytes) -> Iterator[Event]:
        for name, data in self._events.feed(chunk):
            yield from self._event(name, data)

    def _close(self) -> Iterator[Event]:
        for name, data in self._events.close():
            if parsed(data) is None and not b"[DONE]".startswith(data):
                raise Lost(CUT_SHORT)
            yield from self._event(name, b"[DONE]" if data.startswith(b"[") else data)
        yield from self._end()

    def _event(self, name: bytes, data: bytes) -> Iterator[Event]:
        frame = parsed(data)
        response_id = word(at(frame, "response_id"))
        if response_id in self._rivals:
            return
        if refusal := envelopes.of_envelope(frame):
            yield from self.answer.refused(refusal)
        elif name == b"error":
            yield from self.answer.refused(envelopes.challenge_in(data) or envelopes.of_error(frame))
        elif data == b"[DONE]":
            yield from () if self.ending else self._end()
        elif isinstance(frame, dict) and name in (b"", b"message"):
            yield from self._frame(frame, data)
        elif data.strip():
            yield from self._unknown(frame, data, name.decode(errors="replace"))

    def _frame(self, frame: dict[str, Any], data: bytes) -> Iterator[Event]:
        if "response.created" in frame:
            yield from self._created(frame["response.created"])
        elif "response.stopped" in frame:
            if word(at(frame, "response.stopped", "response_id")) not in self._rivals:
                yield from self.answer.withdrawn("aborted")
        elif frame.get("choices") or (frame and frame.keys() <= _BOOKKEEPING):
            yield from self._choices(frame)
        else:
            yield from self._unknown(frame, data)

    def _unknown(self, frame: Any, data: bytes, name: str = "") -> Iterator[Event]:
        if refusal := envelopes.challenge_in(data):
            yield from self.answer.refused(refusal)
        elif not isinstance(frame, dict):
            raise unknown_shape("an event that is no JSON object")
        else:
            self.answer.skip(frame, name)

    def _created(self, created: Any) -> Iterator[Event]:
        if (found := word(at(created, "response_id"))) is None:
            raise unknown_shape("a reply without an id")
        if at(created, "chat_id") not in (None, self._parent.conversation):
            raise Lost(NOT_OURS)
        if word(created.get("response_index")) not in (None, "0"):
            self._rivals.add(found)
            return
        if found == self._parent.message or self._id not in (None, found):
            raise Lost(NOT_OURS)
        self._id = found
        yield from self._locate(Cursor(self._parent.conversation, found))

    def _choices(self, frame: dict[str, Any]) -> Iterator[Event]:
        counts = [at(frame, "usage", name) for name in ("input_tokens", "output_tokens")]
        if all(type(count) is int and count >= 0 for count in counts):
            self._usage = Usage(input_tokens=counts[0], output_tokens=counts[1])
        if not (choices := frame.get("choices")):
            return
        if not isinstance(choices, list) or len(choices) > 1 or not isinstance(at(choices[0], "delta"), dict):
            raise unknown_shape("choices that are not one delta")
        if at(choices[0], "delta", "extra", "update_member") is True:
            yield from self.answer.refused(envelopes.DAILY_LIMIT)
            return
        response_id = word(frame.get("response_id"))
        if response_id != self._id and (self._rivals or (response_id and self._id)):
            raise unknown_shape("a delta that belongs to no known reply")
        finish = word(choices[0].get("finish_reason"))
        yield from self._delta(choices[0]["delta"], finish)
        self._finish = finish or self._finish

    def _delta(self, delta: dict[str, Any], finish: str | None) -> Iterator[Event]:
        phase, content = delta.get("phase"), delta.get("content") or ""
        of_tool = self._note_tool(delta)
        if delta.get("role") in _TOOL_ROLES or word(phase) in self._site_tools:
            return
        if phase in _REASONING_PHASES:
            yield from self._think(delta)
        elif phase not in _ANSWER_PHASES:
            if content and phase != _HEARTBEAT_PHASE:
                raise unknown_shape("text in an unknown phase")
        elif not isinstance(content, str):
            raise unknown_shape("content that is no text")
        elif of_tool:  # its status is the call's, and not the reply's
            yield from self._say(content, last=False)
        else:
            if unknown := {
                name: value for name, value in delta.items() if value and name not in _DELTA_FIELDS
            }:
                self.answer.skip(unknown)
            finished = delta.get("status") == "finished"
            yield from self._say(content, last=finished or finish is not None)
            if finished:
                self._finish = self._finish or "stop"

    def _note_tool(self, delta: dict[str, Any]) -> bool:
        """Whether the delta belongs to the site's tool loop, whose own tools have their name as the phase."""
        calls = delta.get("tool_calls")
        call = at(calls[0], "function") if calls and isinstance(calls, list) else delta.get("function_call")
        phase = word(delta.get("phase"))
        if not (call or calls or delta.get("role") in _TOOL_ROLES or phase in self._site_tools):
            return False
        if phase and phase not in (*_ANSWER_PHASES, *_REASONING_PHASES):
            self._site_tools.add(phase)
        name = phase if phase in self._site_tools else word(at(call, "name")) or word(delta.get("name"))
        if name and name in self._site_tools:
            self.answer.ran(name)
        elif name or not self.answer.used_tool:
            # The model is told that there is no such tool, and goes on as if the client had said so.
            misuse = f"the site took the call of {name or UNNAMED} for one of its own tools, and answered it"
            self.answer.misused_tool = self.answer.misused_tool or misuse
        return True

    def _say(self, content: str, *, last: bool) -> Iterator[Event]:
        """The whole text may come once more, with the ending or after it. Before that, every piece counts."""
        if not content or ((last or self.ending) and content == self.answer.text):
            return
        if self.ending and not self.answer.misused_tool:
            raise unknown_shape("text after the ending")
        yield from () if self.ending else self.answer.add(content)

    def _think(self, delta: dict[str, Any]) -> Iterator[Event]:
        if isinstance(content := delta.get("content"), str):
            yield from self.answer.add(content, reasoning=True)
        if isinstance(thoughts := at(delta, "extra", "summary_thought", "content"), list):
            summary = "\n".join(each for each in thoughts if isinstance(each, str))  # all of it so far
            grown = summary.startswith(self._summary)
            yield from self.answer.add(summary[len(self._summary) :] if grown else summary, reasoning=True)
            self._summary = summary or self._summary

    def _end(self) -> Iterator[Event]:
        text = self.answer.text
        half = text[: len(text) // 2]
        if envelopes.is_notice(text) or (text == half * 2 and envelopes.is_notice(half)):
            yield from self.answer.refused(envelopes.DAILY_LIMIT)
        elif self._finish is None:
            raise Lost(CUT_SHORT)
        elif self._id is None:
            raise unknown_shape("a reply without an id")
        elif self._finish not in ("stop", "length"):
            yield from self.answer.withdrawn("content_filter" if "filter" in self._finish else "aborted")
        else:
            yield from self.answer.end(self._finish, usage=self._usage)
