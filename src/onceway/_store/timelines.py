"""The journal by client session and by state, a page at a time."""

from collections.abc import Sequence
from typing import NamedTuple

from onceway._store.attempts import FAILED
from onceway._store.database import Tx
from onceway._store.steps import Step

END = 2**62  # later than any `seq`

# As the partial index spells it, or the database would not use that index.
_OF_SESSION = "FROM steps WHERE session = ? AND session <> ''"


class Place(NamedTuple):
    seq: int
    step: str
    attempt: str
    created_at: float


class Extent(NamedTuple):
    steps: int
    first: Place
    last: Place


_PLACE = "SELECT seq, id, attempt, created_at"


def places(tx: Tx, session: str, count: int, before: int = END) -> list[Place]:
    """A session's steps before this `seq`, newest first."""
    rows = tx.all(f"{_PLACE} {_OF_SESSION} AND seq < ? ORDER BY seq DESC LIMIT ?", (session, before, count))
    return [Place._make(row) for row in rows]


def place_of(tx: Tx, step: str) -> Place:
    (row,) = tx.all(f"{_PLACE} FROM steps WHERE id = ?", (step,))
    return Place._make(row)


def number(tx: Tx, session: str, seq: int) -> int:
    """Which step of its session this is, counting from one."""
    return int(tx.value(f"SELECT COUNT(*) {_OF_SESSION} AND seq <= ?", (session, seq)))


def extent(tx: Tx, session: str) -> Extent:
    (first,) = tx.all(f"{_PLACE} {_OF_SESSION} ORDER BY seq LIMIT 1", (session,))
    return Extent(number(tx, session, END), Place._make(first), *places(tx, session, 1))


def answered_after(tx: Tx, step: Step, seq: int) -> bool:
    """Whether a later step has had its reply: of the same session, or without one of the same provider."""
    later = "AND seq > ? AND delivered_at IS NOT NULL LIMIT 1"
    if step.session:
        return bool(tx.one(f"SELECT 1 {_OF_SESSION} {later}", (step.session, seq)))
    return bool(tx.one(f"SELECT 1 FROM steps WHERE provider = ? {later}", (step.provider, seq)))


def attempts_of(tx: Tx, steps: Sequence[Place]) -> list[str]:
    """The ids of these steps' attempts, newest first."""
    marks = ", ".join("?" * len(steps)) or "NULL"
    rows = tx.all(
        f"SELECT seq, id FROM attempts WHERE id IN ({marks})"
        f" UNION SELECT seq, id FROM attempts WHERE step IN ({marks}) AND {FAILED} ORDER BY seq DESC",
        [*(each.attempt for each in steps), *(each.step for each in steps)],
    )
    return [row["id"] for row in rows]


def newest(tx: Tx, count: int, before: int = END, *, stopped: bool = False) -> dict[str, int]:
    """The ids of the attempts before this `seq`, newest first, each with its own."""
    only = "AND code IS NOT NULL" if stopped else ""
    rows = tx.all(
        f"SELECT id, seq FROM attempts WHERE seq < ? {only} ORDER BY seq DESC LIMIT ?", (before, count)
    )
    return {row["id"]: row["seq"] for row in rows}


def failures(tx: Tx) -> dict[tuple[str, str], int]:
    """How many attempts came to no reply, by provider and state."""
    rows = tx.all(f"SELECT provider, state, COUNT(*) FROM attempts WHERE {FAILED} GROUP BY provider, state")
    return {(provider, state): count for provider, state, count in rows}


def further(tx: Tx) -> dict[tuple[str, str], int]:
    """How many attempts were sent for another purpose than a first answer, by provider and purpose."""
    rows = tx.all(
        "SELECT provider, purpose, COUNT(*) FROM attempts"
        " WHERE purpose <> 'answer' AND state NOT IN ('reserved', 'dropped') GROUP BY provider, purpose"
    )
    return {(provider, purpose): count for provider, purpose, count in rows}
