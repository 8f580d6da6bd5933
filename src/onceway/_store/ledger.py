"""The ledger: one row for each attempt. Every change goes through here, so the meters and totals agree."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, structs

from onceway._core.clients import OWNER
from onceway._pricing.billing import Basis, UsageState
from onceway._pricing.caps import Held
from onceway._store import meters, totals
from onceway._store.attempts import UNSETTLED
from onceway._store.database import Tx

_BATCH = 500  # ids in one statement


class Opening(Struct, frozen=True, kw_only=True):
    """What is known of an attempt when it is sent."""

    attempt: str
    at: float
    provider: str
    model: str
    client: str
    session: str
    turn: str
    step: str
    opens_step: int
    opens_turn: int
    messages: int
    input_bound: int
    output_bound: int
    currency: str
    prices: str | None
    reserved: int
    purpose: str
    again: int
    history: str | None
    sized_bound: int
    hour_cache: int
    tool_uses: int


class Line(Opening, frozen=True, kw_only=True):
    seq: int
    spent: int
    usage_state: UsageState
    usage: str | None
    reported_model: str | None
    fingerprint: str | None
    calls: int
    basis: Basis | None
    cost_micro: int
    cost_pico: int
    folded: int


class Seen(NamedTuple):
    turn: bool
    step: bool
    generation: bool  # for that step


class Counted(NamedTuple):
    """An earlier request whose input was reported."""

    history: str
    input_tokens: int
    sized_bound: int


_FIELDS = Line.__struct_fields__
_SELECT = f"SELECT {', '.join(_FIELDS)} FROM ledger"
_INSERT = (
    f"INSERT INTO ledger (slot, {', '.join(Opening.__struct_fields__)})"
    f" VALUES (?{', ?' * len(Opening.__struct_fields__)})"
)


def seen(tx: Tx, turn: str, step: str) -> Seen:
    """Whether the ledger has this turn, and this step of it."""
    (row,) = tx.all(
        "SELECT EXISTS (SELECT 1 FROM ledger WHERE turn = ?), COUNT(*), COUNT(NULLIF(usage_state, 'void'))"
        " FROM ledger WHERE turn = ? AND step = ?",
        (turn, turn, step),
    )
    return Seen._make(map(bool, row))


def counted(tx: Tx, provider: str, model: str, histories: Sequence[str]) -> Counted | None:
    """The latest attempt for the longest of these histories."""
    row = tx.one(
        f"SELECT history, input_tokens, sized_bound FROM ledger"
        f" WHERE history IN ({', '.join('?' * len(histories))})"
        " AND history IS NOT NULL AND provider = ? AND model = ? AND input_tokens > 0"
        " ORDER BY messages DESC, seq DESC LIMIT 1",
        (*histories, provider, model),
    )
    return Counted(*row) if row else None


def running(tx: Tx) -> list[Line]:
    """The attempts that are under way, and whose reservations will therefore settle."""
    return _select(tx, f"attempt IN (SELECT id FROM attempts WHERE {UNSETTLED} AND state = 'sent')", ())


def insert(tx: Tx, line: Opening) -> None:
    tx.write(_INSERT, (totals.slot_of(line.at), *structs.astuple(line)))
    _count(tx, line, Held(0, line.reserved), 1)


def amend(tx: Tx, line: Line, held: Held, state: UsageState, **columns: object) -> None:
    """Record how an attempt ended. `held` takes the place of what the caps counted for it."""
    _change(tx, line, spent=held.spent, reserved=held.reserved, usage_state=state, ended=1, **columns)
    change = Held(held.spent - line.spent, held.reserved - line.reserved)
    if "currency" in columns:  # it had no price, and so was in no meter
        line = structs.replace(line, currency=columns["currency"])
    _count(tx, line, change, (state != "void") - (line.usage_state != "void"))


def note_calls(tx: Tx, attempt: str, calls: int) -> None:
    if not tx.updated("ledger", {"attempt": attempt, "folded": 0}, calls=calls) and (
        line := find(tx, attempt)
    ):
        _change(tx, line, calls=calls)


def find(tx: Tx, attempt: str) -> Line | None:
    found = _select(tx, "attempt = ?", (attempt,))
    return found[0] if found else None


def lines(tx: Tx, attempts: Sequence[str]) -> list[Line]:
    batches = (attempts[start : start + _BATCH] for start in range(0, len(attempts), _BATCH))
    return [line for ids in batches for line in _select(tx, f"attempt IN ({', '.join('?' * len(ids))})", ids)]


def _select(tx: Tx, where: str, parameters: Sequence[object]) -> list[Line]:
    return [
        Line(**dict(zip(_FIELDS, row, strict=True))) for row in tx.all(f"{_SELECT} WHERE {where}", parameters)
    ]


def _change(tx: Tx, line: Line, **columns: object) -> None:
    if line.folded:
        totals.unfold(tx, line.seq)
    tx.update("ledger", {"seq": line.seq}, **columns)


def _count(tx: Tx, line: Opening, change: Held, generations: int) -> None:
    moved = change.spent or change.reserved
    if moved:
        if line.client != OWNER:  # locked first, as when the caps are checked
            meters.add(tx, meters.TOKEN, line.client, line.currency, line.at, change)
        meters.add(tx, meters.PROVIDER, line.provider, line.currency, line.at, change)
    if line.session and (moved or generations):
        session = meters.Session(line.provider, line.client, line.session)
        meters.add_to_session(tx, session, line.currency, line.at, change, generations)
