"""Sums of the ledger by the quarter of an hour, so that a report need not read every attempt.

Rows are folded into the sums in batches, which costs a request far less than keeping the sums up to date.
A report adds the few rows that are not folded yet. Every time zone's days begin on a quarter of an hour.
"""

from collections.abc import Collection, Sequence

from onceway._core.clock import HOUR, MINUTE
from onceway._pricing.report import Sums
from onceway._store import breaks
from onceway._store.database import Parameters, Row, Tx
from onceway._store.timelines import among

SLOT = 15 * MINUTE


def _count(test: str) -> str:
    return f"CASE WHEN {test} THEN 1 ELSE 0 END"


_GENERATED = "usage_state <> 'void'"
_EXTRA = f"again = 1 AND purpose IN ('resend', 'repair', 'fallback') AND {_GENERATED}"

# What one ledger row adds to each sum, where that is not its column of the same name.
_TERMS = {
    "attempts": "1",
    "requests": "opens_step",
    "turns": "opens_turn",
    "messages": "opens_step * messages",
    **{
        state: _count(f"usage_state = '{state}'")
        for state in ("complete", "no_cache_split", "inconsistent", "zero", "missing")
    },
    "split_tokens": "CASE WHEN cache_hit_tokens IS NULL THEN 0 ELSE input_tokens END",
    "with_reasoning": _count("reasoning_tokens IS NOT NULL"),
    "priced": _count("basis IS NOT NULL"),
    "estimated": _count("basis = 'estimated'"),
    "with_baseline": _count("baseline_peak IS NOT NULL"),
    "with_writes": _count("cache_write_tokens IS NOT NULL"),
    "resends": _count(f"purpose = 'resend' AND {_EXTRA}"),
    "repairs": _count(f"purpose = 'repair' AND {_GENERATED}"),
    "fallbacks": _count(f"purpose = 'fallback' AND {_GENERATED}"),
    "extra": _count(_EXTRA),
    "extra_priced": _count(f"{_EXTRA} AND basis IS NOT NULL"),
    "extra_micro": f"CASE WHEN {_EXTRA} THEN cost_micro ELSE 0 END",
    "extra_pico": f"CASE WHEN {_EXTRA} THEN cost_pico ELSE 0 END",
}
_SUMS = {name: _TERMS.get(name, f"COALESCE({name}, 0)") for name in Sums._fields}
_LEDGER_SUMS = ", ".join(f"SUM({term})" for term in _SUMS.values())
_DETAILS = ((), ("session",), ("session", "turn"))
_KEY = "detail, slot, provider, model, currency, client, session, turn"
_RIPE = "folded = 0 AND (ended = 1 OR at < ?)"
_SLOTS = "slot >= :start AND slot < :end"
# Keys that are looked up by a row's session.
_OF_TASKS = {"task": "COALESCE(own.task, parts.session)", "title": "head.title"}
_WITH_TASKS = (
    "LEFT JOIN sessions AS own ON own.session = parts.session"
    " LEFT JOIN sessions AS head ON head.session = own.task"
)


def _folding(detail: int, sign: str, where: str) -> str:
    kept = _DETAILS[detail]
    names = [name if name in kept else "''" for name in _DETAILS[-1]]
    return (
        f"INSERT INTO totals AS old ({_KEY}, first_at, {', '.join(_SUMS)})"
        f" SELECT {detail}, slot, provider, model, currency, client, {', '.join(names)}, MIN(at),"
        f" {', '.join(f'{sign}SUM({term})' for term in _SUMS.values())}"
        f" FROM ledger WHERE {where} GROUP BY {', '.join(('slot, provider, model, currency, client', *kept))}"
        f" ON CONFLICT ({_KEY}) DO UPDATE SET"
        " first_at = CASE WHEN excluded.first_at < old.first_at THEN excluded.first_at ELSE old.first_at END,"
        f" {', '.join(f'{name} = old.{name} + excluded.{name}' for name in _SUMS)}"
    )


_FOLD = [_folding(detail, "", _RIPE) for detail in range(len(_DETAILS))]
_UNFOLD = [_folding(detail, "-", "seq = ?") for detail in range(len(_DETAILS))]


