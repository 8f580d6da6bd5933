"""Sums of the ledger by the quarter of an hour, so that a report need not read every attempt.

Rows are folded into the sums in batches, which costs a request far less than keeping the sums up to date.
A report adds the few rows that are not folded yet. Every time zone's days begin on a quarter of an hour.
"""

from collections.abc import Sequence

from onceway._core.clock import HOUR, MINUTE
from onceway._pricing.report import Sums
from onceway._store.database import Row, Tx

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
_DETAILS = ((), ("session",), ("session", "turn"))
_KEY = "detail, slot, provider, model, currency, client, session, turn"
_RIPE = "folded = 0 AND (ended = 1 OR at < ?)"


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


def unfold(tx: Tx, seq: int) -> None:
    """Take a row out of the sums before it changes."""
    for statement in (*_UNFOLD, "UPDATE ledger SET folded = 0 WHERE seq = ?"):
        tx.run(statement, (seq,))


def of_launch(tx: Tx, launch: str) -> list[Row]:
    """For each currency: itself, then the fields of `Sums`. Slots are too coarse for this."""
    return tx.all(
        f"SELECT currency, {', '.join(f'SUM({term})' for term in _SUMS.values())} FROM ledger"
        " JOIN sessions ON sessions.session = ledger.session WHERE launch = ? AND at >= launched_at"
        " GROUP BY currency",
        (launch,),
    )


def grouped(
    tx: Tx, keys: Sequence[str], start: float, end: float, provider: str | None, client: str | None = None
) -> list[Row]:
    """For each group, oldest first: its keys, currency and first time, then the fields of `Sums`."""
    detail = max((number for number, names in enumerate(_DETAILS) if names and names[-1] in keys), default=0)
    group = ", ".join((*keys, "currency"))
    within = (
        "slot >= :start AND slot < :end"
        " AND provider = COALESCE(:provider, provider) AND client = COALESCE(:client, client)"
    )
    return tx.all(
        f"SELECT {group}, MIN(first_at) AS began, {', '.join(f'SUM({name})' for name in _SUMS)} FROM ("
        f"SELECT {group}, first_at, {', '.join(_SUMS)} FROM totals WHERE detail = {detail} AND {within}"
        f" UNION ALL SELECT {group}, at, {', '.join(_SUMS.values())}"
        f" FROM ledger WHERE folded = 0 AND {within}"
        f") AS parts GROUP BY {group} ORDER BY began, {group}",
        {"start": slot_of(start), "end": slot_of(end), "provider": provider, "client": client},
    )
