"""Grok's reply: the lines of a REST response, or the frames of its WebSocket, one to a line."""

from collections.abc import Iterator
from typing import Any

from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._core.prompts import Cursor
from onceway._core.shapes import at, parsed, word
from onceway._providers.sites.own_tools import UNNAMED, OwnTools
from onceway._providers.sites.reader import NOT_OURS
from onceway._providers.sites.refusals import unknown_shape
from onceway._providers.tabs import errors
from onceway._providers.tabs.asked import Opening
from onceway._providers.tabs.lines import LineReader, NotWhole

_ANSWER = "CHANNEL_ASSISTANT_RESPONSE"
# Where a line or a chunk tells of a tool. Each holds an object under the tool's name.
_CARDS = ("toolUsageCard", "tool_usage_card", "tool_result")
_TOOL_TAGS = ("tool_usage_card", "raw_function_result")


class Stream(LineReader):
    def __init__(self, opening: Opening, own_tools: OwnTools) -> None:
        super().__init__(own_tools)
        self._chat = opening.chat
        self._id: str | None = None
        self._form: str | None = None  # of the socket's text, which may come in both
        self._whole = False
        self._tagged_tool = False

    @property
    def ending(self) -> bool:
        return self._whole

    def _line(self, line: bytes) -> Iterator[Event]:
        if not isinstance(frame := parsed(line), dict):
            raise NotWhole
        if error := frame.get("error"):
            yield from self.answer.refused(errors.of_error(error))
        elif isinstance(event := frame.get("event"), dict):
            yield from self._event(event)
        elif "result" in frame:
            yield from self._in_chat(at(frame, "result", "conversation", "conversationId"))
            yield from self._result(at(frame, "result", "response") or frame["result"])
        else:
            self.answer.skip(frame)

    def _end(self) -> Iterator[Event]:
        if not self._whole:
            raise Lost(CUT_SHORT)
        if self._tagged_tool and not self.answer.used_tool:
            self.answer.ran(UNNAMED)
        yield from self.answer.end("stop")

    def _result(self, result: Any) -> Iterator[Event]:
        """Only the one whole message counts: the tokens before it mix reasoning and answer."""
        self._note_tools(result)
        whole = at(result, "modelResponse")
        failures = at(whole, "streamErrors") or at(result, "streamErrors")
        first = failures[0] if failures and isinstance(failures, list) else failures
        if error := at(result, "error") or at(whole, "error") or first:
            yield from self.answer.refused(errors.of_error(error))
        elif whole is not None:
            if at(whole, "partial") or not isinstance(text := at(whole, "message"), str):
                raise Lost(CUT_SHORT)
            self._id = self._id or word(at(whole, "responseId"))
            yield from self._in_chat(self._chat)
            yield from self.answer.rewrite(text)
            self._complete()
        elif self._whole and at(result, "token"):
            raise unknown_shape("text after the ending")

    def _event(self, event: dict[str, Any]) -> Iterator[Event]:
        kind, about = event.get("type"), word(event.get("response_id")) or word(at(event, "response", "id"))
        if kind == "conversation.attached":
            yield from self._in_chat(at(event, "conversation", "id"))
        elif kind == "response.created":
            if self._id not in (None, about):
                raise Lost(NOT_OURS)
            self._id = about
            yield from self._in_chat(self._chat)
        elif about not in (None, self._id):
            return  # the end of an earlier reply, on the same socket
        elif error := at(event, "output", "stream_error") or (kind == "error" and event):
            yield from self.answer.refused(errors.of_error(at(error, "error") or error))
        elif self._id:
            yield from self._progress(word(kind) or "", event)

    def _progress(self, kind: str, event: dict[str, Any]) -> Iterator[Event]:
        match kind:
            case "response.chunk":
                self._note_tools(event.get("chunk"))
                if at(event, "chunk", "text", "channel") == _ANSWER:
                    yield from self._say("chunk", at(event, "chunk", "text", "text"))
            case "response.grok.output":
                self._note_tools(event.get("output"))
            case "response.output_text.delta":
                if not at(event, "x_grok", "is_thinking"):
                    yield from self._say("delta", event.get("delta"))
            case "response.done" if at(event, "response", "status") == "completed":
                self._complete()
            case "response.done":
                yield from self.answer.withdrawn("aborted", word(at(event, "response", "status")) or "")
            case "response.output_text.done":
                pass
            case _ if not kind.startswith(("conversation.", "session.")):  # these are not about the reply
                self.answer.skip(event, kind)

    def _note_tools(self, part: Any) -> None:
        if not isinstance(part, dict):
            return
        for card in filter(None, map(part.get, _CARDS)):
            self._tagged_tool = True
            for name, value in card.items() if isinstance(card, dict) else ():
                if isinstance(value, dict):
                    self.answer.ran(name)
        self._tagged_tool |= part.get("messageTag") in _TOOL_TAGS
        if part.get("codeExecutionResult"):
            self.answer.ran("codeExecution")

    def _complete(self) -> None:
        self._whole = True
        self.answer.seal()

    def _say(self, form: str, piece: object) -> Iterator[Event]:
        if isinstance(piece, str) and piece and self._form in (None, form):
            self._form = form
            yield from self.answer.add(piece)

    def _in_chat(self, chat: object) -> Iterator[Event]:
        if found := word(chat):
            self._chat = found
            yield from self._locate(Cursor(found, self._id))
