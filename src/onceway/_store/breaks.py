"""Where cache prefixes broke, by the runs that `prefixes` keeps."""

from collections.abc import Collection
from typing import NamedTuple

from onceway._store.database import Tx
from onceway._store.prefixes import UNSEEN, Start, begin
from onceway._store.timelines import among

_BROKEN = "cause IS NOT NULL AND aside = 0"
_LATELY = 1024  # steps: twice as many as come between two foldings of the ledger
_FIGURES = "prices, input_tokens, cache_hit_tokens, cache_write_tokens, earlier_tokens"
_EARLIER = (
    "SELECT attempt FROM steps AS past WHERE past.session = steps.session AND past.session <> ''"
    " AND past.seq < steps.seq AND past.messages = prefixes.earlier ORDER BY past.seq DESC LIMIT 1"
)
# The same figures, looked up for the steps that are not in `misses`.
_NOT_NOTED = (
    "prices, input_tokens, cache_hit_tokens, cache_write_tokens,"
    f" (SELECT input_tokens FROM ledger AS paid WHERE paid.attempt = ({_EARLIER}))"
    " FROM prefixes CROSS JOIN steps LEFT JOIN ledger ON ledger.attempt = steps.attempt"
    " WHERE steps.seq = opened AND cause IS NOT NULL"
    " AND NOT EXISTS (SELECT 1 FROM misses WHERE misses.seq = prefixes.opened)"
)


class Comparison(NamedTuple):
    """Of one session's requests with one another."""

    breaks: int
    first_break: int | None  # the `seq` of its step
    followed: int  # runs in which a request began with the one before it
    blind: int  # runs of which not all could be compared


class Missed(NamedTuple):
    """The step at a break. None is what the ledger does not have."""

    prices: str | None
    input_tokens: int | None
    cache_hit_tokens: int | None
    cache_write_tokens: int | None
    earlier_tokens: int | None  # the input of the request that it no longer begins with


def starts(tx: Tx, sessions: Collection[str], first: int, last: int) -> dict[int, Start]:
    """By `seq`, the steps from first to last that began a run."""
    rows = tx.all(
        f"SELECT opened, {', '.join(Start._fields)} FROM prefixes"
        f" WHERE session IN {among(sessions)} AND seq >= ? AND opened BETWEEN ? AND ?",
        (*sessions, first, first, last),
    )
    return {row[0]: Start._make(row[1:]) for row in rows}


def comparisons(tx: Tx, sessions: Collection[str]) -> dict[str, Comparison]:
    rows = tx.all(
        f"SELECT session, COUNT(CASE WHEN {_BROKEN} THEN 1 END), MIN(CASE WHEN {_BROKEN} THEN opened END),"
        " COUNT(CASE WHEN seq > opened THEN 1 END),"
        f" COUNT(CASE WHEN coarse = 1 OR trail = '{UNSEEN}' THEN 1 END)"
        f" FROM prefixes WHERE session IN {among(sessions)} GROUP BY session",
        tuple(sessions),
    )
    return {row[0]: Comparison._make(row[1:]) for row in rows}


def note_target(tx: Tx, step: str, target: str) -> None:
    """A run names the target that its step was first meant for. A fallback breaks the prefix at that step."""
    run = tx.one(
        "SELECT prefixes.seq, opened, prefixes.session, prefixes.catalogue, trail FROM prefixes"
        " JOIN steps ON steps.seq = prefixes.seq WHERE steps.id = ? AND prefixes.model <> ?",
        (step, target),
    )
    if not run:
        return
    seq, opened, session, catalogue, trail = run
    if seq == opened:
        tx.update("prefixes", {"seq": seq}, model=target)
        return
    earlier = tx.value(
        "SELECT messages FROM steps WHERE session = :session AND session <> '' AND seq < :seq"
        " AND catalogue = (SELECT catalogue FROM steps WHERE seq = :seq) ORDER BY seq DESC LIMIT 1",
        {"session": session, "seq": seq},
    )
    tx.update("prefixes", {"seq": seq}, seq=opened)
    start = Start(aside=0, cause="model", earlier=earlier)
    begin(tx, step, start, session=session, model=target, catalogue=catalogue, trail=trail)


def note_misses(tx: Tx, steps: int = _LATELY) -> None:
    """Keep the figures of the breaks among so many of the latest steps, while they are quick to find."""
    tx.run(
        f"INSERT INTO misses (seq, at, {_FIGURES}) SELECT opened, steps.created_at, {_NOT_NOTED}"
        " AND mark IS NOT NULL AND prefixes.seq > (SELECT MAX(seq) FROM steps) - ?",
        (steps,),
    )


def between(tx: Tx, start: float, end: float) -> list[Missed]:
    return _missed(tx, "{at} >= ? AND {at} < ?", (start, end))


def of_sessions(tx: Tx, sessions: Collection[str]) -> list[Missed]:
    return _missed(tx, f"prefixes.session IN {among(sessions)}", tuple(sessions))


def _missed(tx: Tx, where: str, parameters: tuple[object, ...]) -> list[Missed]:
    rows = tx.all(
        f"SELECT {_FIGURES} FROM prefixes CROSS JOIN misses"
        f" WHERE misses.seq = opened AND {_BROKEN} AND {where.format(at='misses.at')}"
        f" UNION ALL SELECT {_NOT_NOTED} AND {_BROKEN} AND {where.format(at='steps.created_at')}",
        parameters * 2,
    )
    return [Missed._make(row) for row in rows]
