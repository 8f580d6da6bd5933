"""What the journal and the ledger hold on one client session."""

from onceway._store import steps, totals
from onceway._store.database import Row, Tx
from onceway._store.steps import Step


def last_step(tx: Tx, session: str) -> Step | None:
    named = "session = ? AND session <> ''"  # as the partial index spells it
    found = tx.value(f"SELECT id FROM steps WHERE {named} ORDER BY seq DESC LIMIT 1", (session,))
    return steps.get(tx, found) if found else None


def lately_struck(tx: Tx, session: str) -> list[Step]:
    """Those of its last few steps that have had attempts and no reply. Side requests may come in between."""
    last_few = "SELECT id, strikes FROM steps WHERE session = ? AND session <> '' ORDER BY seq DESC LIMIT 4"
    return [steps.get(tx, row["id"]) for row in tx.all(last_few, (session,)) if row["strikes"]]


def last_target(tx: Tx, client: str, session: str, alias: str) -> str | None:
    """The one that last answered the session under this name of the user's own."""
    row = tx.one(
        "SELECT provider, model FROM steps WHERE session = ? AND session <> '' AND client = ? AND alias = ?"
        " AND mark IS NOT NULL ORDER BY seq DESC LIMIT 1",
        (session, client, alias),
    )
    return f"{row['provider']}/{row['model']}" if row else None


def spend(tx: Tx, session: str) -> list[Row]:
    """The rows of `totals.grouped` for the session: one for each currency."""
    return totals.of_sessions(tx, (session,))
