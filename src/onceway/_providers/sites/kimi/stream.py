"""Kimi's chat stream."""

from collections.abc import Iterator
from typing import Any

from onceway._core import keys
from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._core.prompts import Cursor
from onceway._core.shapes import at, parsed, word
from onceway._providers.account import Sent
from onceway._providers.sites.kimi import errors, frames
from onceway._providers.sites.kimi.blocks import Blocks
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.reader import NOT_OURS, Reader
from onceway._providers.sites.refusals import unknown_shape

_FINISHES = {
    "MESSAGE_STATUS_COMPLETED": "stop",
    "MESSAGE_STATUS_TRUNCATED": "length",
    "MESSAGE_STATUS_CANCELLED": "aborted",
    "MESSAGE_STATUS_ERROR": "aborted",
}
_IGNORED = {"heartbeat", "ref", "usage", "notification"}
_ENVELOPE = ("op", "mask", "eventOffset")


class Stream(Reader):
    def __init__(
        self, sent: Sent, model: str | None, own_tools: OwnTools | None = None, *, scenario: str | None = None
    ) -> None:
        """`model` and `scenario` say what was asked for, where that is known."""
        super().__init__(errors.recognise, own_tools)
        self._sent = sent
        self._asked_for = model
        self._model: str | None = None
        self._scenario_asked_for = self._scenario = scenario
        self._frames = frames.FrameReader()
        self._blocks = Blocks(self.answer)
        self._chat = sent.parent.conversation if sent.parent else None
        self._parent = sent.parent.message if sent.parent else None
        self._id: str | None = None
        self._status = ""
        self._said_done = False
        self._trailer = False

    @property
    def ending(self) -> bool:
        return self._trailer

    def _feed(self, chunk: bytes) -> Iterator[Event]:
        for flag, payload in self._frames.feed(chunk):
            if not isinstance(frame := parsed(payload), dict):
                raise unknown_shape("a frame that is no JSON object")
            if frame.get("error") is not None:
                yield from self.answer.refused(errors.of_error(frame["error"]))
            elif flag == frames.TRAILER:
                self._trailer = True
            else:
                yield from self._frame(frame)

    def _frame(self, frame: dict[str, Any]) -> Iterator[Event]:
        match frame:
            case {"chat": dict(chat)}:
                self._model = word(at(chat, "lastRequest", "options", "model")) or self._model
                self._scenario = word(at(chat, "lastRequest", "scenario")) or self._scenario
                if self._chat and chat.get("id") not in (None, self._chat):
                    raise Lost(NOT_OURS)
                self._chat = self._chat or word(chat.get("id"))
            case {"message": dict(message)}:
                yield from self._message(message)
            case {"block": dict(block)}:
                yield from self._block(frame.get("op"), block)
            case {"done": _}:
                self._said_done = True
                self.answer.seal()
            case _ if not frame.keys() & _IGNORED:
                self.answer.skip({name: value for name, value in frame.items() if name not in _ENVELOPE})
        if self._chat and (self._id or not self._sent.parent):
            yield from self._locate(Cursor(self._chat, self._id))

    def _message(self, message: dict[str, Any]) -> Iterator[Event]:
        found, role = word(message.get("id")), message.get("role")
        if role == "user":
            self._check_echo(message)
        if role == "assistant" and found != self._id:
            if self._id or found == self._parent:
                raise Lost(NOT_OURS)
            self._id = found
        if found is None or found != self._id:
            return
        self._status = word(message.get("status")) or self._status
        if isinstance(blocks := message.get("blocks"), list) and blocks:
            yield from self._blocks.replace(blocks)

    def _check_echo(self, message: dict[str, Any]) -> None:
        if self._parent and message.get("parentId") not in (None, self._parent):
            raise Lost(NOT_OURS)
        blocks = message.get("blocks")
        texts = [at(block, "text", "content") for block in blocks] if isinstance(blocks, list) else []
        echo = "".join(text for text in texts if isinstance(text, str))
        # A lone surrogate cannot come back as it went.
        if echo and "\ufffd" not in echo and keys.digest_of(echo) != self._sent.prompt:
            raise Lost(NOT_OURS)

    def _block(self, operation: object, block: dict[str, Any]) -> Iterator[Event]:
        if error := at(block, "exception", "error"):
            yield from self.answer.refused(errors.of_error(error))
        elif self._id is None:
            raise unknown_shape("a block before its message")
        elif block.get("messageId") in (None, "", self._id):
            yield from self._blocks.change(operation, block)

    def _close(self) -> Iterator[Event]:
        """A refusal can follow `done`, so only the trailer ends a reply."""
        if not self._trailer:
            raise Lost(CUT_SHORT)
        finish = _FINISHES.get(self._status)
        if finish is None or not self._said_done or self._chat is None:
            raise unknown_shape("an ending without a finished reply")
        if finish == "aborted":
            yield from self.answer.withdrawn(finish, self._status, self._model)
        elif self._asked_for and self._model not in (None, self._asked_for):
            yield from self.answer.of_other_model(self._model, self._asked_for)
        elif self._scenario_asked_for not in (None, self._scenario):
            detail = f"the site answered in its mode {self._scenario} in place of {self._scenario_asked_for}"
            yield from self.answer.withdrawn("other_model", detail, self._model)
        else:
            yield from self.answer.end(finish, self._model)
