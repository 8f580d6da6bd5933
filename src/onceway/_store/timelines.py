"""The journal by client session and by state, a page at a time."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from onceway._core import keys
from onceway._store.attempts import FAILED
from onceway._store.database import Tx

END = 2**62  # later than any `seq`
NO_TOOLS = f"'{keys.digest_of(())}'"  # as SQL: the `catalogue` of a step that offers none


class Place(NamedTuple):
    seq: int
    step: str
    session: str
    attempt: str
    created_at: float
    has_tools: int


class StepCost(NamedTuple):
    seq: int
    currency: str
    micro: int
    pico: int


_PLACE = f"SELECT seq, id, session, attempt, created_at, catalogue <> {NO_TOOLS} FROM steps"


def among(values: Collection[object]) -> str:
    """What follows IN, with a parameter for each."""
    return f"({', '.join('?' * len(values)) or 'NULL'})"


def steps_of(tx: Tx, sessions: Collection[str]) -> list[int]:
    """The `seq` of each, oldest first."""
    return sorted(row[0] for row in tx.all(f"SELECT seq FROM steps WHERE {_of(sessions)}", tuple(sessions)))


def step_counts(tx: Tx, sessions: Collection[str]) -> dict[str, int]:
    counted = f"SELECT session, COUNT(*) FROM steps WHERE {_of(sessions)} GROUP BY session"
    return {row[0]: row[1] for row in tx.all(counted, tuple(sessions))}


def places(tx: Tx, seqs: Collection[int]) -> list[Place]:
    """Oldest first."""
    rows = tx.all(f"{_PLACE} WHERE seq IN {among(seqs)} ORDER BY seq", tuple(seqs))
    return [Place._make(row) for row in rows]


def place_of(tx: Tx, step: str) -> Place:
    (row,) = tx.all(f"{_PLACE} WHERE id = ?", (step,))
    return Place._make(row)


def last_step_at(tx: Tx) -> float | None:
    at: float | None = tx.value("SELECT created_at FROM steps ORDER BY seq DESC LIMIT 1")
    return at


def step_costs(tx: Tx, sessions: Collection[str]) -> list[StepCost]:
    """One for each attempt of these sessions that has a cost."""
    select = "SELECT steps.seq, currency, cost_micro, cost_pico FROM steps CROSS JOIN"
    priced = f"WHERE {_of(sessions)} AND basis IS NOT NULL"
    rows = tx.all(
        f"{select} ledger {priced} AND ledger.attempt = steps.attempt UNION ALL"
        f" {select} attempts CROSS JOIN ledger {priced} AND attempts.step = steps.id AND {FAILED}"
        " AND attempts.id <> steps.attempt AND ledger.attempt = attempts.id",
        (*sessions, *sessions),
    )
    return [StepCost._make(row) for row in rows]


def attempts_of(tx: Tx, steps: Sequence[Place]) -> list[str]:
    """The ids of these steps' attempts, oldest first."""
    rows = tx.all(
        f"SELECT seq, id FROM attempts WHERE id IN {among(steps)}"
        f" UNION SELECT seq, id FROM attempts WHERE step IN {among(steps)} AND {FAILED} ORDER BY seq",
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


def _of(sessions: Collection[str]) -> str:
    """As the partial index spells it, or the database would not use that index."""
    return f"steps.session IN {among(sessions)} AND steps.session <> ''"
