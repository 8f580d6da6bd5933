"""The bulky things: replies, tool catalogues, kept requests and evidence; and how long each stays."""

from msgspec import Struct

from onceway._core import keys, limits
from onceway._core.clock import DAY
from onceway._store import pieces, tasks
from onceway._store.database import Tx

RETENTION = 30 * DAY


class Body(Struct, frozen=True):
    seal: str
    raw: bytes
    reply: bytes | None


class KeptRequest(Struct, frozen=True):
    wire: str
    body: bytes


class Evidence(Struct, frozen=True):
    """A failed attempt's reply as it came over the wire, scrubbed of credentials."""

    data: bytes
    truncated: bool
    seal: str = ""


def seal(receipt: bytes | None, data: bytes) -> str:
    """Binds stored bytes to the receipt of the attempt that they answered."""
    return keys.digest(keys.digest(receipt or b"").encode() + data)


def keep_raw(tx: Tx, attempt: str, receipt: bytes | None, raw: bytes) -> None:
    tx.insert("bodies", attempt=attempt, seal=seal(receipt, raw), raw=raw)


def keep_reply(tx: Tx, attempt: str, reply: bytes, now: float) -> None:
    tx.update("bodies", {"attempt": attempt}, reply=reply, accepted_at=now)


def body(tx: Tx, attempt: str) -> Body | None:
    row = tx.one("SELECT seal, raw, reply FROM bodies WHERE attempt = ?", (attempt,))
    return Body(*row) if row else None


def reply(tx: Tx, attempt: str) -> bytes | None:
    accepted: bytes | None = tx.value("SELECT reply FROM bodies WHERE attempt = ?", (attempt,))
    return accepted


def keep_catalogue(tx: Tx, key: str, tools: bytes) -> None:
    if not tx.one("SELECT 1 FROM catalogues WHERE hash = ?", (key,)):
        tx.write("INSERT INTO catalogues (hash, tools) VALUES (?, ?) ON CONFLICT DO NOTHING", (key, tools))


def catalogue(tx: Tx, key: str) -> bytes | None:
    tools: bytes | None = tx.value("SELECT tools FROM catalogues WHERE hash = ?", (key,))
    return tools


def keep_request(tx: Tx, step: str, request: KeptRequest, now: float) -> None:
    if not has_request(tx, step):
        root = pieces.keep(tx, request.body)
        tx.insert("requests", step=step, dialect=request.wire, kept_at=now, body=b"", root=root)


def has_request(tx: Tx, step: str) -> bool:
    return tx.one("SELECT 1 FROM requests WHERE step = ?", (step,)) is not None


def request(tx: Tx, step: str) -> KeptRequest | None:
    if not (row := tx.one("SELECT dialect, body, root FROM requests WHERE step = ?", (step,))):
        return None
    return KeptRequest(row["dialect"], pieces.read(tx, row["root"]) if row["root"] else row["body"])


def keep_evidence(tx: Tx, attempt: str, receipt: bytes | None, evidence: Evidence) -> None:
    """The last piece that fits is truncated, so the total reaches the cap exactly and capture stops."""
    tx.lock("evidence")
    room = limits.EVIDENCE_TOTAL_BYTES - evidence_bytes(tx)
    if data := evidence.data[: max(0, min(room, limits.EVIDENCE_BYTES))]:
        truncated = int(evidence.truncated or len(data) < len(evidence.data))
        sealed = seal(receipt, data)
        tx.insert("evidence", attempt=attempt, seal=sealed, size=len(data), truncated=truncated, data=data)


def evidence(tx: Tx, attempt: str) -> Evidence | None:
    row = tx.one("SELECT data, truncated, seal FROM evidence WHERE attempt = ?", (attempt,))
    return Evidence(row["data"], bool(row["truncated"]), row["seal"]) if row else None


def evidence_bytes(tx: Tx) -> int:
    return tx.value("SELECT SUM(size) FROM evidence") or 0


def expire(tx: Tx, now: float, at_most: int) -> int:
    """Remove some of the accepted replies that are past their time, and the requests that they answered."""
    horizon = now - RETENTION
    tasks.forget_titles(tx, horizon)
    answered = tx.all(
        "SELECT step, root FROM requests JOIN steps ON steps.id = step"
        " WHERE kept_at < ? AND mark IS NOT NULL LIMIT ?",
        (horizon, at_most),
    )
    for step, _ in answered:
        tx.write("DELETE FROM requests WHERE step = ?", (step,))
    pieces.release(tx, [root for _, root in answered if root])
    return tx.run(
        "DELETE FROM bodies WHERE attempt IN (SELECT attempt FROM bodies WHERE accepted_at < ? LIMIT ?)",
        (horizon, at_most),
    )


def prune_evidence(tx: Tx) -> int:
    return tx.connection.clear("evidence")


def prune_requests(tx: Tx) -> int:
    tx.connection.clear("pieces")
    return tx.connection.clear("requests")


def prune_rejected_replies(tx: Tx) -> int:
    """A reply that is still to be judged stays."""
    rejected = "SELECT 1 FROM attempts WHERE id = bodies.attempt AND state = 'rejected'"
    # The detail quotes the reply.
    tx.run("UPDATE attempts SET detail = NULL WHERE code IS NOT NULL AND state = 'rejected'")
    return tx.run(f"DELETE FROM bodies WHERE accepted_at IS NULL AND EXISTS ({rejected})")
