"""Takes a harmony reply's messages apart as they come, up to the first that is neither text nor reasoning."""

import re
from bisect import bisect_right

from onceway._core import regex
from onceway._toolcalls.finder import Opened
from onceway._toolcalls.markups import harmony
from onceway._toolcalls.reasoning import Thoughts, before_partial

_LONGEST_HEADER = 1024
_LONGEST_GAP = 64
_BETWEEN_BODIES = "\n\n"

_STOPS = ("<|end|>", "<|start|>", "<|channel|>", "<|message|>")
_STOP = regex.compile("|".join(map(re.escape, _STOPS)))
_LAST_TOKEN = regex.compile(rf"(?:{'|'.join(map(re.escape, harmony.ENDS))})\s{{0,{_LONGEST_GAP}}}+\Z")
_NOT_BLANK = regex.compile(r"\S")


class Channels:
    """`feed` returns the bodies of text, joined. Reasoning goes to `thoughts`."""

    def __init__(self, thoughts: Thoughts) -> None:
        self.opened: Opened | None = None  # the first call, or the first thing that is out of place
        self.rest = ""  # the text from there on, as far as it had come
        self._thoughts = thoughts
        self._channel = ""  # none between messages
        self._first = True
        self._carry = ""
        self._base = 0  # where the carry lies in the reply
        self._out: list[str] = []
        self._length = 0  # of the text so far
        self._new_body = True
        self._bodies = [(0, 0)]  # where each begins, in the text and in the reply

    def feed(self, chunk: str, final: bool = False) -> str:
        if self.opened:
            return ""
        text, at, more = self._carry + chunk, 0, True
        while more:
            at, more = self._body(text, at, final) if self._channel else self._header(text, at, final)
        self._base += at
        self._carry = text[at:]
        out = "".join(self._out)
        self._out.clear()
        return out

    def locate(self, offset: int) -> int:
        """Where a place in the joined text lies in the reply."""
        start, origin = self._bodies[bisect_right(self._bodies, offset, key=lambda body: body[0]) - 1]
        return min(origin + offset - start, self._base)

    def _header(self, text: str, at: int, final: bool) -> tuple[int, bool]:
        first = _NOT_BLANK.search(text, at)
        if not first:
            return len(text), False
        at = first.start()
        header = harmony.HEADER.match(text, at, at + _LONGEST_HEADER)
        if not header and not final and len(text) - at < _LONGEST_HEADER and "<|message|>" not in text[at:]:
            return at, False
        if not header or not (header["role"] or self._first):
            return self._stop(Opened(harmony.MARKUP, self._base + at), text[at:])
        if header["early"] or header["late"]:
            return self._stop(Opened(harmony.CALLS, self._base + at), text[at:])
        self._channel, self._first, self._new_body = header["channel"], False, True
        return header.end(), True

    def _body(self, text: str, at: int, final: bool) -> tuple[int, bool]:
        if self._channel == "final":
            last = _LAST_TOKEN.search(text, max(at, len(text) - 2 * _LONGEST_GAP))
            end = last.start() if last else len(text) if final else before_partial(text, at, harmony.ENDS)
            self._add(text, at, end)
            return end, False
        stop = _STOP.search(text, at)
        end = stop.start() if stop else len(text) if final else before_partial(text, at, _STOPS)
        self._add(text, at, end)
        if not stop:
            return end, False
        if stop[0] != "<|end|>":  # it cannot be told from a lost end
            return self._stop(Opened(harmony.MARKUP, self._base + end), text[end:])
        self._thoughts.end_block()
        self._channel = ""
        return stop.end(), True

    def _add(self, text: str, start: int, end: int) -> None:
        if self._channel == "analysis":
            self._thoughts.add(text[start:end])
        elif end > start:
            if self._new_body:
                self._emit(_BETWEEN_BODIES if self._length else "")
                self._bodies.append((self._length, self._base + start))
                self._new_body = False
            self._emit(text[start:end])

    def _emit(self, text: str) -> None:
        self._out.append(text)
        self._length += len(text)

    def _stop(self, opened: Opened, rest: str) -> tuple[int, bool]:
        self.opened, self.rest = opened, rest
        return opened.offset - self._base, False
