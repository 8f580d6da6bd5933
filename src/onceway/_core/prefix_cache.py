"""An agent sends its whole history again at every step. What was worked out for it need not be redone."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from itertools import takewhile
from operator import eq
from typing import Generic, NamedTuple, TypeVar

from onceway._core import limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# In bytes of requests. Decoded, text takes from one to five times as much again.
BUDGET = 12 * limits.MIB
LARGEST = 3 * limits.MIB  # of one conversation
_PLACES = 2  # conversations at first, and one more whenever one that was forgotten comes back

_OPENING = 4  # enough messages to get past the system prompts, which many conversations share
_UPKEEP = 128  # counted for each item, so that tiny ones meet the budget too
_SIGHTINGS = 4096


class Sightings:
    """Tells what has come before, so that nothing is spent on remembering what comes only once.

    It may be wrong either way, which costs only time.
    """

    def __init__(self) -> None:
        self._hashes: set[int] = set()

    def again(self, label: Hashable) -> bool:
        if (mark := hash(label)) in self._hashes:
            return True
        if len(self._hashes) >= _SIGHTINGS:
            self._hashes.clear()
        self._hashes.add(mark)
        return False


class _Entry(NamedTuple, Generic[Item, Result]):
    items: Sequence[Item]
    results: Sequence[Result]
    size: int


class PrefixCache(Generic[Item, Result]):
    """The latest history of each recent conversation, with a result for each of its items.

    A result must depend on nothing but the items up to its own, and must never be changed. `label` only
    finds a conversation: whether a result is used is decided by comparing the items themselves.
    """

    def __init__(self, label: Callable[[Item], Hashable], budget: int = BUDGET) -> None:
        self._label, self._beginnings = label, Sightings()
        self._room = self._budget = budget
        self._places, self._kept = _PLACES, Sightings()
        self._entries: OrderedDict[Hashable, _Entry[Item, Result]] = OrderedDict()

    def known(self, items: Sequence[Item]) -> list[Result]:
        """The results for as many of the first items as are remembered."""
        if not (entry := self._entries.get(self._opening(items))):
            return []
        return list(entry.results[: sum(takewhile(bool, map(eq, items, entry.items)))])

    def keep(self, items: Sequence[Item], results: Sequence[Result], size: int) -> None:
        """`results` may stop short of the last item. The conversation that was quiet longest makes room."""
        size += _UPKEEP * len(items)
        if (
            len(results) < _OPENING
            or size > min(self._budget, LARGEST)
            or not self._beginnings.again(self._label(items[0]))
        ):
            return
        opening = self._opening(items)
        if earlier := self._entries.pop(opening, None):
            self._room += earlier.size
        elif self._kept.again(opening):
            self._places += 1
        while self._room < size or len(self._entries) >= self._places:
            self._room += self._entries.popitem(last=False)[1].size
        self._entries[opening] = _Entry(items, results, size)
        self._room -= size

    def scan(
        self, items: Sequence[Item], step: Callable[[Result, Item], Result], start: Result, size: int
    ) -> list[Result]:
        """The result for each item, which `step` makes from the one before, unless it is remembered."""
        results = self.known(items)
        result = results[-1] if results else start
        for item in items[len(results) :]:
            results.append(result := step(result, item))
        self.keep(items, results, size)
        return results

    def _opening(self, items: Sequence[Item]) -> Hashable:
        return tuple(map(self._label, items[:_OPENING]))
