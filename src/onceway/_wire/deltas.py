"""Events that arrive together, and each add only a piece to the same text, are read as one."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

from onceway._core import jsonio

Event = tuple[bytes, bytes]

SHORTEST = 3


class Deltas(NamedTuple):
    """How one wire has them."""

    decode: Callable[[bytes], Any]  # raises ValueError for an event that says more than a piece
    place: Callable[[Any], object]  # equal for the pieces of one text
    together: Callable[[list[Any]], object]  # one event that says what these do

    def joined(self, events: Sequence[Event]) -> Iterator[tuple[Event, Sequence[Event]]]:
        """Each event to read, with those that it stands for, if any."""
        at = 0
        for is_plain, stretch in groupby(self._decoded(events), bool):
            for _, alike in groupby(stretch, self.place) if is_plain else [(None, stretch)]:
                run = list(alike)
                given, at = events[at : at + len(run)], at + len(run)
                if is_plain and len(run) >= SHORTEST:
                    yield (given[0][0], jsonio.dumps(self.together(run))), given
                else:
                    yield from [(each, ()) for each in given]

    def _decoded(self, events: Sequence[Event]) -> list[Any]:
        """None for each that says more than a piece."""
        if b"error" in map(itemgetter(0), events):
            return [None] * len(events)
        found: list[Any] = []
        decoding = map(self.decode, map(itemgetter(1), events))
        while len(found) < len(events):
            try:
                found += decoding  # what came before a failure stays, and the next turn goes on after it
            except (ValueError, RecursionError):
                found.append(None)
        return found
