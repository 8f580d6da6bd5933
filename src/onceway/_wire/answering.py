"""One client's answer: the provider's own, if that speaks its wire, or else written from parts."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter

from onceway._core.errors import Stop
from onceway._core.replies import OriginalReply, Piece, Reply
from onceway._wire.building import MISSHAPEN
from onceway._wire.events import apart
from onceway._wire.protocol import Reading


class Answering:
    """`whole`; or any `news` and keep-alives, and then `ending` or `failure`.

    A stream opens with its first output, so that whichever attempt gives that can open it in its own way.
    """

    def __init__(self, reading: Reading, attempt: str, now: float) -> None:
        self._writer = reading.writer(attempt, now)
        self._relay = reading.relay() if reading.relay else None
        self._wire = original.wire if self._relay and (original := reading.request.original) else None
        self._relayed: list[bytes] = []
        self._unfollowed: list[bytes] = []  # what the client has had of those, and the writer has not
        self._converts = False

    def whole(self, reply: Reply) -> bytes:
        if self._relay and (original := self._original(reply)):
            with suppress(*MISSHAPEN):
                body = original.data if original.live is None else self._relay.as_whole(apart(original.data))
                return self._relay.whole(body, reply)
        return self._writer.whole(reply)

    def news(self, pieces: Sequence[Piece]) -> bytes:
        runs = groupby(pieces, self._is_relayed)
        return b"".join([(self._pass_on if relayed else self._convert)(list(run)) for relayed, run in runs])

    def keep_alive(self) -> bytes:
        self._catch_up()
        return self._writer.keep_alive(opened=self._converts or bool(self._relayed))

    def ending(self, pieces: Sequence[Piece], reply: Reply) -> bytes:
        if self._relay and not self._converts and (original := self._original(reply)):
            with suppress(*MISSHAPEN):
                data = original.data
                stream = b"".join(self._relay.as_events(data)) if original.live is None else data
                if stream.startswith(
                    had := b"".join(self._relayed)
                ):  # or else they were an earlier attempt's
                    rest, live = apart(stream[len(had) :]), max((original.live or 0) - len(self._relayed), 0)
                    early, end = self._relay.live(rest[:live]), self._relay.ending(rest[live:], reply)
                    return b"".join([*early, *self._relay.kept_back(), end])
        written = self.news(pieces) + self._open()
        if self._relay and (late := self._relay.kept_back()):
            self._unfollowed += late
            self._catch_up()
            written += b"".join(late)
        return written + self._writer.ending(reply)

    def failure(self, pieces: Sequence[Piece], stop: Stop) -> bytes:
        return self.news(pieces) + self._open() + self._writer.failure(stop)

    def _original(self, reply: Reply) -> OriginalReply | None:
        return reply.original if reply.original and reply.original.wire == self._wire else None

    def _is_relayed(self, piece: Piece) -> bool:
        return piece.told_by is not None and piece.told_by.wire == self._wire and not self._converts

    def _pass_on(self, pieces: Sequence[Piece]) -> bytes:
        assert self._relay
        events = [event for piece in pieces if piece.told_by for event in piece.told_by.events]
        self._relayed += events
        self._unfollowed += (live := self._relay.live(events))
        return b"".join(live)

    def _convert(self, pieces: Sequence[Piece]) -> bytes:
        """Pieces of one kind that are waiting together go out as one event."""
        runs = groupby([piece for piece in pieces if piece.text], attrgetter("reasoning"))
        joined = [Piece("".join([each.text for each in run]), kind) for kind, run in runs]
        return self._open() + b"".join(map(self._writer.piece, joined)) if joined else b""

    def _open(self) -> bytes:
        if self._converts:
            return b""
        self._converts = True
        self._catch_up()
        return b"" if self._relayed else self._writer.opening()

    def _catch_up(self) -> None:
        if self._unfollowed:
            with suppress(*MISSHAPEN):
                self._writer.follow(self._unfollowed)
            self._unfollowed = []
