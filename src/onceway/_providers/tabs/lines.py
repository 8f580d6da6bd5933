"""A stream of lines, from bytes that may be split anywhere."""

from abc import abstractmethod
from collections.abc import Iterator

from onceway._core.events import CUT_SHORT, Event, Lost
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.reader import Reader
from onceway._providers.sites.refusals import unknown_shape
from onceway._providers.tabs import errors


class NotWhole(Exception):
    """A line holds no whole JSON."""


class LineReader(Reader):
    def __init__(self, own_tools: OwnTools) -> None:
        super().__init__(errors.recognise, own_tools)
        self._held: list[bytes] = []

    @abstractmethod
    def _line(self, line: bytes) -> Iterator[Event]:
        """May raise NotWhole."""

    @abstractmethod
    def _end(self) -> Iterator[Event]:
        """After the last line."""

    def feed(self, chunk: bytes) -> Iterator[Event]:
        if self._is_stream is None and chunk.lstrip().startswith(b"{"):
            self._is_stream = True  # on other sites, that would be a refusal
        return super().feed(chunk)

    def _feed(self, chunk: bytes) -> Iterator[Event]:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, self._held = b"".join([*self._held, end]).strip(), []
            try:
                yield from self._line(line) if line else ()
            except NotWhole:
                raise unknown_shape("a line that is no JSON") from None
        self._held.append(rest)

    def _close(self) -> Iterator[Event]:
        line = b"".join(self._held).strip()
        try:
            yield from self._line(line) if line else ()
        except NotWhole:
            raise Lost(CUT_SHORT) from None
        yield from self._end()
