"""How an attempt ends. Its state, the books and an account's pause change in one transaction."""

from onceway._core import jsonio, keys
from onceway._core.events import Lost
from onceway._core.states import State
from onceway._engine import receipts
from onceway._engine.verdicts import StoredReply
from onceway._ledger import ledger
from onceway._store import accounts, attempts, bodies, steps
from onceway._store.attempts import Attempt, Overtaken
from onceway._store.database import Tx
from onceway._toolcalls.judge import Accepted, Rejected

UNKNOWN = "outcome_unknown"
LOOPED = "stream_repeated_tool_framing"


def receive(tx: Tx, attempt: Attempt, stored: StoredReply, now: float) -> Attempt:
    attempt = _end(tx, attempt, State.RECEIVED, now, code=None, reason=None, detail=None)
    bodies.keep_raw(tx, attempt.id, attempt.receipt, jsonio.dumps(stored))
    ledger.settle(tx, attempt.id, stored.raw)
    return attempt


def receive_late(tx: Tx, attempt: Attempt, stored: StoredReply, now: float) -> Attempt:
    """As `receive`, even if another replica has found the attempt unknown, unless a new one has followed."""
    try:
        return receive(tx, attempt, stored, now)
    except Overtaken:
        attempt = attempts.get(tx, attempt.id)
        if attempt.state is State.UNKNOWN and steps.get(tx, attempt.step).attempt == attempt.id:
            return receive(tx, attempt, stored, now)
        raise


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
        mark=keys.mark(reply.as_message(loose=steps.has_loose_calls(tx, attempt.step))),
        awaits_results=int(bool(reply.calls)),
        link=link,
    )
    if reply.calls:
        ledger.delivered_calls(tx, attempt.id, len(reply.calls))
    return attempt


def reject(tx: Tx, attempt: Attempt, rejected: Rejected, now: float, *, strike: bool = True) -> Attempt:
    if strike:
        steps.add_strike(tx, attempt.step)
    if rejected.code == LOOPED:
        pause(tx, attempt, LOOPED, now)
    words = _words(rejected.code, rejected.reason, rejected.detail)
    return _end(tx, attempt, State.REJECTED, now, fault_at=rejected.offset, **words)


def break_off(tx: Tx, attempt: Attempt, code: str, message: str, detail: str, now: float) -> Attempt:
    """Rejected for the site's refusal in mid-reply, which is no strike against the step."""
    return _end(tx, attempt, State.REJECTED, now, **_words(code, message, detail))


def lose(tx: Tx, attempt: Attempt, lost: Lost, now: float) -> Attempt:
    pause(tx, attempt, UNKNOWN, now)
    return _end(tx, attempt, State.UNKNOWN, now, **_words(UNKNOWN, str(lost), lost.detail))


def abandon(tx: Tx, attempt: Attempt, output_bytes: int | None, now: float) -> Attempt:
    if output_bytes is not None:
        ledger.shrink(tx, attempt.id, output_bytes)
    return _end(tx, attempt, State.ABANDONED, now, reason="the client left, and none came back for the reply")


def refuse(tx: Tx, attempt: Attempt, code: str | None, reason: str, detail: str, now: float) -> Attempt:
    """Nothing was generated. Without a code, the step was not stopped: its client left."""
    if attempt.state is State.RESERVED:
        return _end(tx, attempt, State.DROPPED, now, **_words(code, reason, detail))
    ledger.void(tx, attempt.id)
    return _end(tx, attempt, State.REFUSED, now, **_words(code, reason, detail))


def pause(tx: Tx, attempt: Attempt, code: str, now: float) -> None:
    if attempt.on_account:
        accounts.pause(tx, attempt.provider, code, attempt.id, now)


def _end(tx: Tx, attempt: Attempt, state: State, now: float, **columns: object) -> Attempt:
    if attempt.on_account and attempt.state is State.SENT:
        accounts.update(tx, attempt.provider, active_at=now)
    return attempts.move(tx, attempt, state, ended_at=now, **columns)


def _words(code: str | None, reason: str, detail: str) -> dict[str, str | None]:
    """A text column cannot hold a lone surrogate."""
    storable = [text.encode(errors="backslashreplace").decode() or None for text in (reason, detail)]
    return {"code": code, "reason": storable[0], "detail": storable[1]}
