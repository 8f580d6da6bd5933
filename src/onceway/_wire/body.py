"""Read the body of a successful response by what it is, whatever was asked for or declared. No I/O."""

import re
from codecs import BOM_UTF8
from contextlib import suppress
from typing import NoReturn

from onceway._core import jsonio, limits
from onceway._core.events import CUT_SHORT, TOO_LARGE, Finished, Lost, Refused
from onceway._wire import errors
from onceway._wire.building import UNREADABLE, ReplyBuilder, Said
from onceway._wire.lines import LineReader
from onceway._wire.sse import EventReader

# JSON may spell one byte with six, and a stream wraps each token in some hundred bytes.
WHOLE_BYTES = 6 * limits.REPLY_BYTES + limits.MIB
STREAM_BYTES = 32 * limits.REPLY_BYTES

_LEAD_IN = re.compile(rb"\A(?:\s|%b)*+" % BOM_UTF8)
_KEEP_ALIVES = (b"ping", b"keepalive", b"keep-alive", b"heartbeat")


class BodyReader:
    """`feed` it bytes, split anywhere, until `done` or their end; then `close` it. Both may raise Lost."""

    def __init__(self, reply: ReplyBuilder) -> None:
        self.reply = reply
        self._events: EventReader | LineReader | None = None
        self._is_json = False
        self._start = bytearray()  # all of a JSON body; of any other, enough to show what it was
        self._size = 0

    @property
    def done(self) -> bool:
        return self.reply.done

    def feed(self, data: bytes) -> list[Said]:
        self._size += len(data)
        if self._size > (WHOLE_BYTES if self._is_json else STREAM_BYTES):
            raise Lost(TOO_LARGE)
        if self._is_json:
            self._start += data
            return []
        if self._events is None:
            return self._begin(data)
        if not self.reply.chunks and len(self._start) < errors.DETAIL_LENGTH:
            self._start += data
        self._add(self._events.feed(data))
        return self.reply.take()

    def close(self, *, dropped: bool = False) -> list[Said | Finished | Refused]:
        """The last events. `dropped`: the body did not come to its proper end."""
        if self._is_json:
            self._add_json(dropped)
        elif self._events is not None and not self.done:
            try:
                self._add(self._events.close())
            except Lost:
                dropped = True
        if self.reply.error is None:
            if not self.reply.chunks:
                self._explain(dropped)
            if dropped and not self.done and not self.reply.finished:
                raise Lost(CUT_SHORT)
        return [*self.reply.take(last=True), self.reply.outcome()]

    def _begin(self, data: bytes) -> list[Said]:
        """Wait for the first byte that tells: blank lines are how a server keeps a JSON reply alive."""
        start = _LEAD_IN.sub(b"", bytes(self._start) + data, count=1)
        self._start[:] = start
        if BOM_UTF8.startswith(start):
            return []
        if start.startswith((b"{", b"[")) and not self.reply.in_lines:
            self._is_json = True
            return []
        self._events = LineReader() if self.reply.in_lines else EventReader()
        self._add(self._events.feed(start))
        return self.reply.take()

    def _add(self, events: list[tuple[bytes, bytes]]) -> None:
        for name, data in self.reply.joined(events):
            if self.done:
                return
            if name == b"error":
                self.reply.error, self.reply.latest = errors.error_words(data), data
            elif data[:1] == b"{":
                self.reply.add(name, data)
            elif data.strip() == b"[DONE]":
                self.reply.done = True
            elif name not in _KEEP_ALIVES and data.strip() not in (b"", b"null", *_KEEP_ALIVES):
                self.reply.add(name, data)
            if self.reply.error is not None:
                self.reply.done = True

    def _add_json(self, dropped: bool) -> None:
        body = bytes(self._start)
        try:
            self.reply.add_whole(body)
        except Lost:
            raise Lost(CUT_SHORT if dropped else UNREADABLE) from None
        if self.reply.error is None and not self.reply.finished:
            with suppress(ValueError):  # an error may come bare, as {"message": ...} or {"detail": ...}
                self.reply.error = errors.words_in(jsonio.loads(body)) or None

    def _explain(self, dropped: bool) -> NoReturn:
        """Not one chunk came: the body was cut, or is something else, such as a portal's page."""
        start = bytes(self._start)
        if dropped or not start or start.startswith((b":", b"data:", b"event:")):
            raise Lost(CUT_SHORT)
        raise Lost(
            UNREADABLE, detail=errors.safe(start.decode(errors="replace"), self.reply.expected.secrets)
        )
