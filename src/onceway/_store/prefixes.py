"""Runs of a client session's steps that share a prefix, and what began each run. Hashes only."""

from typing import NamedTuple

from onceway._store.database import Tx

UNSEEN = "unseen"  # the trail of requests whose history the provider keeps
APART = 2  # the `aside` of a request with a system prompt of its own, such as for a title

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


def latest(tx: Tx, session: str) -> list[Run]:
    return [Run._make(row) for row in tx.all(_LATEST, (session,))]


def extend(tx: Tx, run: Run, step: str, trail: str) -> None:
    tx.write(_EXTEND, {"run": run.seq, "step": step, "trail": trail})


def begin(tx: Tx, step: str, start: Start, *, session: str, model: str, catalogue: str, trail: str) -> None:
    request = {"step": step, "session": session, "model": model, "catalogue": catalogue, "trail": trail}
    tx.write(_BEGIN, request | start._asdict())
