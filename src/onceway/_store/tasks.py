"""Which task each client session belongs to, its title, and the launch that it ran under."""

import math
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from onceway._store.attempts import FAILED
from onceway._store.database import Row, Tx
from onceway._store.timelines import END, among

_SIDE_SECONDS = 5  # a side request that names no parent comes this close to its task's first step
_RUNS_AT_A_TIME = 1000


class Session(NamedTuple):
    session: str
    parent: str | None
    launch: str
    side: bool  # it names no parent, and belongs to the task of its launch that began nearest in time
    title: str | None
    folder: str | None  # kept only with the title, and as long
    agent: str | None
    final: bool  # the title is surely what the user typed, so no later one replaces it


class Extent(NamedTuple):
    """A session that has a step."""

    task: str
    session: str
    side: int
    client: str  # its token's name
    first_step: str
    began: float
    latest: float
    seq: int  # of its latest step
    answered: int  # that step has a reply


class About(NamedTuple):
    title: str | None = None
    folder: str | None = None
    agent: str | None = None


def note(tx: Tx, seen: Session, now: float) -> None:
    values = {**seen._asdict(), "side": int(seen.side), "final": int(seen.final), "now": now}
    task = task_of(tx, seen.parent) if seen.parent else seen.side and _latest_task(tx, seen.launch)
    new = tx.run(
        "INSERT INTO sessions (session, task, side, launch, launched_at, created_at, agent, final)"
        " VALUES (:session, :task, :side, :launch, :now, :now, :agent, 0) ON CONFLICT (session) DO NOTHING",
        values | {"task": task or seen.session},
    )
    tx.run(
        "UPDATE sessions SET launch = :launch, launched_at = :now"
        " WHERE session = :session AND launch <> :launch",
        values,
    )
    if seen.title:
        tx.run(
            "UPDATE sessions SET title = :title, folder = :folder, final = :final"
            " WHERE session = :session AND final = 0 AND (title IS NULL OR :final = 1)",
            values,
        )
    if new and seen.launch and not (seen.parent or seen.side):
        tx.run(
            "UPDATE sessions SET task = :session WHERE launch = :launch AND side = 1 AND created_at > :since"
            " AND NOT EXISTS (SELECT 1 FROM sessions AS tied WHERE tied.session = sessions.task"
            " AND tied.side = 0 AND sessions.created_at - tied.launched_at <= :now - sessions.created_at)",
            values | {"since": now - _SIDE_SECONDS},
        )


def forget_titles(tx: Tx, before: float = math.inf) -> None:
    tx.run(
        "UPDATE sessions SET title = NULL, folder = NULL, final = 1"
        " WHERE title IS NOT NULL AND created_at <= ?",
        (before,),
    )


def has_titles(tx: Tx) -> bool:
    return bool(tx.one("SELECT 1 FROM sessions WHERE title IS NOT NULL LIMIT 1"))


def task_of(tx: Tx, session: str) -> str:
    return tx.value("SELECT task FROM sessions WHERE session = ?", (session,)) or session


def titles(tx: Tx) -> dict[str, str]:
    return {row[0]: row[1] for row in tx.all("SELECT session, title FROM sessions WHERE title IS NOT NULL")}


def about(tx: Tx, sessions: Collection[str]) -> dict[str, About]:
    found = f"SELECT session, title, folder, agent FROM sessions WHERE session IN {among(sessions)}"
    return {row[0]: About._make(row[1:]) for row in tx.all(found, tuple(sessions))}


def tasks_of(tx: Tx, sessions: Iterable[str]) -> set[str]:
    """For many at once."""
    above = {row[0]: row[1] for row in tx.all("SELECT session, task FROM sessions WHERE task <> session")}
    return {above.get(each, each) for each in sessions}


def begun_between(tx: Tx, start: float, end: float) -> set[str]:
    rows = tx.all("SELECT session FROM sessions WHERE created_at >= ? AND created_at < ?", (start, end))
    return {row[0] for row in rows}


def runs(tx: Tx, seq: int = END, *, backwards: bool = True) -> Iterator[Row]:
    """The `seq` and the task of each run in `prefixes`, going back or on from this step.

    Runs are far fewer than steps, and each session's latest step ends one.
    """
    beyond, order = ("<", "DESC") if backwards else (">", "ASC")
    while rows := tx.all(
        "SELECT seq, COALESCE(task, prefixes.session) FROM prefixes"
        " LEFT JOIN sessions ON sessions.session = prefixes.session"
        f" WHERE seq {beyond} ? ORDER BY seq {order} LIMIT {_RUNS_AT_A_TIME}",
        (seq,),
    ):
        yield from rows
        seq = rows[-1][0]


def extents(tx: Tx, tasks: Collection[str]) -> list[Extent]:
    """Of these tasks' sessions, the latest first. There must be at least one task."""
    own = "FROM steps WHERE session = named.session AND session <> ''"
    rows = tx.all(
        f"WITH wanted (task) AS (VALUES {', '.join(['(CAST(? AS TEXT))'] * len(tasks))}),"
        " named (session) AS (SELECT task FROM wanted"
        " UNION SELECT session FROM sessions WHERE task IN (SELECT task FROM wanted))"
        " SELECT COALESCE(task, named.session), named.session, COALESCE(side, 0), oldest.client, oldest.id,"
        " oldest.created_at, newest.created_at, newest.seq, CASE WHEN newest.mark IS NULL THEN 0 ELSE 1 END"
        " FROM named CROSS JOIN steps AS oldest CROSS JOIN steps AS newest"
        " LEFT JOIN sessions ON sessions.session = named.session"
        f" WHERE oldest.seq = (SELECT MIN(seq) {own}) AND newest.seq = (SELECT MAX(seq) {own})"
        " ORDER BY newest.seq DESC",
        tuple(tasks),
    )
    return [Extent._make(row) for row in rows]


def launched(tx: Tx, launch: str) -> tuple[int, int]:
    """The steps of a launch, and the failed attempts of those that had their reply in the end."""
    own = (
        "FROM sessions JOIN steps ON steps.session = sessions.session"
        " WHERE launch = ? AND steps.session <> '' AND steps.created_at >= launched_at"
    )
    answered = f"SELECT steps.id {own} AND mark IS NOT NULL"
    faults = f"SELECT COUNT(*) FROM attempts WHERE {FAILED} AND code IS NOT NULL AND step IN ({answered})"
    return int(tx.value(f"SELECT COUNT(*) {own}", (launch,))), int(tx.value(faults, (launch,)))


def _latest_task(tx: Tx, launch: str) -> str | None:
    latest: str | None = tx.value(
        "SELECT task FROM sessions WHERE launch = ? AND side = 0 ORDER BY launched_at DESC LIMIT 1", (launch,)
    )
    return latest
