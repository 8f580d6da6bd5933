"""Attempts that failed: those that their step survived, and those that their work has not got past."""

from collections.abc import Collection
from typing import NamedTuple

from onceway._store.attempts import FAILED
from onceway._store.database import Tx
from onceway._store.prefixes import APART
from onceway._store.timelines import NO_TOOLS, among


def _answered_later(session: str) -> str:
    """A reply to a side request, such as for a title, does not count."""
    apart = f"SELECT 1 FROM prefixes WHERE prefixes.seq = later.seq AND aside = {APART}"
    return (
        f"EXISTS (SELECT 1 FROM steps AS later WHERE later.session = {session} AND later.session <> ''"
        " AND later.seq > steps.seq AND later.mark IS NOT NULL"
        f" AND (later.catalogue <> {NO_TOOLS} OR (steps.catalogue = {NO_TOOLS} AND NOT EXISTS ({apart}))))"
    )


_TASK = "(SELECT task FROM sessions WHERE sessions.session = steps.session)"
_WENT_ON = f"({_answered_later('steps.session')} OR {_answered_later(_TASK)})"
_STANDS = f"steps.attempt = attempts.id AND NOT {_WENT_ON}"
_OWED = "delivered_at IS NULL"  # as a small index has it
# SQLite keeps the order of a CROSS JOIN.
_EVERY = "FROM attempts CROSS JOIN steps WHERE steps.id = attempts.step AND code IS NOT NULL"


class Trouble(NamedTuple):
    survived: int
    standing: int


class Standing(NamedTuple):
    attempt: str
    provider: str
    session: str
    seq: int  # its step's


def went_on(tx: Tx, step: str) -> bool:
    """Whether later work of the step's session, or of the task that this works for, has had its reply."""
    return bool(tx.one(f"SELECT 1 FROM steps WHERE id = ? AND {_WENT_ON}", (step,)))


def by_session(tx: Tx, sessions: Collection[str]) -> dict[str, Trouble]:
    """A session that has had none is left out."""
    rows = tx.all(
        f"SELECT session, COUNT(mark), COUNT(CASE WHEN {_STANDS} THEN 1 END)"
        f" {_of(sessions)} AND session <> '' GROUP BY session",
        tuple(sessions),
    )
    return {row[0]: Trouble._make(row[1:]) for row in rows}


def recovered(tx: Tx) -> set[str]:
    """The sessions that have survived a fault. It reads every failed attempt, and its step."""
    return {row[0] for row in tx.all(f"SELECT session {_EVERY} AND mark IS NOT NULL")}


def stopped(tx: Tx) -> set[str]:
    """The sessions that have a stop which their work has not got past."""
    found = f"SELECT session FROM steps CROSS JOIN attempts WHERE {_OWED} AND code IS NOT NULL AND {_STANDS}"
    return {row[0] for row in tx.all(found)}


def unanswered(tx: Tx) -> set[str]:
    """The sessions that have a step with no reply."""
    return {row[0] for row in tx.all(f"SELECT session FROM steps WHERE {_OWED} AND mark IS NULL")}


def last_standing(tx: Tx, sessions: Collection[str]) -> int | None:
    """The `seq` of its step."""
    found = f"SELECT MAX(steps.seq) {_of(sessions)} AND session <> '' AND {_STANDS}"
    seq: int | None = tx.value(found, tuple(sessions))
    return seq


def survived(tx: Tx, start: float, end: float) -> int:
    within = "attempts.created_at >= ? AND attempts.created_at < ?"
    return int(tx.value(f"SELECT COUNT(mark) {_EVERY} AND {within}", (start, end)))


def standing(tx: Tx, since: float) -> list[Standing]:
    """Newest first. A stop without a session stands until its provider has answered a later request."""
    older = "SELECT seq FROM attempts WHERE code IS NOT NULL AND ended_at < ? ORDER BY seq DESC LIMIT 1"
    rows = tx.all(
        f"SELECT attempts.id, attempts.provider, session, steps.seq {_EVERY} AND attempts.seq > ?"
        f" AND {_STANDS} ORDER BY attempts.seq DESC",
        (tx.value(older, (since,)) or 0,),
    )
    found = [Standing._make(row) for row in rows]
    oldest = {each.provider: each.seq for each in found if not each.session}
    answered = {provider: _last_answered(tx, provider, seq) for provider, seq in oldest.items()}
    return [each for each in found if each.session or each.seq > answered[each.provider]]


def _of(sessions: Collection[str]) -> str:
    return (
        f"FROM steps CROSS JOIN attempts WHERE session IN {among(sessions)}"
        f" AND attempts.step = steps.id AND {FAILED} AND code IS NOT NULL"
    )


def _last_answered(tx: Tx, provider: str, after: int) -> int:
    answered = "SELECT seq FROM steps WHERE seq > ? AND provider = ? AND mark IS NOT NULL"
    return tx.value(f"{answered} ORDER BY seq DESC LIMIT 1", (after, provider)) or 0
