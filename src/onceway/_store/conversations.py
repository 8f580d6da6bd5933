"""What the journal knows of an account's conversations."""

from msgspec import Struct

from onceway._core.states import State
from onceway._store.database import Tx


class Linked(Struct, frozen=True):
    """An accepted step that has a place in a conversation."""

    link: bytes
    session: str
    delivered: int
    seq: int  # its attempt's


class Progress(Struct, frozen=True):
    """How far a conversation has gone. The numbers are attempts'."""

    last_sent: int
    last_delivered: int
    last_message: str | None
    last_link: bytes | None
    full: bool


def linked(
    tx: Tx, client: str, provider: str, mark: str, history: str, session: str, limit: int
) -> list[Linked]:
    """Those with this reply: first the ones to this very history, then the session's own, then the latest."""
    rows = tx.all(
        "SELECT link, session, delivered_at IS NOT NULL, attempts.seq"
        " FROM steps JOIN attempts ON attempts.id = steps.attempt"
        " WHERE mark = ? AND client = ? AND steps.provider = ? AND link IS NOT NULL"
        " ORDER BY history = ? DESC, session = ? DESC, steps.seq DESC LIMIT ?",
        (mark, client, provider, history, session, limit),
    )
    return [Linked(*row) for row in rows]


def progress(tx: Tx, provider: str, conversation: str, full_code: str) -> Progress:
    rows = tx.all(
        "SELECT attempts.seq, state, code, message, delivered_at, link"
        " FROM attempts JOIN steps ON steps.id = attempts.step"
        " WHERE conversation = ? AND attempts.provider = ? ORDER BY attempts.seq DESC",
        (conversation, provider),
    )
    sent = [row for row in rows if row["state"] != State.REFUSED]
    accepted = [row for row in sent if row["state"] == State.ACCEPTED]
    return Progress(
        last_sent=sent[0]["seq"] if sent else 0,
        last_delivered=next((row["seq"] for row in accepted if row["delivered_at"] is not None), 0),
        last_message=next((row["message"] for row in sent if row["message"]), None),
        last_link=accepted[0]["link"] if accepted else None,
        full=any(row["code"] == full_code for row in rows),
    )


def other_replies(tx: Tx, provider: str, conversation: str, attempt: str) -> frozenset[str]:
    rows = tx.all(
        "SELECT message FROM attempts WHERE conversation = ? AND provider = ?"
        " AND id <> ? AND message IS NOT NULL",
        (conversation, provider, attempt),
    )
    return frozenset(row["message"] for row in rows)
