"""Named client tokens. The store keeps only their hashes."""

from decimal import Decimal

import msgspec
from msgspec import Struct

from onceway._core import clients
from onceway._core.ids import new_id
from onceway._store.database import Parameters, Tx

Budget = dict[str, dict[str, Decimal]]  # for each currency, its caps by name. Empty is no limit


class Token(Struct, frozen=True):
    name: str
    id: str
    created_at: float
    revoked_at: float | None
    budget: Budget


_SELECT = f"SELECT {', '.join(Token.__struct_fields__)} FROM tokens"


def add(tx: Tx, name: str, secret: str, now: float) -> None:
    tx.insert("tokens", name=name, id=new_id(), hash=clients.hashed(secret), created_at=now, budget="{}")


def set_budget(tx: Tx, name: str, budget: Budget) -> None:
    tx.update("tokens", {"name": name}, budget=msgspec.json.encode(budget).decode())


def revoke(tx: Tx, name: str, now: float) -> None:
    tx.update("tokens", {"name": name}, revoked_at=now)


def get(tx: Tx, name: str) -> Token:
    (found,) = _select(tx, "WHERE name = ?", (name,))
    return found


def find(tx: Tx, name_or_id: str) -> Token | None:
    return next(iter(_select(tx, "WHERE name = ? OR id = ?", (name_or_id, name_or_id))), None)


def with_secret(tx: Tx, secret: str) -> Token | None:
    return next(iter(_select(tx, "WHERE hash = ?", (clients.hashed(secret),))), None)


def every(tx: Tx) -> list[Token]:
    return _select(tx, "ORDER BY name")


def _select(tx: Tx, clauses: str, parameters: Parameters = ()) -> list[Token]:
    return [
        Token(name, id, created_at, revoked_at, msgspec.json.decode(budget, type=Budget))
        for name, id, created_at, revoked_at, budget in tx.all(f"{_SELECT} {clauses}", parameters)
    ]
