"""Bodies that share most of their bytes, as a task's requests do. What they share is stored once.

A body is cut where its content says, so an edit changes only the pieces around it. The list of the pieces'
names is cut in the same way, level by level, up to one root: a further request adds its new bytes and a few
short lists. A piece counts its uses, and goes with the last.
"""

import hashlib
import zlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from onceway._core.limits import KIB
from onceway._store.database import Row, Tx

_NAME = 20  # bytes: the piece's level, then its hash
_SEAM = b"},"  # after a message, a block or a tool
_SHORTEST, _LONG, _LONGEST = 128, 2 * KIB, 32 * KIB
_FAN_OUT = 8  # on average
_BATCH = 500  # names in one statement


def keep(tx: Tx, body: bytes) -> bytes:
    """Returns the name of its root."""
    made: dict[bytes, memoryview] = {}
    names = _named(_cut(body), 0, made)
    while len(names) > 1:
        names = _named(_lists(names), names[0][0] + 1, made)
    wanted = Counter(names)
    tx.lock("pieces")
    while wanted:
        known, below = {row["name"] for row in _select(tx, "name", wanted)}, Counter[bytes]()
        for name, uses in wanted.items():
            if name in known:
                _use(tx, name, uses)
            else:
                tx.insert("pieces", name=name, uses=uses, data=made[name])
                below.update(_listed(name, made[name]))
        wanted = below
    return names[0]


def read(tx: Tx, root: bytes) -> bytes:
    names = [root]
    while True:
        found = {row["name"]: row["data"] for row in _select(tx, "name, data", set(names))}
        if not names[0][0]:
            return b"".join([found[name] for name in names])
        names = [each for name in names for each in _listed(name, found[name])]


def release(tx: Tx, roots: Iterable[bytes]) -> None:
    tx.lock("pieces")
    unwanted = Counter(roots)
    while unwanted:
        below = Counter[bytes]()
        for name, uses, data in _select(tx, "name, uses, data", unwanted):
            if uses > unwanted[name]:
                _use(tx, name, -unwanted[name])
            else:
                tx.write("DELETE FROM pieces WHERE name = ?", (name,))
                below.update(_listed(name, data))
        unwanted = below


def _cut(body: bytes) -> Iterator[memoryview]:
    """Whether a seam is cut depends only on the bytes since the seam before it."""
    view, start, at = memoryview(body), 0, 0
    while (seam := _next_seam(body, at)) < len(body):
        if seam - at >= _LONG or seam - start >= _LONGEST or zlib.crc32(view[at:seam]) % _FAN_OUT == 0:
            yield view[start:seam]
            start = seam
        at = seam
    yield view[start:]


def _next_seam(body: bytes, at: int) -> int:
    found = body.find(_SEAM, at + _SHORTEST, at + _LONGEST)
    return found + len(_SEAM) if found >= 0 else at + _LONGEST


def _lists(names: list[bytes]) -> Iterator[memoryview]:
    start = 0
    for end, name in enumerate(names, start=1):
        if end == len(names) or (end - start > 1 and name[-1] % _FAN_OUT == 0):
            yield memoryview(b"".join(names[start:end]))
            start = end


def _named(pieces: Iterable[memoryview], level: int, made: dict[bytes, memoryview]) -> list[bytes]:
    names = []
    for piece in pieces:
        names.append(name := (bytes([level]) + hashlib.sha256(piece).digest())[:_NAME])
        made[name] = piece
    return names


def _listed(name: bytes, data: bytes | memoryview) -> list[bytes]:
    return [bytes(data[at : at + _NAME]) for at in range(0, len(data), _NAME)] if name[0] else []


def _use(tx: Tx, name: bytes, times: int) -> None:
    tx.write("UPDATE pieces SET uses = uses + ? WHERE name = ?", (times, name))


def _select(tx: Tx, columns: str, names: Collection[bytes]) -> Iterator[Row]:
    listed = list(names)
    for start in range(0, len(listed), _BATCH):
        batch = listed[start : start + _BATCH]
        yield from tx.all(
            f"SELECT {columns} FROM pieces WHERE name IN ({', '.join('?' * len(batch))})", batch
        )