def slot_of(at: float) -> int:
    return int(at // SLOT)


def fold(tx: Tx, now: float) -> None:
    """An attempt that is still running waits, since it is about to change."""
    tx.lock_everything()
    for statement in (*_FOLD, f"UPDATE ledger SET folded = 1 WHERE {_RIPE}"):
        tx.run(statement, (now - HOUR,))
    breaks.note_misses(tx)


def unfold(tx: Tx, seq: int) -> None:
    """Take a row out of the sums before it changes."""
    for statement in (*_UNFOLD, "UPDATE ledger SET folded = 0 WHERE seq = ?"):
        tx.run(statement, (seq,))


def of_launch(tx: Tx, launch: str) -> list[Row]:
    """For each currency: itself, then the fields of `Sums`. Slots are too coarse for this."""
    return tx.all(
        f"SELECT currency, {_LEDGER_SUMS} FROM ledger"
        " JOIN sessions ON sessions.session = ledger.session WHERE launch = ? AND at >= launched_at"
        " GROUP BY currency",
        (launch,),
    )


def of_steps(tx: Tx, attempts: Collection[str]) -> list[Row]:
    """For each step of these attempts and currency: those two, then the fields of `Sums`."""
    return tx.all(
        f"SELECT step, currency, {_LEDGER_SUMS} FROM ledger WHERE attempt IN {among(attempts)}"
        " GROUP BY step, currency",
        tuple(attempts),
    )


def of_sessions(tx: Tx, sessions: Collection[str]) -> list[Row]:
    """As `grouped` by session, over all time."""
    return tx.all(_summing(("session",), f"session IN {among(sessions)}"), (*sessions, *sessions))


def grouped(
    tx: Tx, keys: Sequence[str], start: float, end: float, provider: str | None, client: str | None = None
) -> list[Row]:
    """For each group, oldest first: its keys, currency and first time, then the fields of `Sums`."""
    within = f"{_SLOTS} AND provider = COALESCE(:provider, provider) AND client = COALESCE(:client, client)"
    values = {"start": slot_of(start), "end": slot_of(end), "provider": provider, "client": client}
    return tx.all(_summing(keys, within), values)


def targets(tx: Tx) -> list[str]:
    """Each `provider/model` that something was sent to."""
    return sorted(_distinct(tx, 0, "provider || '/' || model", "TRUE", {}))


def sessions_on(tx: Tx, target: str) -> set[str]:
    return _distinct(tx, 1, "session", "provider || '/' || model = :target", {"target": target})


def sessions_between(tx: Tx, start: float, end: float) -> set[str]:
    return _distinct(tx, 1, "session", _SLOTS, {"start": slot_of(start), "end": slot_of(end)})


def _distinct(tx: Tx, detail: int, column: str, where: str, values: Parameters) -> set[str]:
    found = (
        f"SELECT {column} FROM totals WHERE detail = {detail} AND {where}"
        f" UNION SELECT {column} FROM ledger WHERE folded = 0 AND {where}"
    )
    return {row[0] for row in tx.all(found, values)}


def _summing(keys: Sequence[str], where: str) -> str:
    stored = list(dict.fromkeys("session" if key in _OF_TASKS else key for key in (*keys, "currency")))
    detail = max((n for n, names in enumerate(_DETAILS) if names and names[-1] in stored), default=0)
    named = ", ".join(
        f"{_OF_TASKS[key]} AS {key}" if key in _OF_TASKS else key for key in (*keys, "currency")
    )
    group = ", ".join(map(str, range(1, len(keys) + 2)))
    return (
        f"SELECT {named}, MIN(first_at) AS began, {', '.join(f'SUM({name})' for name in _SUMS)} FROM ("
        f"SELECT {', '.join(stored)}, first_at, {', '.join(_SUMS)} FROM totals"
        f" WHERE detail = {detail} AND {where}"
        f" UNION ALL SELECT {', '.join(stored)}, at, {', '.join(_SUMS.values())}"
        f" FROM ledger WHERE folded = 0 AND {where}"
        f") AS parts {_WITH_TASKS if 'task' in keys else ''} GROUP BY {group} ORDER BY began, {group}"
    )
