"""The id by which a home knows its database, even after a failover, a restore or a change of address."""

from onceway._core.ids import new_id
from onceway._store.database import Tx


def read(tx: Tx) -> str | None:
    """Safe to ask of any database, also one that is not onceway's."""
    return tx.value("SELECT id FROM identity") if "identity" in tx.connection.tables() else None


def ensure(tx: Tx) -> str:
    if (found := read(tx)) is None:
        tx.insert("identity", id=(found := new_id()))
    return found
