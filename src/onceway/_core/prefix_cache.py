"""An agent sends its whole history again at every step. What was worked out for it need not be redone."""

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import compress, takewhile
from operator import eq, is_, is_not
from typing import Generic, TypeVar

from onceway._core import limits

Item = TypeVar("Item")
Result = TypeVar("Result")

# In bytes of requests. Decoded, text takes from one to five times as much again.
BUDGET = 12 * limits.MIB
LARGEST = 3 * limits.MIB  # of one conversation
_PLACES = 2  # conversations at first, and one more whenever one that was forgotten comes back

OPENING = 4  # enough messages to get past the system prompts, which many conversations share
_UPKEEP = 128  # counted for each item, so that tiny ones meet the budget too
_SIGHTINGS = 4096
_UNSURE = 6


def are_the_same(one: Sequence[object], other: Sequence[object]) -> bool:
    """Whether they hold the very same objects."""
    return one is other or (len(one) == len(other) and all(map(is_, one, other)))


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


class Conversations(Generic[Result]):
    """One thing for each recent conversation. The one that was quiet longest makes room."""

    def __init__(self, budget: int) -> None:
        self.largest = min(budget, LARGEST)
        self._room, self._places, self._kept = budget, _PLACES, Sightings()
        self._held: OrderedDict[Hashable, tuple[Result, int]] = OrderedDict()

    def __iter__(self) -> Iterator[Result]:
        """The latest first."""
        return (thing for thing, _ in reversed(self._held.values()))

    def get(self, label: Hashable) -> Result | None:
        return held[0] if (held := self._held.get(label)) else None

    def keep(self, label: Hashable, thing: Result, items: int, size: int) -> None:
        if (size := size + _UPKEEP * items) > self.largest:
            return
        if earlier := self._held.pop(label, None):
            self._room += earlier[1]
        elif self._kept.again(label):
            self._places += 1
        while self._room < size or len(self._held) >= self._places:
            self._room += self._held.popitem(last=False)[1][1]
        self._held[label] = thing, size
        self._room -= size


class PrefixCache(Generic[Item, Result]):
    """The latest history of each recent conversation, with a result for each of its items.

    A result must depend on nothing but the items up to its own, and must never be changed. `label` only
    finds a conversation: whether a result is used is decided by comparing the items themselves. Where equal
    items may yet differ, as 1 and True do, `spelling` tells them apart.
    """

    def __init__(
        self,
        label: Callable[[Item], Hashable],
        budget: int = BUDGET,
        spelling: Callable[[Item], bytes] | None = None,
    ) -> None:
        self._label, self._spelling, self._beginnings = label, spelling, Sightings()
        self._recent = Conversations[tuple[tuple[Item, ...], Sequence[Result]]](budget)

    def known(self, items: Sequence[Item]) -> list[Result]:
        """The results for as many of the first items as are remembered."""
        if len(items) < OPENING or not (found := self._recent.get(self._opening(items))):
            return []
        earlier, results = found
        # Clients change the last few items, if any. Tuples compare at once where their items are the same.
        sure = max(len(earlier) - _UNSURE, 0)
        if tuple(items[:sure]) != earlier[:sure]:
            sure = 0
        same = sure + sum(takewhile(bool, map(eq, items[sure:], earlier[sure:])))
        if spelt := self._spelling:
            copies = compress(range(same), map(is_not, items, earlier))
            same = next((at for at in copies if spelt(items[at]) != spelt(earlier[at])), same)
        return list(results[:same])

    def keep(self, items: Sequence[Item], results: Sequence[Result], size: int) -> None:
        """`results` may stop short of the last item."""
        if len(results) >= OPENING and self._beginnings.again(self._label(items[0])):
            self._recent.keep(self._opening(items), (tuple(items), results), len(items), size)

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
        return tuple(map(self._label, items[:OPENING]))
