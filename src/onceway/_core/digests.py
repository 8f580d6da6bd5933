"""What the record needs to know of a body. Most of an agent's are the one before, with more at the end."""

import hashlib
from typing import Any, NamedTuple

from msgspec import Raw

from onceway._core import keys, limits, prefix_cache

_BLOCK = 16 * limits.KIB


class BodyDigest(NamedTuple):
    digest: str
    size: int
    separators: int  # commas and colons, if they were asked for


class BodyDigests:
    """Reads only the blocks that follow those which it has seen before."""

    def __init__(self, *, count_separators: bool, budget: int = prefix_cache.BUDGET) -> None:
        self._counting = count_separators
        # For each block, the unfinished hash and the separators of the body up to its end.
        self._cache: prefix_cache.PrefixCache[Raw, tuple[Any, int]] = prefix_cache.PrefixCache(
            _ending, budget
        )

    def of(self, body: bytes) -> BodyDigest:
        if len(body) < _BLOCK * prefix_cache.OPENING:
            return BodyDigest(keys.digest(body), len(body), _separators(body) if self._counting else 0)
        # A `Raw` is a view, not a copy, that compares as quickly as bytes do.
        view = memoryview(body)
        blocks = [Raw(view[at : at + _BLOCK]) for at in range(0, len(body), _BLOCK)]
        running, separators = self._cache.scan(blocks, self._add, (hashlib.sha256(), 0), len(body))[-1]
        return BodyDigest(keys.of_hash(running), len(body), separators)

    def _add(self, before: tuple[Any, int], block: Raw) -> tuple[Any, int]:
        running, separators = before[0].copy(), before[1]
        running.update(block)
        return running, separators + (_separators(bytes(block)) if self._counting else 0)


def _separators(data: bytes) -> int:
    return data.count(b",") + data.count(b":")


def _ending(block: Raw) -> bytes:
    return bytes(memoryview(block)[-256:])
