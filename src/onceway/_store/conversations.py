"""What the journal knows of an account's conversations."""

from msgspec import Struct

from onceway._store.database import Tx


class Linked(Struct, frozen=True):
    """An accepted step that has a place in a conversation."""

    link: bytes
    session: str
    delivered: int
    seq: int  # its attempt's


class Progress(Struct, frozen=True):
    """How far a conversation has gone, in attempts' numbers."""

    last_sent: int
    last_delivered: int
    full: int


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
    (row,) = tx.all(
        "SELECT MAX(CASE WHEN state <> 'refused' THEN attempts.seq END),"
        " MAX(CASE WHEN state = 'accepted' AND delivered_at IS NOT NULL THEN attempts.seq END),"
        " MAX(CASE WHEN code = ? THEN 1 END)"
        " FROM attempts JOIN steps ON steps.id = attempts.step"
        " WHERE conversation = ? AND attempts.provider = ?",
        (full_code, conversation, provider),
    )
    return Progress(*(value or 0 for value in row))


def last_message(tx: Tx, provider: str, conversation: str) -> str | None:
    message: str | None = tx.value(
        "SELECT message FROM attempts WHERE conversation = ? AND provider = ? AND message IS NOT NULL"
        " AND state <> 'refused' ORDER BY seq DESC LIMIT 1",
        (conversation, provider),
    )
    return message
