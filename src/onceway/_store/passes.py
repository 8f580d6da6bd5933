"""The secrets that open the dashboard. The store keeps only their hashes."""

import hashlib
from typing import Literal

from onceway._store.database import Tx

Kind = Literal["link", "cookie", "browser"]

_VALID = "FROM passes WHERE hash = ? AND kind = ? AND expires_at > ?"


def add(tx: Tx, kind: Kind, secret: str, now: float, seconds: float) -> None:
    tx.run("DELETE FROM passes WHERE expires_at <= ?", (now,))
    tx.insert("passes", hash=_hashed(secret), kind=kind, expires_at=now + seconds)


def holds(tx: Tx, kind: Kind, secret: str, now: float) -> bool:
    return tx.one(f"SELECT 1 {_VALID}", (_hashed(secret), kind, now)) is not None


def use_up(tx: Tx, kind: Kind, secret: str, now: float) -> bool:
    return tx.run(f"DELETE {_VALID}", (_hashed(secret), kind, now)) == 1


def clear(tx: Tx) -> None:
    tx.run("DELETE FROM passes")


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
