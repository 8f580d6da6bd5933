"""Mistral's reply: numbered lines of JSON, which patch a message."""

from collections.abc import Iterator
from typing import Any

from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._core.prompts import Cursor
from onceway._core.shapes import at, parsed, word
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.reader import NOT_OURS
from onceway._providers.sites.refusals import unknown_shape
from onceway._providers.tabs import errors
from onceway._providers.tabs.asked import Opening, gist, text_in
from onceway._providers.tabs.lines import LineReader, NotWhole
from onceway._providers.tabs.mistral_message import Message

_END = b"8:null"
_ABOUT_THE_PAGE = b"16"  # the number of lines that are not about the reply
_UNDER_WAY = (None, "in-progress")


class Stream(LineReader):
    def __init__(self, opening: Opening, own_tools: OwnTools) -> None:
        super().__init__(own_tools)
        self._opening = opening
        self._chat = opening.chat
        self._prompts = {opening.message} if opening.message else set()  # its ids: the page's, the site's
        self._others: set[str] = set()
        self._ours = bool(opening.exact)
        self._id: str | None = None
        self._message = Message(self.answer)
        self._closed = False

    @property
    def ending(self) -> bool:
        return self._closed or self._message.status not in _UNDER_WAY

    def _line(self, line: bytes) -> Iterator[Event]:
        number, _, data = line.partition(b":")
        if line == _END:
            self._closed = True
            self.answer.seal()
            yield from () if self._message.status == "success" else self._end()
            return
        frame = parsed(data if number.isdigit() else line)
        if frame is None and data != b"null":
            raise NotWhole
        frame = at(frame, "json") or frame
        if error := at(frame, "error") or (at(frame, "type") == "error" and frame):
            yield from self.answer.refused(errors.of_error(error))
        elif at(frame, "type") == "bootstrap":
            yield from self._bootstrap(frame)
        elif at(frame, "type") == "message":
            yield from self._patches(word(frame.get("messageId")), frame.get("patches"))
        elif at(frame, "type") != "chat" and number != _ABOUT_THE_PAGE and frame is not None:
            self.answer.skip(frame, word(at(frame, "type")))

    def _bootstrap(self, frame: dict[str, Any]) -> Iterator[Event]:
        self._check_chat(at(frame, "chat", "id"))
        given = frame.get("messages")
        messages = [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
        if prompts := [each for each in messages if each.get("role") == "user"]:
            self._echo(word(prompts[-1].get("id")), text_in(prompts[-1].get("content")))
        if self._chat:
            yield from self._locate(Cursor(self._chat, self._id))
        for each in messages[-1:]:
            if each.get("generationStatus") == "in-progress":
                yield from self._patches(
                    word(each.get("id")), [{"op": "replace", "path": "/", "value": each}]
                )

    def _echo(self, about: str | None, text: str) -> None:
        """The chat's last prompt, which in an older chat may be the one before ours."""
        if gist(text) == self._opening.gist:
            self._ours = True
            self._prompts |= {about} if about else set()
        elif not self._ours or (text and about in self._prompts):
            raise Lost(NOT_OURS)
        elif text and about:
            self._others.add(about)

    def _patches(self, about: str | None, patches: Any) -> Iterator[Event]:
        if not isinstance(patches, list) or about is None:
            raise unknown_shape("a message without an id or patches")
        for patch in patches:
            path, value = _steps(at(patch, "path")), at(patch, "value")
            if not path and at(value, "role") == "assistant":
                yield from self._begin(about, value)
            if about == self._id:
                yield from self._message.patch(at(patch, "op"), path, value)

    def _begin(self, about: str, message: dict[str, Any]) -> Iterator[Event]:
        self._check_chat(message.get("chatId"))
        parent = word(message.get("parentId"))
        other_prompt = parent in self._others or (parent and self._prompts and parent not in self._prompts)
        if not self._ours or other_prompt or self._id not in (None, about):
            raise Lost(NOT_OURS)
        self._id = about
        if self._chat:
            yield from self._locate(Cursor(self._chat, about))

    def _check_chat(self, chat: object) -> None:
        if self._chat and chat not in (None, self._chat):
            raise Lost(NOT_OURS)
        self._chat = self._chat or word(chat)

    def _end(self) -> Iterator[Event]:
        if not self._closed:
            raise Lost(CUT_SHORT)
        if self._message.status in _UNDER_WAY:
            raise unknown_shape("an ending without a finished reply")
        if self._message.status == "success":
            yield from self.answer.end("stop")
        else:
            yield from self.answer.withdrawn("aborted", self._message.status or "")


def _steps(path: object) -> list[str]:
    if not isinstance(path, str | list):
        raise unknown_shape("a patch without a path")
    return [str(step) for step in (path.split("/") if isinstance(path, str) else path) if step != ""]
