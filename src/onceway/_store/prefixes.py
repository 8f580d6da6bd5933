"""Runs of a client session's steps that share a prefix, and what began each run. Hashes only."""

from typing import NamedTuple

from onceway._store.database import Tx

UNSEEN = "unseen"  # the trail of requests whose history the provider keeps

_COMPARED = 8  # the latest runs of a session that a request is held against
_SEQ = "(SELECT seq FROM steps WHERE id = :step)"


class Run(NamedTuple):
    seq: int
    aside: int
    model: str
    catalogue: str
    trail: str


class Start(NamedTuple):
    """How the first step of a run differs from the closest earlier run."""

    aside: int
    cause: str | None = None
    kept: int = 0
    earlier: int = 0


_LATEST = (
    f"SELECT {', '.join(Run._fields)} FROM prefixes WHERE session = ? ORDER BY seq DESC LIMIT {_COMPARED}"
)
_EXTEND = f"UPDATE prefixes SET seq = {_SEQ}, aside = 0, trail = :trail WHERE seq = :run"
_BEGIN = (
    "INSERT INTO prefixes (seq, opened, session, model, catalogue, trail, aside, cause, kept, earlier)"
    f" VALUES ({_SEQ}, {_SEQ}, :session, :model, :catalogue, :trail, :aside, :cause, :kept, :earlier)"
)
_STARTS = (
    f"SELECT steps.id, {', '.join(Start._fields)} FROM prefixes JOIN steps ON steps.seq = opened"
    " WHERE prefixes.session = ?"
)
_BROKEN = "cause IS NOT NULL AND aside = 0"


def latest(tx: Tx, session: str) -> list[Run]:
    return [Run._make(row) for row in tx.all(_LATEST, (session,))]


def extend(tx: Tx, run: Run, step: str, trail: str) -> None:
    tx.write(_EXTEND, {"run": run.seq, "step": step, "trail": trail})


def begin(tx: Tx, step: str, start: Start, *, session: str, model: str, catalogue: str, trail: str) -> None:
    request = {"step": step, "session": session, "model": model, "catalogue": catalogue, "trail": trail}
    tx.write(_BEGIN, request | start._asdict())


def starts(tx: Tx, session: str, first: int, last: int) -> dict[str, Start]:
    """By step id, for the steps from `seq` first to last that began a run."""
    rows = tx.all(
        f"{_STARTS} AND prefixes.seq >= ? AND opened BETWEEN ? AND ?", (session, first, first, last)
    )
    return {row[0]: Start._make(row[1:]) for row in rows}


def first_break(tx: Tx, session: str) -> tuple[str, Start] | None:
    """The step's id, and what it changed."""
    row = tx.one(f"{_STARTS} AND {_BROKEN} ORDER BY opened LIMIT 1", (session,))
    return (row[0], Start._make(row[1:])) if row else None


def breaks(tx: Tx, session: str) -> int:
    return int(tx.value(f"SELECT COUNT(*) FROM prefixes WHERE session = ? AND {_BROKEN}", (session,)))


def recent_sessions(tx: Tx, count: int, before: int) -> dict[str, int]:
    """The sessions whose latest step is before this `seq`, newest first, each with that step's `seq`."""
    rows = tx.all(
        "SELECT session, seq FROM prefixes AS run WHERE seq < ? AND NOT EXISTS"
        " (SELECT 1 FROM prefixes WHERE session = run.session AND seq > run.seq) ORDER BY seq DESC LIMIT ?",
        (before, count),
    )
    return {row["session"]: row["seq"] for row in rows}
