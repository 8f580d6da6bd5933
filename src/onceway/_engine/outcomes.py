"""How an attempt ends. Its state and the books change in one transaction."""

from onceway._core import jsonio, keys
from onceway._core.events import Lost, Refused
from onceway._core.replies import RawReply
from onceway._core.states import Purpose, State
from onceway._engine import receipts
from onceway._engine.verdicts import StoredReply
from onceway._ledger import ledger
from onceway._store import attempts, bodies, breaks, steps
from onceway._store.attempts import Attempt, Overtaken
from onceway._store.database import Tx
from onceway._toolcalls.judge import Accepted, Rejected

UNKNOWN = "outcome_unknown"
CANCELLED = "cancelled"

_FREE_DEPARTURES = 3  # attempts of a step that its client may leave before they count against it


def receive(tx: Tx, attempt: Attempt, stored: StoredReply, now: float) -> Attempt:
    attempt = keep_raw(tx, attempt, stored, now)
    ledger.settle(tx, attempt.id, stored.raw)
    return attempt


def keep_raw(tx: Tx, attempt: Attempt, stored: StoredReply, now: float) -> Attempt:
    """As `receive`, but the caller settles the books.

    Another replica may have found the attempt unknown. It is received still, unless a new one followed.
    """
    cleared = dict.fromkeys(("code", "reason", "detail"))
    try:
        attempt = _end(tx, attempt, State.RECEIVED, now, **cleared)
    except Overtaken:
        attempt = attempts.get(tx, attempt.id)
        if attempt.state is not State.UNKNOWN or steps.get(tx, attempt.step).attempt != attempt.id:
            raise
        attempt = _end(tx, attempt, State.RECEIVED, now, **cleared)
    bodies.keep_raw(tx, attempt.id, attempt.receipt, jsonio.dumps(stored))
    return attempt


def accept(tx: Tx, attempt: Attempt, accepted: Accepted, now: float) -> Attempt:
    reply = accepted.reply
    cleared = dict.fromkeys(("code", "reason", "detail", "fault_at"))
    attempt = _end(tx, attempt, State.ACCEPTED, now, rules=" ".join(accepted.rules) or None, **cleared)
    bodies.keep_reply(tx, attempt.id, jsonio.dumps(reply), now)
    link = None
    if attempt.conversation and (passage := receipts.of(attempt).passage):
        link = jsonio.dumps(passage.draft.close(attempt.conversation, attempt.message, reply))
    steps.update(
        tx,
        attempt.step,
        attempt=attempt.id,
        strikes=0,
        mark=keys.mark(reply.as_message(steps.echo(tx, attempt.step))),
        awaits_results=int(bool(reply.calls)),
        signed=int(any(part.native for part in reply.parts)),
        link=link,
    )
    if attempt.purpose is not Purpose.ANSWER:
        breaks.note_target(tx, attempt.step, attempt.target)
    if reply.calls:
        ledger.delivered_calls(tx, attempt.id, len(reply.calls))
    return attempt


def reject(tx: Tx, attempt: Attempt, rejected: Rejected, now: float, *, counts: bool = True) -> Attempt:
    if counts:
        steps.add_strike(tx, attempt.step)
    words = _words(rejected.code, rejected.reason, rejected.detail)
    return _end(tx, attempt, State.REJECTED, now, fault_at=rejected.offset, **words)


def break_off(tx: Tx, attempt: Attempt, refusal: Refused, reason: str, now: float) -> Attempt:
    """For a refusal in mid-reply. It has generated, but what it wrote was taken back, and is not kept."""
    attempt = receive(tx, attempt, StoredReply(RawReply.of(finish="error", detail=refusal.detail)), now)
    return _end(tx, attempt, State.REJECTED, now, **_words(refusal.code, reason, refusal.words))


def lose(tx: Tx, attempt: Attempt, lost: Lost, now: float) -> Attempt:
    steps.add_strike(tx, attempt.step)
    return _end(tx, attempt, State.UNKNOWN, now, **_words(UNKNOWN, str(lost), lost.detail))


def abandon(tx: Tx, attempt: Attempt, output_bytes: int | None, now: float, *, cancelled: bool) -> Attempt:
    if output_bytes is not None:
        ledger.shrink(tx, attempt.id, output_bytes)
    left = sum(each.state is State.ABANDONED and not each.code for each in attempts.failed(tx, attempt.step))
    if cancelled or left >= _FREE_DEPARTURES:
        steps.add_strike(tx, attempt.step)
    if cancelled:
        return _end(tx, attempt, State.ABANDONED, now, code=CANCELLED, reason="it was cancelled")
    return _end(tx, attempt, State.ABANDONED, now, reason="the client left, and none came back for the reply")


def refuse(tx: Tx, attempt: Attempt, code: str | None, reason: str, detail: str, now: float) -> Attempt:
    """Nothing was generated. Without a code, the step was not stopped: its client left."""
    if attempt.state is State.RESERVED:
        return _end(tx, attempt, State.DROPPED, now, **_words(code, reason, detail))
    ledger.void(tx, attempt.id)
    return _end(tx, attempt, State.REFUSED, now, **_words(code, reason, detail))


def _end(tx: Tx, attempt: Attempt, state: State, now: float, **columns: object) -> Attempt:
    return attempts.move(tx, attempt, state, ended_at=now, **columns)


def _words(code: str | None, reason: str, detail: str) -> dict[str, str | None]:
    """A text column cannot hold a lone surrogate."""
    storable = [text.encode(errors="backslashreplace").decode() or None for text in (reason, detail)]
    return {"code": code, "reason": storable[0], "detail": storable[1]}
